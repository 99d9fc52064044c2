#include "policy/git/config_change.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace cordon::policy::git {
namespace {

using Names = std::set<std::string>;

/// Git before 2.40.1 cuts a longer line in two when it removes a section, and the rest becomes a setting.
constexpr std::size_t max_line = 1000;

enum class Value {
  boolean,
  number,
  word,
  exact,
  selector,
  text,
  hooks_path,
  remote,
  reference,
  refspec,
  remote_url,
  submodule_url
};

struct Setting {
  /// `*` stands for a subsection or, at the end, for a name.
  std::string_view key;
  Value value;
  /// For `word`: the choices, if not any word will do. For `exact`: the same, with `|` between them.
  std::string_view choices;
  /// Once set, it may not be changed or removed.
  bool is_final = false;
};

constexpr Setting harmless_settings[] = {
    {"advice.*", Value::boolean},
    {"branch.*.description", Value::text},
    {"branch.*.gh-merge-base", Value::word},
    {"branch.*.merge", Value::reference},
    {"branch.*.pushremote", Value::remote},
    {"branch.*.rebase", Value::word, "true false merges interactive m i"},
    {"branch.*.remote", Value::remote},
    {"branch.*.vscode-merge-base", Value::word},
    {"branch.autosetupmerge", Value::word},
    {"branch.autosetuprebase", Value::word},
    {"branch.sort", Value::word},
    {"checkout.guess", Value::boolean},
    {"checkout.workers", Value::number},
    {"color.ui", Value::word},
    {"column.ui", Value::word},
    {"commit.cleanup", Value::word},
    {"commit.verbose", Value::word},
    {"core.abbrev", Value::word},
    {"core.autocrlf", Value::word, "true false input"},
    {"core.commitgraph", Value::boolean},
    {"core.eol", Value::word, "lf crlf native"},
    {"core.filemode", Value::boolean},
    {"core.hookspath", Value::hooks_path},
    {"core.ignorecase", Value::boolean},
    {"core.longpaths", Value::boolean},
    {"core.multipackindex", Value::boolean},
    {"core.precomposeunicode", Value::boolean},
    {"core.preloadindex", Value::boolean},
    {"core.quotepath", Value::boolean},
    {"core.repositoryformatversion", Value::word, "0 1"},
    {"core.safecrlf", Value::word},
    {"core.sparsecheckout", Value::boolean},
    {"core.sparsecheckoutcone", Value::boolean},
    {"core.splitindex", Value::boolean},
    {"core.untrackedcache", Value::word},
    {"diff.algorithm", Value::word},
    {"diff.colormoved", Value::word},
    {"diff.context", Value::number},
    {"diff.mnemonicprefix", Value::boolean},
    {"diff.renamelimit", Value::number},
    {"diff.renames", Value::word},
    {"extensions.relativeworktrees", Value::word, "true", true},
    {"extensions.worktreeconfig", Value::word, "true", true},
    {"feature.manyfiles", Value::boolean},
    {"fetch.all", Value::boolean},
    {"fetch.followremotehead", Value::word},
    {"fetch.parallel", Value::number},
    {"fetch.prune", Value::boolean},
    {"fetch.writecommitgraph", Value::boolean},
    {"filter.lfs.clean", Value::exact, "git-lfs clean -- %f"},
    {"filter.lfs.process", Value::exact, "git-lfs filter-process|git-lfs filter-process --skip"},
    {"filter.lfs.required", Value::boolean},
    {"filter.lfs.smudge", Value::exact, "git-lfs smudge -- %f|git-lfs smudge --skip -- %f"},
    {"gc.auto", Value::number},
    {"gc.autodetach", Value::boolean},
    {"gc.writecommitgraph", Value::boolean},
    {"index.skiphash", Value::boolean},
    {"index.sparse", Value::boolean},
    {"index.version", Value::number},
    {"init.defaultbranch", Value::word},
    {"lfs.*.access", Value::word},
    {"lfs.*.locksverify", Value::boolean},
    {"lfs.locksverify", Value::boolean},
    {"lfs.repositoryformatversion", Value::number},
    {"log.date", Value::word},
    {"log.decorate", Value::word},
    {"log.follow", Value::boolean},
    {"maintenance.auto", Value::boolean},
    {"maintenance.autodetach", Value::boolean},
    {"maintenance.strategy", Value::word},
    {"merge.autostash", Value::boolean},
    {"merge.conflictstyle", Value::word, "merge diff3 zdiff3"},
    {"merge.ff", Value::word, "true false only"},
    {"merge.renamelimit", Value::number},
    {"pull.autostash", Value::boolean},
    {"pull.ff", Value::word, "true false only"},
    {"pull.rebase", Value::word, "true false merges interactive m i"},
    {"push.autosetupremote", Value::boolean},
    {"push.default", Value::word, "nothing current upstream tracking simple"},
    {"push.followtags", Value::boolean},
    {"push.useforceifincludes", Value::boolean},
    {"rebase.autosquash", Value::boolean},
    {"rebase.autostash", Value::boolean},
    {"rebase.forkpoint", Value::boolean},
    {"rebase.rebasemerges", Value::word},
    {"rebase.updaterefs", Value::boolean},
    {"remote.*.fetch", Value::refspec},
    {"remote.*.followremotehead", Value::word},
    {"remote.*.gh-resolved", Value::word},
    {"remote.*.partialclonefilter", Value::selector},
    {"remote.*.promisor", Value::boolean},
    {"remote.*.prune", Value::boolean},
    {"remote.*.skipdefaultupdate", Value::boolean},
    {"remote.*.skipfetchall", Value::boolean},
    {"remote.*.tagopt", Value::word, "--tags --no-tags"},
    {"remote.*.url", Value::remote_url},
    {"rerere.autoupdate", Value::boolean},
    {"rerere.enabled", Value::boolean},
    {"status.branch", Value::boolean},
    {"status.short", Value::boolean},
    {"status.showstash", Value::boolean},
    {"submodule.*.active", Value::boolean},
    {"submodule.*.branch", Value::word},
    {"submodule.*.update", Value::word, "checkout rebase merge none"},
    {"submodule.*.url", Value::submodule_url, "", true},
    {"submodule.fetchjobs", Value::number},
    {"tag.sort", Value::selector},
    {"user.email", Value::text},
    {"user.name", Value::text},
    {"worktree.guessremote", Value::boolean},
    {"worktree.userelativepaths", Value::boolean},
};

const Setting* setting_for(const ConfigEntry& entry) {
  const std::string key = base::concat(entry.section(), entry.subsection() ? ".*." : ".");
  for (const Setting& setting : harmless_settings) {
    if (setting.key == entry.key && !entry.key.contains('*')) return &setting;
    if (!setting.key.starts_with(key)) continue;
    const std::string_view name = setting.key.substr(key.size());
    if (name == entry.name() || name == "*") return &setting;
  }
  return nullptr;
}

bool is_control(char c) {
  return static_cast<unsigned char>(c) < ' ' || c == 0x7f;
}

/// A name with a slash or a colon could stand in for a path or a URL that the user types.
bool is_remote_name(std::string_view name) {
  return base::has_only(name, "._-") && name[0] != '.' && name[0] != '-';
}

bool is_reference(std::string_view text) {
  return text.starts_with("refs/") && !text.contains("..") && !text.contains(':') && !text.contains(' ');
}

/// A fetch may write only the remote's own tracking branches.
bool is_tracking_refspec(std::string_view text, std::string_view remote) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view destination = text.substr(colon + 1);
  return is_reference(text.substr(0, colon)) && is_reference(destination) &&
         destination.starts_with(base::concat("refs/remotes/", remote, "/"));
}

/// Any other scheme, and `NAME::`, starts a helper program. A host that begins with `-` is an option to ssh.
bool is_network_url(std::string_view url) {
  std::string_view host = url.substr(0, url.find(':'));
  if (const std::size_t end = url.find("://"); end != std::string_view::npos) {
    constexpr std::string_view schemes[] = {"https", "http", "ssh", "git"};
    if (!base::contains(schemes, url.substr(0, end))) return false;
    host = url.substr(end + 3, url.find('/', end + 3) - end - 3);
  } else if (host.size() < 2 || host == url || url.contains("::")) {
    return false;
  }
  return base::has_only(host, "._-@:[]") && host[0] != '-' && !host.contains("@-") && !host.contains("[-");
}

std::optional<std::string> local_path_in(std::string_view url) {
  if (url.starts_with("file:///") && !url.contains('%'))
    url.remove_prefix(std::string_view("file://").size());
  if (url.empty() || url.contains(':') || url[0] == '-' || url[0] == '~') return std::nullopt;
  return std::string(url);
}

/// Git also edits a config line by line, and other programs have parsers of their own. They all agree on
/// these.
bool is_plain_line(std::string_view line) {
  const auto is_odd = [](char c) { return is_control(c) && c != '\t'; };
  if (line.size() > max_line || line.ends_with('\\') || std::ranges::any_of(line, is_odd)) return false;
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  if (!line.starts_with('[')) return true;
  return line.rfind('[') == 0 && line.ends_with(']') && parse_config(line).entries.empty();
}

bool adds_only_plain_lines(std::string_view before, std::string_view after) {
  std::map<std::string_view, int> old_lines;
  for (const std::string_view line : base::split(before, '\n')) ++old_lines[line];
  return std::ranges::all_of(base::split(after, '\n'), [&](std::string_view line) {
    return is_plain_line(line) || old_lines[line]-- > 0;
  });
}

Names subsections_with(const ConfigEntries& entries, std::string_view section,
                       std::initializer_list<std::string_view> names) {
  Names found;
  for (const ConfigEntry& entry : entries) {
    if (entry.section() == section && entry.subsection() && base::contains(names, entry.name()))
      found.emplace(*entry.subsection());
  }
  return found;
}

class ChangeJudge {
 public:
  ChangeJudge(const ConfigEntries& before, const ConfigEntries& after, const ConfigSurroundings& surroundings)
      : before_(before),
        after_(after),
        surroundings_(surroundings),
        settled_remotes_(remotes_in(before)),
        remotes_(subsections_with(after, "remote", {"url"})) {
    for (const std::string& name : surroundings.own_remotes) settled_remotes_.erase(name);
    settled_remotes_.insert(surroundings.other_remotes.begin(), surroundings.other_remotes.end());
    for (const ConfigEntry& entry : before) {
      const Setting* setting = setting_for(entry);
      if (setting != nullptr && setting->is_final) final_keys_.insert(entry.key);
    }
  }

  /// Whatever is not free to change must be there as before, in the same order.
  [[nodiscard]] std::optional<Objection> run() const {
    const std::vector<const ConfigEntry*> was = fixed_entries(before_);
    const std::vector<const ConfigEntry*> is = fixed_entries(after_);
    const auto same = [](const ConfigEntry* one, const ConfigEntry* other) { return *one == *other; };
    const auto [gone, come] = std::ranges::mismatch(was, is, same);
    if (gone == was.end() && come == is.end()) return stranded_branch();
    const auto lacks = [&](auto from, auto end, const ConfigEntry* entry) {
      return std::none_of(from, end, [&](const ConfigEntry* each) { return same(each, entry); });
    };
    const bool is_removal = gone != was.end() && lacks(come, is.end(), *gone);
    const ConfigEntry& entry = is_removal || !lacks(gone, was.end(), *come) ? **gone : **come;
    return Objection{entry.key, fault_in(entry)};
  }

 private:
  [[nodiscard]] std::optional<Objection> stranded_branch() const {
    const Names had = subsections_with(before_, "remote", {"url"});
    for (const ConfigEntry& entry : after_) {
      const Setting* setting = setting_for(entry);
      if (setting != nullptr && setting->value == Value::remote && entry.value &&
          had.contains(*entry.value) && !remotes_.contains(*entry.value)) {
        return Objection{entry.key, fault_in(entry)};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<const ConfigEntry*> fixed_entries(const ConfigEntries& entries) const {
    std::vector<const ConfigEntry*> fixed;
    for (const ConfigEntry& entry : entries) {
      if (!fault_in(entry).empty()) fixed.push_back(&entry);
    }
    return fixed;
  }

  /// Empty for an entry that is free to come and go.
  [[nodiscard]] std::string_view fault_in(const ConfigEntry& entry) const {
    const Setting* setting = setting_for(entry);
    if (setting == nullptr) return "is not among the settings that are known to be harmless";
    if (surroundings_.is_for_one_worktree && entry.subsection())
      return "belongs in the repository's main config";
    const std::string name(entry.subsection().value_or(""));
    if (setting->value == Value::remote_url && settled_remotes_.contains(name))
      return "says where an existing remote leads";
    if (final_keys_.contains(entry.key)) return "may be set, but not changed or removed";
    if ((entry.section() == "remote" && !is_remote_name(name)) || name.contains("..") ||
        name.starts_with('/'))
      return "has a name that could pass for a path or a URL";
    const std::string value = entry.value.value_or("true");
    if (!is_well_formed(*setting, value, name)) return "has a value that is not known to be harmless";
    if (setting->value == Value::hooks_path && !surroundings_.hooks_paths.contains(value))
      return "would have git run other hooks";
    // Git takes a name that is no remote's for a path.
    if (setting->value == Value::remote && value != "." && !remotes_.contains(value))
      return "names no remote in this file";
    if (const auto path = local_path_in(value); setting->value == Value::remote_url && path) {
      if (surroundings_.is_exposed(*path))
        return "leads to a place that commands can write, whose hooks a push would run";
    }
    return {};
  }

  static bool is_well_formed(const Setting& setting, const std::string& value, std::string_view name) {
    if (setting.value == Value::text)
      return std::ranges::none_of(value, [](char c) { return is_control(c) && c != '\n'; });
    if (std::ranges::any_of(value, is_control)) return false;
    switch (setting.value) {
      case Value::boolean:
        return base::contains(base::split("true false yes no on off 1 0", ' '), base::ascii_lower(value));
      case Value::number:
        return base::parse_number<unsigned>(value).has_value();
      case Value::word:
        return setting.choices.empty() ? base::has_only(value, "._-/")
                                       : base::contains(base::split(setting.choices, ' '), value);
      case Value::exact:
        return base::contains(base::split(setting.choices, '|'), value);
      case Value::selector:
        return base::has_only(value, "-:=+");
      case Value::reference:
        return is_reference(value);
      case Value::refspec:
        return is_tracking_refspec(value, name);
      case Value::remote_url:
      case Value::submodule_url:
        return is_network_url(value) || local_path_in(value);
      default:
        return true;
    }
  }

  const ConfigEntries& before_;
  const ConfigEntries& after_;
  const ConfigSurroundings& surroundings_;
  Names settled_remotes_;
  Names remotes_;
  Names final_keys_;
};

}  // namespace

Names remotes_in(const ConfigEntries& entries) {
  return subsections_with(entries, "remote", {"url", "pushurl", "vcs"});
}

std::optional<Objection> judge_config_change(std::string_view before, std::string_view after,
                                             const ConfigSurroundings& surroundings) {
  const ParsedConfig was = parse_config(before);
  const ParsedConfig is = parse_config(after);
  if (!was.is_valid) return Objection{"", "would replace one that git cannot read"};
  if (!is.is_valid) return Objection{"", "is not one that git can read"};
  // It is how cordon knows a bare repository whose other parts have been moved away.
  const std::string marker = "core.repositoryformatversion";
  if (std::ranges::count(was.entries, marker, &ConfigEntry::key) > 0 &&
      std::ranges::count(is.entries, marker, &ConfigEntry::key) == 0)
    return Objection{marker, "may be changed, but not removed"};
  if (std::optional<Objection> objection = ChangeJudge(was.entries, is.entries, surroundings).run())
    return objection;
  if (!adds_only_plain_lines(before, after))
    return Objection{"", "adds a line that is too long, or that not every program would read alike"};
  return std::nullopt;
}

}  // namespace cordon::policy::git
