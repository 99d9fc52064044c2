#include "policy/private_home.hpp"

#include <algorithm>

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/credential_stores.hpp"
#include "policy/git/config_files.hpp"
#include "policy/git/opening.hpp"
#include "policy/roots.hpp"
#include "policy/shared_resolver.hpp"
#include "policy/tool_caches.hpp"
#include "policy/tool_table.hpp"

namespace cordon::policy {
namespace {

using base::FileKind;
using Places = std::vector<std::string>;

constexpr std::string_view program_folders[] = {"bin", "sbin", "shims", "condabin"};
constexpr std::string_view library_folders[] = {"lib",     "lib64",      "libexec",
                                                "include", "pyvenv.cfg", "pkg/tool"};
constexpr std::string_view git_keys_of_paths[] = {"core.excludesfile",
                                                  "core.attributesfile",
                                                  "core.hookspath",
                                                  "commit.template",
                                                  "init.templatedir",
                                                  "http.sslcainfo",
                                                  "gpg.ssh.allowedsignersfile",
                                                  "gpg.ssh.revocationfile",
                                                  "mailmap.file"};

bool has_entry(const std::string& directory, std::string_view name) {
  return base::exists(base::child_of(directory, name));
}

/// What the programs in the link-free `directory` were installed with.
Places installation_around(const std::string& directory, const std::string& home) {
  const std::string above = base::parent_of(directory);
  if (const std::size_t at = (directory + "/").find("/node_modules/", home.size()); at != std::string::npos)
    return {directory.substr(0, at) + "/node_modules"};
  if (!base::is_within(above, home) || !base::contains(program_folders, base::name_of(directory))) return {};
  Places libraries;
  for (const std::string_view name : library_folders) {
    if (has_entry(above, name)) libraries.push_back(base::child_of(above, name));
  }
  // The rest of a project, or of a prefix that all programs share, is the user's own.
  const bool holds_more =
      above == home || above == base::child_of(home, ".local") || has_entry(above, ".git");
  return libraries.empty() || holds_more ? libraries : Places{above};
}

/// The same for one link-free program.
Places installation_of(const std::string& program, const std::string& home) {
  const std::string directory = base::parent_of(program);
  if (!base::is_within(directory, home)) return {};
  Places places = installation_around(directory, home);
  // An installer's own directory, such as ~/.local/share/tool/versions. Elsewhere it is a script among files.
  const bool is_installed = directory.starts_with(home + "/.") && base::parent_of(directory) != home &&
                            base::parent_of(directory) != base::child_of(home, ".local");
  places.push_back(is_installed ? directory : program);
  return places;
}

class HomeSurvey {
 public:
  HomeSurvey(const Policy& policy, const std::vector<PathRule>& roots, const Places& hidden,
             SharedResolver& resolver)
      : policy_(policy), hidden_(hidden), resolver_(resolver) {
    home_ = resolver_.resolve(named_home_).value_or(base::ResolvedPath()).path;
    for (const std::string& directory : {home_, base::child_of(home_, ".config")}) {
      for (const auto& [name, kind] : resolver_.list(directory)) {
        if (kind == FileKind::link) links_.push_back(base::child_of(directory, name));
      }
    }
    for (const PathRule& root : roots) {
      if (root.path != home_ && base::is_within(home_, root.path)) continue;
      writable_.push_back(root.path);
      visible_.insert(root.path);
    }
    // Under another mode, commands could write there.
    writable_.push_back(policy.workspace);
  }

  PrivateHome find() && {
    for (const Places* named : {&policy_.guards.reveal, &policy_.guards.allow_sockets, &policy_.programs}) {
      for (const std::string& path : *named) add(path);
    }
    add(policy_.workspace);
    add_repository();
    for (const HomeRow& row : home_rows()) add_row(row);
    for (const ToolRow& row : tool_rows()) {
      if (!row.is_private) add_row({row.places});
    }
    for (const std::string& entry : policy_.cache_paths) {
      const auto [variable, path] = split_cache_entry(entry);
      show(base::variable(std::string(variable).c_str()).value_or(std::string(path)));
    }
    add_search_path();
    add_files_that_git_names();
    add_links_to_what_is_shown();
    copy_settings();
    add_usual_folders();
    found_.rules.path = home_;
    found_.rules.shown = base::outermost(std::move(found_.rules.shown));
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool is_in_home(const std::string& path) const {
    return path.size() > home_.size() && base::is_within(path, home_);
  }

  void add(const std::string& path) {
    if (!is_in_home(path)) found_.needed_elsewhere.push_back(path);
    if (is_in_home(path) && !hidden_.covers(path) && !visible_.covers(path) && visible_.insert(path))
      found_.rules.shown.push_back(path);
  }

  /// Absent if a command could have chosen where it leads.
  std::optional<base::ResolvedPath> follow(const std::string& path) {
    if (!base::is_absolute(path)) return std::nullopt;
    Result<base::ResolvedPath> found = resolver_.resolve(path);
    const auto is_planted = [&](const std::string& link) { return base::is_within_any(link, writable_); };
    if (!found || std::ranges::any_of(found->links, is_planted)) return std::nullopt;
    return *std::move(found);
  }

  void show(const std::string& path, Syntax syntax = Syntax::none) {
    if (syntax == Syntax::none && resolver_.is_absent(path)) return;
    const std::optional<base::ResolvedPath> found = follow(path);
    if (!found) return;
    if (found->kind != FileKind::absent)
      std::ranges::for_each(found->links, [&](const auto& link) { add(link); });
    if (syntax != Syntax::none) {
      add_settings({found->path, syntax});
    } else if (found->kind == FileKind::directory || found->kind == FileKind::regular) {
      add(found->path);
    }
  }

  void add_settings(SettingsFile file) {
    if (is_in_home(file.path) && !hidden_.covers(file.path) && !base::is_within_any(file.path, writable_) &&
        !base::is_within_any(file.path, policy_.guards.reveal) &&
        std::ranges::find(found_.settings, file.path, &SettingsFile::path) == found_.settings.end())
      found_.settings.push_back(std::move(file));
  }

  /// The directories that the start of a place in the tables stands for.
  [[nodiscard]] Places starts_of(std::string_view start) const {
    if (start == "~") return {named_home_};
    Places starts;
    if (start == "..") {
      for (std::string above = base::parent_of(policy_.workspace); is_in_home(above);
           above = base::parent_of(above))
        starts.push_back(above);
      return starts;
    }
    const std::string value = base::variable(std::string(start.substr(1)).c_str()).value_or("");
    for (const std::string_view each : base::split(value, base::conventions.list_separator))
      starts.emplace_back(each);
    if (starts.empty() && start == "$XDG_CONFIG_HOME") return {base::child_of(named_home_, ".config")};
    if (starts.empty() && start == "$XDG_DATA_HOME") return {base::child_of(named_home_, ".local/share")};
    if (starts.empty() && start == "$XDG_CACHE_HOME") return {base::child_of(named_home_, ".cache")};
    return starts;
  }

  void add_row(const HomeRow& row) {
    for (const std::string_view place : base::split(row.places, ' ')) {
      const std::size_t slash = std::min(place.find('/'), place.size());
      for (const std::string& start : starts_of(place.substr(0, slash))) {
        const std::string directory = base::concat(start, place.substr(slash));
        if (row.names.empty()) show(directory, row.syntax);
        for (const std::string_view name : base::split(row.names, ' ')) {
          const std::string path = base::child_of(directory, name);
          // A repository that someone else wrote may hold the workspace.
          if (place != ".." || resolver_.is_absent(path) || base::kind_of(path) != FileKind::link)
            show(path, row.syntax);
        }
      }
    }
  }

  /// Without the rest of its work tree, git would take every file there for deleted.
  void add_repository() {
    const git::Opening opening = git::find_opening(policy_.workspace, {policy_.workspace});
    if (!opening.is_open()) return;
    add(opening.directory);
    add(opening.work_tree);
    writable_.insert(writable_.end(), {opening.directory, opening.work_tree});
  }

  void add_search_path() {
    Places unlisted;
    for (const std::string& entry : starts_of("$PATH")) {
      const std::optional<base::ResolvedPath> found = follow(entry);
      if (!found || found->kind != FileKind::directory) continue;
      // The links in the other directories of an installation stay within it.
      if (found->path == "/usr/local/bin" ||
          (is_in_home(found->path) && !visible_.covers(base::parent_of(found->path))))
        unlisted.push_back(found->path);
      show(entry);
      if (!is_in_home(found->path) || base::is_within_any(found->path, writable_)) continue;
      for (const std::string& place : installation_around(found->path, home_)) show(place);
    }
    for (const std::string& directory : unlisted) {
      if (visible_.covers(base::parent_of(directory))) continue;
      for (const auto& [name, kind] : resolver_.list(directory)) {
        if (kind == FileKind::link) add_linked_program(base::child_of(directory, name));
      }
    }
  }

  void add_linked_program(const std::string& link) {
    const std::optional<base::ResolvedPath> program = follow(link);
    if (!program) return;
    const bool is_needed = is_in_home(program->path) && !visible_.covers(program->path);
    if (is_needed && !base::is_executable_file(program->path)) return;
    for (const std::string& each : program->links) add(each);
    if (!is_in_home(program->path)) add(program->path);
    for (const std::string& place : is_needed ? installation_of(program->path, home_) : Places()) show(place);
  }

  void add_files_that_git_names() {
    git::ConfigFiles files;
    const git::ConfigEntries entries = files.read_shared().value_or(git::ConfigEntries());
    for (const base::ResolvedPath& source : files.sources()) {
      const auto is_writable = [&](const std::string& path) { return base::is_within_any(path, writable_); };
      // What follows may be a command's choice.
      if (std::ranges::any_of(source.links, is_writable)) return;
      for (const std::string& link : source.links) add(link);
      if (is_writable(source.path) && source.kind != FileKind::absent) return;
      add_settings({source.path, Syntax::lines});
    }
    for (const git::ConfigEntry& entry : entries) {
      const bool is_public_key = entry.key == "user.signingkey" && entry.value.value_or("").ends_with(".pub");
      if (!is_public_key && !base::contains(git_keys_of_paths, entry.key)) continue;
      for (const std::string& path : files.paths_in(entry)) show(path);
    }
  }

  /// A grant names the real path, and a program the link by which it knows that.
  void add_links_to_what_is_shown() {
    const auto add_links_of = [&](const std::string& path) {
      const std::optional<base::ResolvedPath> found = follow(path);
      if (!found || found->links.empty()) return;
      const bool is_granted = std::ranges::any_of(policy_.guards.reveal, [&](const std::string& revealed) {
        return base::is_within(revealed, found->path) || base::is_within(found->path, revealed);
      });
      if (is_granted || visible_.covers(found->path) || visible_.has_any_within(found->path))
        std::ranges::for_each(found->links, [&](const std::string& link) { add(link); });
    };
    add_links_of(base::variable("PWD").value_or(""));
    std::ranges::for_each(links_, add_links_of);
  }

  /// So that a tool which makes its own directory in one of them is refused that, and not the whole.
  void add_usual_folders() {
    for (const char* name : {".config", ".cache", ".local/share", ".local/state"}) {
      const std::optional<base::ResolvedPath> found = follow(base::child_of(home_, name));
      if (found && found->kind == FileKind::directory && found->links.empty() &&
          !visible_.covers(found->path))
        found_.rules.folders.push_back(found->path);
    }
  }

  /// Always copies, so that a token which the user adds later is never seen.
  void copy_settings() {
    for (const auto& [path, syntax] : found_.settings) {
      if (resolver_.is_absent(path) || !base::is_regular_file(path)) continue;
      const std::optional<std::string> text = read_settings(path);
      std::optional<std::string> copy = text ? without_tokens(*text, syntax) : std::nullopt;
      if (copy && copy == text) {
        add(path);
      } else {
        found_.with_secrets.push_back(path);
      }
      if (copy) found_.rules.copies.push_back({path, *std::move(copy)});
    }
  }

  const Policy& policy_;
  std::string home_;
  std::string named_home_ = base::home_directory().value_or("");
  base::PathSet hidden_;
  Places writable_;
  base::PathSet visible_;
  SharedResolver& resolver_;
  /// Those right in the home directory and in ~/.config.
  Places links_;
  PrivateHome found_;
};

/// What is named as readable outranks `@credentials`, so it must have nothing to do with a login.
Places fit_to_reveal(Places places, const std::string& home) {
  if (home.empty() || places.empty()) return {};
  base::PathSet logins;
  SharedResolver resolver;
  for (const std::string& path : credential_paths({}))
    logins.insert(resolver.resolve(path).value_or(base::ResolvedPath{path}).path);
  std::erase_if(places, [&](const std::string& place) {
    return !base::is_within(place, home) || logins.has_any_within(place) || logins.covers(place) ||
           base::kind_of(place) == FileKind::link;
  });
  return base::outermost(std::move(places));
}

bool is_around(const std::string& path, const std::string& home) {
  const Result<base::ResolvedPath> resolved = base::resolve_path(path);
  return !path.starts_with('@') && resolved && base::is_within(home, resolved->path);
}

}  // namespace

std::string describe_exposed(const PrivateHome& home) {
  std::string flags;
  for (const std::string& path : home.exposed) flags += " --read " + base::shell_word(path);
  return base::concat("a part of your home directory is also mounted at ", base::quote(home.exposed[0]),
                      ", which stays readable since programs need it; accept that with", base::inert(flags));
}

std::string own_home() {
  const Result<base::ResolvedPath> home = base::resolve_path(base::home_directory().value_or(""));
  return home && home->kind == FileKind::directory && !base::is_root(home->path) ? home->path : "";
}

std::string why_home_is_open(const Policy& policy) {
  const std::string home = own_home();
  if (home.empty() || !base::contains(policy.guards.hide, home_list)) return "";
  if (is_around(policy.workspace, home)) return "the workspace holds it";
  if (base::contains(base::host_temp_directories(), home)) return "it is the temp directory";
  Places grants = policy.write;
  if (policy.mode != Mode::read_only) base::append(grants, policy.standing_write);
  for (const std::string& path : grants) {
    if (is_around(path, home)) return base::concat("the grant of ", base::quote(path), " holds it");
  }
  return "";
}

void settle_private_home(Policy& policy) {
  Guards& guards = policy.guards;
  if (!base::contains(guards.hide, home_list)) return;
  const std::string home = own_home();
  const bool is_read =
      std::ranges::any_of(guards.reveal, [&](const auto& path) { return is_around(path, home); });
  if (!home.empty() && !is_read && why_home_is_open(policy).empty()) return;
  std::erase(guards.hide, home_list);
  std::erase_if(guards.reveal, [&](const std::string& path) {
    return !home.empty() && base::resolve_path(path).value_or(base::ResolvedPath()).path == home;
  });
}

PrivateHome find_private_home(const Policy& policy, const std::vector<PathRule>& roots, const Places& hidden,
                              SharedResolver& resolver) {
  return HomeSurvey(policy, roots, hidden, resolver).find();
}

Places needed_in(const std::string& alias, const PrivateHome& home) {
  Places places;
  for (const std::string& path : home.needed_elsewhere) {
    if (!base::is_within(path, alias)) continue;
    places.push_back(path);
    const bool is_directory = base::is_directory(path);
    base::append(places, is_directory ? installation_around(path, alias) : installation_of(path, alias));
  }
  return places;
}

bool is_plain_part_of_home(const ConfinedPolicy& confined, const std::string& path) {
  const PrivateHome* home = confined.private_home();
  if (home == nullptr || !base::is_tidy(path) || confined.may_read(path).by.path != home->rules.path)
    return false;
  base::PathSet others(home->rules.shown);
  for (const Places& paths :
       {confined.hidden_paths(), paths_of(confined.writable_roots()), home->rules.folders}) {
    for (const std::string& each : paths) others.insert(each);
  }
  for (const protocol::FileCopy& copy : home->rules.copies) others.insert(copy.path);
  return !others.has_any_within(path) &&
         std::ranges::none_of(credential_paths({}), [&](const std::string& store) {
           const std::string login = base::resolved_or_same(store);
           return base::is_within(path, login) || base::is_within(login, path);
         });
}

Places places_of_program(const std::string& program, const Places& writable) {
  const std::string home = own_home();
  const Result<base::ResolvedPath> found = base::resolve_path(program);
  if (home.empty() || !found || found->kind != FileKind::regular ||
      std::ranges::any_of(found->links,
                          [&](const auto& link) { return base::is_within_any(link, writable); }))
    return {};
  Places places = installation_of(found->path, home);
  for (const std::string& link : found->links) {
    if (!base::contains(program_folders, base::name_of(base::parent_of(link)))) continue;
    places.push_back(base::parent_of(link));
    base::append(places, installation_around(base::parent_of(link), home));
  }
  std::erase_if(places, [&](const std::string& place) { return base::is_within_any(place, writable); });
  return fit_to_reveal(std::move(places), home);
}

Places targets_in_home(const Places& paths) {
  Places targets;
  const auto add_target = [&](const std::string& link) {
    const base::ResolvedPath found = base::resolve_path(link).value_or(base::ResolvedPath());
    if (found.kind != FileKind::absent) targets.push_back(found.path);
  };
  for (const std::string& path : paths) {
    if (base::kind_of(path) == FileKind::link) add_target(path);
    for (const auto& [name, kind] : SharedResolver().list(path)) {
      if (kind == FileKind::link) add_target(base::child_of(path, name));
    }
  }
  return fit_to_reveal(std::move(targets), own_home());
}

}  // namespace cordon::policy
