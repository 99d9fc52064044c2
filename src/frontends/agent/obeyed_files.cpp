#include "frontends/agent/obeyed_files.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "frontends/agent/json_files.hpp"
#include "policy/git/disk.hpp"

namespace cordon::agent {
namespace {

using Texts = std::vector<std::string>;

constexpr std::size_t max_json_bytes = std::size_t{64} << 20;

void add_members(const report::Json& value, const std::string& key, Texts& found) {
  if (!value.is_structured()) return;
  for (const auto& [name, member] : value.items()) {
    if (name == key && !member.empty()) found.push_back(report::dump(member));
    add_members(member, key, found);
  }
}

/// `paths` lie in `directory`. Each entry of it that has several of them stands for those.
Texts by_entry(const Texts& paths, const std::string& directory) {
  std::map<std::string, Texts> entries;
  for (const std::string& path : paths) {
    std::string entry = path;
    while (entry != directory && base::parent_of(entry) != directory) entry = base::parent_of(entry);
    entries[entry].push_back(path);
  }
  Texts names;
  for (const auto& [entry, below] : entries) names.push_back(below.size() == 1 ? below[0] : entry);
  return names;
}

}  // namespace

Texts values_of(const Part& part) {
  if (!base::exists(part.path)) return {};
  const std::optional<report::Json> file =
      parse_json_file(base::read_file(part.path, max_json_bytes).value_or(""), Comments::ignored);
  // The agent may be able to read what cordon cannot.
  if (!file) return {base::change_stamp(part.path)};
  Texts found;
  add_members(*file, part.key, found);
  return found;
}

ObeyedFiles::ObeyedFiles(std::vector<Part> parts, config::Paths harmless, const config::Paths& skipped)
    : parts_(std::move(parts)), harmless_(std::move(harmless)), skipped_(skipped) {
  for (const Part& part : parts_) before_.push_back(look_at(part));
}

/// A small file by its bytes, since agents write the same ones again. Follows no link.
void ObeyedFiles::add_tree(const std::string& path, Contents& found) const {
  constexpr std::size_t max_compared_bytes = 4096;
  const base::FileKind kind = base::kind_of(path);
  if (kind == base::FileKind::absent) return;
  if (kind != base::FileKind::directory) {
    const Result<std::string> bytes =
        kind == base::FileKind::regular ? base::read_file(path, max_compared_bytes) : fail(codes::usage, "");
    found[path] = bytes ? *bytes : base::change_stamp(path);
    return;
  }
  // A command could make a directory that can be entered, but not listed.
  if (policy::git::is_closed(path)) found[path] = base::change_stamp(path);
  for (const std::string& name : base::list_directory(path)) {
    const std::string child = base::child_of(path, name);
    const auto covers = [&](const std::string& pattern) { return config::is_within_pattern(child, pattern); };
    if (!skipped_.contains(child) && std::ranges::none_of(harmless_, covers)) add_tree(child, found);
  }
}

ObeyedFiles::Contents ObeyedFiles::look_at(const Part& part) const {
  if (!part.key.empty()) return {{part.path, base::join(values_of(part), "\n")}};
  Contents found;
  add_tree(part.path, found);
  return found;
}

void ObeyedFiles::accept(const ProposedChange& change) {
  const Part file{std::string(change.path)};
  const auto part = std::ranges::find(parts_, file.path, &Part::path);
  const bool is_as_found = part != parts_.end() && look_at(file) == before_[part - parts_.begin()];
  if (is_as_found || is_accepted(file.path)) accepted_[file.path].emplace(change.after);
}

bool ObeyedFiles::is_accepted(const std::string& path) const {
  const auto known = accepted_.find(path);
  if (known == accepted_.end()) return false;
  const Result<std::string> bytes = base::read_file(path, max_json_bytes);
  return bytes && known->second.contains(*bytes);
}

std::vector<Part> ObeyedFiles::changed(const config::Paths& spelled_out) const {
  constexpr std::size_t max_named = 3;
  std::vector<Part> found;
  for (auto before = before_.begin(); const Part& part : parts_) {
    Contents gone = *before++;
    Texts paths;
    for (const auto& [path, contents] : look_at(part)) {
      if (const auto earlier = gone.extract(path); !earlier || earlier.mapped() != contents)
        paths.push_back(path);
    }
    for (const auto& [path, contents] : gone) paths.push_back(path);
    std::erase_if(paths, [&](const std::string& path) { return is_accepted(path); });
    if (paths.size() > max_named) paths = by_entry(paths, part.path);
    if (paths.size() > max_named && !base::contains(spelled_out, part.path)) paths = {part.path};
    for (std::string& path : paths) found.push_back({std::move(path), part.key});
  }
  return found;
}

}  // namespace cordon::agent
