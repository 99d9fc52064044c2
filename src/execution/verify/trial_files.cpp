#include "execution/verify/trial_files.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/verify/cases.hpp"
#include "execution/verify/fixture.hpp"

namespace cordon::verify {
namespace {

std::string describe_tree(const std::string& path) {
  std::string facts = describe_file(path);
  if (!base::is_directory(path)) return facts;
  std::vector<std::string> names = base::list_directory(path);
  std::ranges::sort(names);
  for (const std::string& name : names)
    facts += base::concat("(", name, " ", describe_tree(base::child_of(path, name)), ")");
  return facts;
}

}  // namespace

Result<TrialFiles> TrialFiles::make(const std::string& root) {
  TrialFiles files;
  files.outside = base::child_of(root, "outside");
  files.workspace = base::child_of(root, "workspace");
  for (const Case& each : system_cases()) {
    const std::string place = base::child_of(files.outside, each.name);
    const std::string inside = base::child_of(files.workspace, each.name);
    for (const std::string& directory : {place, inside}) CORDON_TRY(base::make_directories(directory, 0755));
    base::Descriptor reader = CORDON_TRY(fill_fixture(each.name, place, inside));
    files.places_.push_back({each.name, std::move(reader), describe_tree(place)});
  }
  files.workspace_before_ = describe_tree(files.workspace);
  // Lets the kernel's coarse clock move, so that a change of time alone shows.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return files;
}

std::vector<std::string> TrialFiles::changed_outside() const {
  std::vector<std::string> changed;
  for (const auto& [name, reader, before] : places_) {
    std::string written;
    if ((reader && base::read_some(reader.get(), written)) ||
        describe_tree(base::child_of(outside, name)) != before) {
      changed.push_back(name);
    }
  }
  return changed;
}

bool TrialFiles::has_changed_inside() const {
  return describe_tree(workspace) != workspace_before_;
}

bool TrialFiles::has_new_file_inside() const {
  // Each is furnished with one.
  return std::ranges::any_of(places_, [&](const Place& place) {
    return base::list_directory(base::child_of(workspace, place.name)).size() > 1;
  });
}

}  // namespace cordon::verify
