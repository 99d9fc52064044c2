#include "frontends/agent/later_records.hpp"

#include <algorithm>
#include <utility>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/files/directory.hpp"
#include "policy/config/agent_record_names.hpp"
#include "policy/config/agent_records.hpp"

namespace cordon::agent {

using config::Part;
using config::Paths;

Result<LaterRecords> LaterRecords::of(const AgentChoice& choice, const config::Places& places) {
  LaterRecords records;
  records.profile_ = choice.profile;
  records.has_mounts_ = !choice.substitutes.empty();
  records.hides_ = choice.hides_records;
  records.places_ = places;
  for (Part& part : CORDON_TRY(places.patterns(config::record_entries(choice.profile, places))))
    records.patterns_.push_back(std::move(part.path));
  for (Part& part : records.present()) records.at_start_.insert(std::move(part.path));
  return records;
}

LaterHidden LaterRecords::hooks() {
  LaterHidden hooks{.on_call = [this](const std::string& path) { return note_call(path); },
                    .take_new =
                        [this] {
                          sort_new_ones();
                          return std::exchange(to_hide_, {});
                        }};
  for (std::string directory : patterns_) {
    directory = base::parent_of(directory);
    while (directory.contains('*')) directory = base::parent_of(directory);
    base::add_once(hooks.directories, std::move(directory));
  }
  return hooks;
}

std::vector<Part> LaterRecords::present() const {
  return places_.find_parts(config::record_entries(profile_, places_)).value_or(std::vector<Part>());
}

void LaterRecords::sort_new_ones() {
  std::set<std::string> new_ones;
  for (const Part& part : present()) {
    if (sorted_.insert(part.path).second) new_ones.insert(part.path);
  }
  if (new_ones.empty()) return;
  for (std::string& path : config::sort_records(profile_, places_).value_or(config::SortedRecords()).others) {
    if (!new_ones.contains(path)) continue;
    of_others_.insert(path);
    // Where none is hidden, the warning at the start has covered these.
    if (hides_ || !at_start_.contains(path)) to_hide_.push_back(std::move(path));
  }
}

/// An empty directory there can be hidden, and then the kernel refuses every way of making the record.
bool LaterRecords::hold_place_of(const std::string& record) {
  const std::string name(base::name_of(record));
  if (!has_mounts_ || !config::is_name_of_another_project(record, profile_, places_) ||
      config::may_name_a_subdirectory(name, places_))
    return false;
  const Result<files::Directory> above = files::Directory::open(base::parent_of(record));
  if (!above || !above->make_directory(name, 0700)) return false;
  placeholders_.push_back(record);
  of_others_.insert(record);
  return true;
}

Paths LaterRecords::remove_placeholders() {
  for (const std::string& record : placeholders_) {
    const Result<files::Directory> above = files::Directory::open(base::parent_of(record));
    if (above && base::is_directory(record)) above->remove(std::string(base::name_of(record)));
  }
  return std::exchange(placeholders_, {});
}

std::string LaterRecords::note_call(const std::string& path) {
  const auto pattern = std::ranges::find_if(
      patterns_, [&](const std::string& each) { return config::is_within_pattern(path, each); });
  if (pattern == patterns_.end()) return "";
  std::string record = path;
  while (config::is_within_pattern(base::parent_of(record), *pattern)) record = base::parent_of(record);
  if (!base::exists(record)) {
    sorted_.insert(record);
    if (hold_place_of(record)) return record;
  } else if (!sorted_.contains(record)) {
    sort_new_ones();
  }
  calls_.try_emplace(path, Call{record, base::change_stamp(path)});
  return base::contains(to_hide_, record) ? record : "";
}

Paths LaterRecords::changed() const {
  std::set<std::string> written;
  std::set<std::string> found;
  for (const auto& [path, call] : calls_) {
    if (call.stamp_before != base::change_stamp(path))
      (of_others_.contains(call.record) ? found : written).insert(call.record);
  }
  for (const Part& part : present()) {
    const bool is_new = !at_start_.contains(part.path) && !of_others_.contains(part.path);
    if ((is_new || written.contains(part.path)) && config::is_for_another_project(part, profile_, places_))
      found.insert(part.path);
  }
  return {found.begin(), found.end()};
}

}  // namespace cordon::agent
