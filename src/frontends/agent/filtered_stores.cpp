#include "frontends/agent/filtered_stores.hpp"

#include <cstdio>
#include <memory>
#include <optional>
#include <utility>

#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/files/directory.hpp"
#include "frontends/agent/json_files.hpp"
#include "policy/config/agent_record_names.hpp"
#include "policy/config/agent_records.hpp"

namespace cordon::agent {
namespace {

constexpr std::size_t max_filtered_bytes = std::size_t{1} << 30;

/// Makes it if it is absent. Follows no link that a command has left on the way.
Result<files::OpenFile> open_original(const std::string& path) {
  const files::Directory directory = CORDON_TRY(files::Directory::open(base::parent_of(path)));
  const std::string name(base::name_of(path));
  std::ignore = directory.create_file(name, 0600);
  std::optional<files::OpenFile> file = CORDON_TRY(directory.open_file(name));
  if (!file) return fail(codes::io_error, "cannot make " + base::quote(path));
  return *std::move(file);
}

/// In one write, since the agent may be adding to it in another project.
Result<> append_to_original(const std::string& path, std::string_view text) {
  const files::OpenFile original = CORDON_TRY(open_original(path));
  const std::string same = "/proc/self/fd/" + std::to_string(original.descriptor.get());
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(same.c_str(), "a"), std::fclose);
  if (!file || std::setvbuf(file.get(), nullptr, _IONBF, 0) != 0 ||
      std::fwrite(text.data(), 1, text.size(), file.get()) != text.size())
    return base::system_failure("add to", path);
  return {};
}

}  // namespace

Result<FilteredStores> FilteredStores::prepare(const AgentChoice& choice, const config::Places& places) {
  FilteredStores stores;
  if (choice.substitutes.empty()) return stores;
  stores.profile_ = choice.profile;
  stores.places_ = places;
  CORDON_TRY(base::make_directories(choice.substitutes, 0700));
  const std::string directory = CORDON_TRY(base::resolve_path(choice.substitutes)).path;
  for (const config::Part& store : CORDON_TRY(config::filtered_stores(choice.profile, places))) {
    CORDON_TRY(store.key.empty() || store.key == "*" ? stores.add_directory(store, directory)
                                                     : stores.add_file(store, directory));
  }
  return stores;
}

Result<> FilteredStores::add_file(const config::Part& store, const std::string& directory) {
  // What else a command may have left there holds nobody's prompts, and must not keep the agent from
  // starting.
  if (const base::FileKind kind = base::kind_of(store.path);
      kind != base::FileKind::regular && kind != base::FileKind::absent)
    return {};
  const std::string text =
      CORDON_TRY(base::read_all(CORDON_TRY(open_original(store.path)).descriptor.get(), max_filtered_bytes));
  const std::vector<std::string> lines = CORDON_TRY(own_lines(text, store.key));
  const std::string own = CORDON_TRY(base::make_unique_directory(base::child_of(directory, "cordon-")));
  locks_.push_back(base::list_as_temporary(own));
  const std::string copy = base::child_of(own, base::name_of(store.path));
  CORDON_TRY(base::create_file(copy, base::join(lines, "")));
  files_.push_back({store, copy, {lines.begin(), lines.end()}});
  substitutes_.push_back({store.path, copy});
  return {};
}

/// It lasts, so that nothing which the agent saves there is dropped.
Result<> FilteredStores::add_directory(const config::Part& store, const std::string& directory) {
  const files::Directory above = CORDON_TRY(files::Directory::open(base::parent_of(store.path)));
  const Result<files::Directory> original =
      above.make_directory(std::string(base::name_of(store.path)), 0700);
  if (!original) return {};
  const std::string name = base::stable_digest(base::concat(store.path, "\n", places_.projects[0]));
  const files::Directory own =
      CORDON_TRY(CORDON_TRY(files::Directory::open(directory)).make_directory(name, 0700));
  substitutes_.push_back({store.path, own.path()});
  if (store.key.empty()) return {};
  for (const std::string& project : places_.project_names) {
    const std::string entry = config::dshs_name_for(project);
    const std::string path = base::child_of(store.path, entry);
    if (substitutes_.back().path != path && original->make_directory(entry, 0700) &&
        own.make_directory(entry, 0700))
      substitutes_.push_back({path, path});
  }
  return {};
}

/// Each with its ending. The member holds a project's path, or the UUID of a conversation.
Result<std::vector<std::string>> FilteredStores::own_lines(std::string_view text,
                                                           const std::string& key) const {
  std::vector<std::string> lines;
  std::optional<std::set<std::string>> conversations;
  for (const std::string_view line : base::split(text, '\n')) {
    const report::Json entry = parse_json_file(line, Comments::refused).value_or(nullptr);
    if (!report::member(entry, key).is_string()) continue;
    const auto& value = entry[key].get_ref<const std::string&>();
    const bool is_path = base::is_absolute(value);
    if (!is_path && !conversations)
      conversations = CORDON_TRY(config::sort_records(profile_, places_)).conversations;
    if (is_path ? config::is_in_project(value, places_) : conversations->contains(value))
      lines.push_back(base::concat(line, "\n"));
  }
  return lines;
}

Result<> FilteredStores::hand_back() {
  for (const Lines& file : std::exchange(files_, {})) {
    std::string added;
    const std::string text = CORDON_TRY(base::read_file(file.copy, max_filtered_bytes));
    for (const std::string& line : CORDON_TRY(own_lines(text, file.original.key))) {
      if (!file.at_start.contains(line)) added += line;
    }
    if (!added.empty()) CORDON_TRY(append_to_original(file.original.path, added));
    std::ignore = base::remove_tree(base::parent_of(file.copy));
  }
  return {};
}

}  // namespace cordon::agent
