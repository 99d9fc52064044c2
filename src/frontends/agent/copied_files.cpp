#include "frontends/agent/copied_files.hpp"

#include <cstdio>
#include <map>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/files/directory.hpp"
#include "frontends/agent/json_files.hpp"

namespace cordon::agent {
namespace {

using report::Json;

constexpr std::size_t max_copied_bytes = std::size_t{256} << 20;

/// The original as it was last copied. It can hold a login, so only digests are kept: of the whole, and of
/// each member's place and value.
struct Mark {
  static Mark read(const std::string& path) {
    const std::string text = base::read_file(path, max_copied_bytes).value_or("");
    Mark mark;
    for (const std::string_view line : base::split(text, '\n')) {
      const std::size_t space = line.find(' ');
      if (space != std::string_view::npos)
        mark.digests.emplace(line.substr(0, space), line.substr(space + 1));
    }
    return mark;
  }

  [[nodiscard]] std::string text() const {
    std::string lines;
    for (const auto& [place, digest] : digests) lines += base::concat(place, " ", digest, "\n");
    return lines;
  }

  static std::string place_of(const std::string& parent, const std::string& key) {
    return base::stable_digest(base::concat(parent, " ", key));
  }
  static std::string digest_of(const Json* value) {
    return value == nullptr ? "" : base::stable_digest(report::dump(*value));
  }

  void add_members(const Json& object, const std::string& parent) {
    for (const auto& [key, value] : object.items()) {
      const std::string place = place_of(parent, key);
      digests[place] = digest_of(&value);
      if (value.is_object()) add_members(value, place);
    }
  }

  [[nodiscard]] std::string at(const std::string& place) const {
    const auto found = digests.find(place);
    return found == digests.end() ? "" : found->second;
  }

  std::map<std::string, std::string> digests;
};

constexpr const char* whole_file = "file";

/// Where both sides have changed a member, the original's counts.
struct CopyMerge {
  void merge(Json& copy, const Json& original, const std::string& parent) {
    std::vector<std::string> names;
    for (const auto& [key, value] : original.items()) names.push_back(key);
    for (const auto& [key, value] : copy.items()) {
      if (!original.contains(key)) names.push_back(key);
    }
    for (const std::string& key : names) {
      const std::string place = Mark::place_of(parent, key);
      const Json* const theirs = original.contains(key) ? &original[key] : nullptr;
      Json* const ours = copy.contains(key) ? &copy[key] : nullptr;
      const std::string their_digest = Mark::digest_of(theirs);
      const std::string our_digest = Mark::digest_of(ours);
      if (their_digest == last.at(place) || their_digest == our_digest) continue;
      keys.push_back(key);
      if (ours != nullptr && ours->is_object() && (theirs == nullptr || theirs->is_object()) &&
          our_digest != last.at(place)) {
        merge(*ours, theirs != nullptr ? *theirs : Json::object(), place);
        if (theirs == nullptr && ours->empty()) copy.erase(key);
      } else {
        if (our_digest != last.at(place)) dropped.push_back(keys);
        if (theirs != nullptr) copy[key] = *theirs;
        if (theirs == nullptr) copy.erase(key);
      }
      keys.pop_back();
    }
  }

  const Mark& last;
  std::vector<std::string> keys;
  Dropped dropped;
};

std::optional<Json> object_in(std::string_view text) {
  std::optional<Json> value = parse_json_file(text, Comments::refused);
  if (value && !value->is_object()) value.reset();
  return value;
}

}  // namespace

Result<Dropped> refresh_copy(const std::string& source, const std::string& copy, const std::string& marks) {
  const std::string mark_path = base::child_of(marks, base::stable_digest(copy));
  const Mark last = Mark::read(mark_path);
  std::string bytes = CORDON_TRY(base::read_file(source, max_copied_bytes));
  Mark mark{{{whole_file, base::stable_digest(bytes)}}};

  // It follows no link that a command has left there.
  const files::Directory directory = CORDON_TRY(files::Directory::open(base::parent_of(copy)));
  const std::string name(base::name_of(copy));
  if (!base::is_regular_file(copy)) directory.remove(name);
  const std::optional<files::OpenFile> present = CORDON_TRY(directory.open_file(name));
  if (present && mark.at(whole_file) == last.at(whole_file)) return {};

  const std::string saved =
      present ? CORDON_TRY(base::read_all(present->descriptor.get(), max_copied_bytes)) : "";
  const std::optional<Json> original = object_in(bytes);
  std::optional<Json> merged = object_in(saved);
  CopyMerge merging{.last = last};
  if (original) mark.add_members(*original, "");
  if (original && merged) {
    merging.merge(*merged, *original, "");
    bytes = report::dump(*merged) + "\n";
  } else if (present && saved != bytes && base::stable_digest(saved) != last.at(whole_file)) {
    merging.dropped.emplace_back();
  }
  const std::string fresh = base::concat(name, ".", base::random_name());
  CORDON_TRY(base::write_all(CORDON_TRY(directory.create_file(fresh, 0600)).get(), bytes));
  if (std::rename(base::child_of(directory.path(), fresh).c_str(), copy.c_str()) != 0)
    return base::system_failure("replace", copy);
  CORDON_TRY(base::make_directories(marks, 0700));
  CORDON_TRY(base::write_file(mark_path, mark.text()));
  return std::move(merging.dropped);
}

}  // namespace cordon::agent
