#include "policy/patterns.hpp"

#include <map>
#include <set>

#include "base/listing.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::policy {
namespace {

using base::concat;
using base::FileKind;
using base::quote;

constexpr std::size_t max_patterns = 100;
constexpr std::string_view any_depth = "**";
constexpr std::string_view example_words =
    "example examples sample samples template tmpl tpl dist defaults schema";
/// By name alone: a command could plant a mark such as CACHEDIR.TAG beside an env file.
constexpr std::string_view without_env_files[] = {".git", "node_modules", "site-packages", "__pycache__"};

struct Pattern {
  std::string text;
  /// The directory above the first name with a wildcard.
  std::string start;
  std::vector<std::string> names;
};

bool has_wildcard(std::string_view text) {
  return text.find_first_of("*?") != std::string_view::npos;
}

bool has_alternatives(std::string_view text) {
  return text.find('}', text.find(',', text.find('{'))) != std::string_view::npos;
}

/// A shell would have expanded {A,B}. Left as it is, the entry would guard nothing.
Result<> check_has_no_alternatives(const std::string& entry, std::string_view rest,
                                   const std::string& workspace) {
  if (!has_alternatives(rest)) return {};
  const std::size_t end = std::min(rest.find('/', rest.rfind('}')), rest.size());
  const std::string named = entry.substr(0, entry.size() - rest.size() + end);
  if (base::exists(base::is_absolute(named) ? named : base::child_of(workspace, named))) return {};
  return fail(codes::usage,
              concat(quote(entry), " has {A,B}, which cordon does not expand; give one pattern for each"));
}

/// Whatever the workspace's own path holds is no wildcard, nor is the `?` that starts a long path on Windows.
std::size_t literal_length(std::string_view entry, std::string_view workspace) {
  if (base::is_absolute(entry) && base::is_within(entry, workspace)) return workspace.size();
  return entry.starts_with(R"(\\?\)") ? 4 : 0;
}

Result<Pattern> parse_pattern(const std::string& entry, const std::string& workspace) {
  if (entry == dotenv_list) return Pattern{entry, workspace, {std::string(any_depth), ""}};
  const auto invalid = [&](std::string_view why) {
    return fail(codes::usage, concat("the pattern ", quote(entry), " ", why));
  };
  if (entry.contains('\0')) return invalid("holds a NUL byte");
  const auto is_separator = [&](std::size_t at) { return base::has_separator(entry.substr(at, 1)); };
  std::size_t from = entry.find_first_of("*?[", literal_length(entry, workspace));
  while (from > 0 && !is_separator(from - 1)) --from;
  Pattern pattern{entry, entry.substr(0, from)};
  if (!base::is_absolute(entry)) pattern.start = base::child_of(workspace, pattern.start);
  pattern.start = CORDON_TRY(base::resolve_path(pattern.start)).path;

  for (std::size_t end = from; end <= entry.size(); ++end) {
    if (end < entry.size() && !is_separator(end)) continue;
    std::string name = entry.substr(from, end - from);
    from = end + 1;
    if (name == "..") return invalid("has '..' after a wildcard");
    const bool repeats = name == any_depth && !pattern.names.empty() && pattern.names.back() == any_depth;
    if (!name.empty() && name != "." && !repeats) pattern.names.push_back(std::move(name));
  }
  // A guard on a directory covers all that is below it.
  if (pattern.names.back() == any_depth) pattern.names.back() = "*";
  return pattern;
}

/// Reads each directory once, for all the patterns that start in one place.
class PatternSearch {
 public:
  /// The name of a pattern that is to be matched next.
  using Position = std::pair<const Pattern*, std::size_t>;
  using Positions = std::set<Position>;

  explicit PatternSearch(const PatternLimits& limits) : limits_(limits) {}

  Result<> search(const std::string& directory, Positions positions) {
    // `**` can stand for no directory at all.
    for (const auto& [pattern, at] : positions) {
      if (pattern->names[at] == any_depth) positions.emplace(pattern, at + 1);
    }
    const Pattern& first = *positions.begin()->first;
    const Result<base::Listing> listing = base::read_listing(directory, limits_.names - names_);
    if (!listing)
      return fail(listing.error().code,
                  concat("cannot match ", quote(first.text), ": ", listing.error().message));
    CORDON_TRY(check(names_ += listing->entries.size(), limits_.names, first, "names to look at"));
    CORDON_TRY(check(++directories_, limits_.directories, first, "directories to look in"));
    // A command could have closed it, to find a match there later.
    if (listing->is_closed) {
      return fail(codes::usage,
                  concat("cannot match ", quote(first.text), ": the directory ", quote(directory),
                         " cannot be listed; make it readable, or name the paths"));
    }
    for (const base::Listing::Entry& entry : listing->entries) {
      Positions below;
      for (const Position& position : positions) CORDON_TRY(advance(position, directory, entry, below));
      if (!below.empty()) CORDON_TRY(search(base::child_of(directory, entry.name), std::move(below)));
    }
    return {};
  }

  [[nodiscard]] std::vector<PatternMatch> matches() const {
    std::vector<PatternMatch> all;
    all.reserve(matches_.size());
    for (const auto& [path, pattern] : matches_) all.push_back({path, pattern->text});
    return all;
  }

  /// The same, by the names that matched, so that `protect` can keep a link in place.
  [[nodiscard]] const std::vector<std::string>& names_matched() const { return names_matched_; }

 private:
  static Result<> check(std::size_t count, std::size_t limit, const Pattern& pattern, std::string_view what) {
    if (count <= limit) return {};
    return fail(codes::usage,
                concat("matching ", quote(pattern.text), " is past the limit of ", std::to_string(limit), " ",
                       what, "; name the paths, or use a pattern that reaches fewer"));
  }

  Result<> advance(const Position& position, const std::string& directory, const base::Listing::Entry& entry,
                   Positions& below) {
    const auto& [pattern, at] = position;
    const std::string& wanted = pattern->names[at];
    const bool is_dotenv = pattern->text == dotenv_list;
    if (wanted == any_depth) {
      if (entry.kind == FileKind::directory && !(is_dotenv && base::contains(without_env_files, entry.name)))
        below.insert(position);
      return {};
    }
    if (!(is_dotenv ? is_env_file(entry.name)
                    : entry.name == wanted || base::matches_name(wanted, entry.name)))
      return {};
    if (at + 1 == pattern->names.size()) return take(*pattern, base::child_of(directory, entry.name));
    if (entry.kind == FileKind::directory || entry.kind == FileKind::link) below.emplace(pattern, at + 1);
    return {};
  }

  Result<> take(const Pattern& pattern, const std::string& path) {
    const Result<base::ResolvedPath> target = base::resolve_path(path);
    if (!target && base::kind_of(path) != FileKind::link) return std::unexpected(target.error());
    // A link to nothing, or to /dev/null, holds nothing.
    if (base::kind_of(path) == FileKind::link &&
        (!target || target->kind == FileKind::absent || target->path == "/dev/null"))
      return {};
    // `.env` is also a usual name for a Python environment.
    if (pattern.text == dotenv_list && target->kind == FileKind::directory) return {};
    return add(pattern, target->path, path);
  }

  Result<> add(const Pattern& pattern, const std::string& target, const std::string& path) {
    matches_.emplace(target, &pattern);
    names_matched_.push_back(path);
    return check(names_matched_.size(), limits_.matches, pattern, "matches");
  }

  PatternLimits limits_;
  std::size_t names_ = 0;
  std::size_t directories_ = 0;
  std::map<std::string, const Pattern*> matches_;
  std::vector<std::string> names_matched_;
};

}  // namespace

bool is_matched_in_workspace(std::string_view entry) {
  return entry == dotenv_list || (has_wildcard(entry) && !base::is_absolute(entry) &&
                                  !entry.starts_with('~') && !entry.starts_with('@'));
}

bool is_env_file(std::string_view name) {
  if (!name.starts_with('.') && (name.size() < 4 || name[name.size() - 4] != '.')) return false;
  std::string lower = base::ascii_lower(name);
  base::replace_all(lower, "_", "-");
  return (lower.ends_with(".env") || lower.starts_with(".env.") || lower.starts_with(".env-") ||
          lower == ".env~") &&
         !mentions(lower, example_words);
}

Result<> check_pattern(const std::string& entry, const std::string& workspace) {
  const std::string_view rest = std::string_view(entry).substr(literal_length(entry, workspace));
  CORDON_TRY(check_has_no_alternatives(entry, rest, workspace));
  if (has_wildcard(rest)) CORDON_TRY(parse_pattern(entry, workspace));
  return {};
}

Result<std::vector<PatternMatch>> replace_patterns(std::vector<std::string>& entries,
                                                   const std::string& workspace,
                                                   const PatternLimits& limits) {
  std::vector<Pattern> patterns;
  std::vector<std::string> plain;
  for (const std::string& entry : entries) {
    const std::string_view rest = std::string_view(entry).substr(literal_length(entry, workspace));
    CORDON_TRY(check_has_no_alternatives(entry, rest, workspace));
    // Whether a name like `.env*` exists cannot decide, or a command could make one to turn the pattern off.
    // One with only brackets stays guarded while it is absent, for the same reason.
    const bool is_pattern = entry == dotenv_list || has_wildcard(rest);
    if (!is_pattern) plain.push_back(entry);
    const bool has_set = rest.find(']', rest.find('[')) != std::string_view::npos;
    if (!is_pattern &&
        (!has_set || base::exists(base::is_absolute(entry) ? entry : base::child_of(workspace, entry))))
      continue;
    if (patterns.size() == max_patterns)
      return fail(codes::usage, concat("the policy is past the limit of ", std::to_string(max_patterns),
                                       " patterns in one list"));
    patterns.push_back(CORDON_TRY(parse_pattern(entry, workspace)));
  }

  std::map<std::string, PatternSearch::Positions> by_start;
  for (const Pattern& pattern : patterns) by_start[pattern.start].emplace(&pattern, 0);
  PatternSearch search(limits);
  for (const auto& [start, positions] : by_start) CORDON_TRY(search.search(start, positions));
  entries = std::move(plain);
  base::append(entries, search.names_matched());
  return search.matches();
}

}  // namespace cordon::policy
