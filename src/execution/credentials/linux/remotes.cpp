#include "execution/credentials/remotes.hpp"

#include <algorithm>
#include <optional>

#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/linux/file_identity.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/git/config_files.hpp"
#include "policy/git/layout.hpp"
#include "policy/git/repository.hpp"

namespace cordon::credentials {
namespace {

namespace git = policy::git;
using Urls = std::vector<std::string>;

std::optional<git::Repository> repository_around(std::string directory) {
  for (;; directory = base::parent_of(directory)) {
    if (std::optional<git::Repository> found = git::repository_of_work_tree(directory)) return found;
    if (base::is_root(directory)) return std::nullopt;
  }
}

/// With every spelling that a rewriting rule could give them.
Urls urls_in(const git::ConfigEntries& config) {
  Urls urls;
  const auto add = [&](const std::string& url) {
    if (!url.contains('\n')) base::add_once(urls, url);
  };
  for (const git::ConfigEntry& entry : config) {
    if ((entry.section() != "remote" && entry.section() != "submodule") || !entry.value ||
        (entry.name() != "url" && entry.name() != "pushurl"))
      continue;
    add(*entry.value);
    for (const git::ConfigEntry& rule : config) {
      if (rule.section() == "url" && rule.name().ends_with("insteadof") && rule.subsection() && rule.value &&
          entry.value->starts_with(*rule.value))
        add(base::concat(*rule.subsection(), entry.value->substr(rule.value->size())));
    }
  }
  return urls;
}

/// The names under which a place is filed. The first follows a rename, and the last outlasts a restored copy.
std::vector<std::string> keys_of(const std::string& place) {
  // A `.git` may not exist yet, and can be replaced.
  const bool is_dot_git = base::name_of(place) == ".git";
  const base::FileIdentity file = base::FileIdentity::of(is_dot_git ? base::parent_of(place) : place);
  constexpr std::uint64_t first_second = 1'000'000'000;
  if (file.born < first_second) return {place};
  // A device's number can change at a restart, and these two tell files apart without it.
  return {base::concat(std::to_string(file.inode), " ", std::to_string(file.born), is_dot_git ? "/.git" : ""),
          place};
}

/// Empty if there is no state directory.
std::string pin_file(const std::string& key) {
  return base::in_state_directory("remotes/" + base::stable_digest(key));
}

/// A pin's first line is its key. One that cannot be read, or is another's, holds no remote.
std::optional<Urls> pinned(const std::string& place) {
  for (const std::string& key : keys_of(place)) {
    const std::string file = pin_file(key);
    if (file.empty() || !base::exists(file)) continue;
    const std::string text = base::read_file(file, git::max_config_size).value_or("");
    const std::vector<std::string_view> lines = base::split(text, '\n');
    if (lines.empty() || lines[0] != base::inert(key)) return Urls();
    return Urls(lines.begin() + 1, lines.end());
  }
  return std::nullopt;
}

template <class Find>
Result<> pin(const std::string& place, const std::vector<std::string>& keys, const Find& find_urls) {
  for (const std::string& key : keys) {
    const std::string file = pin_file(key);
    // Inside another sandbox, trying would be reported as a refusal.
    if (file.empty() || base::exists(file) || !base::proves_writable(base::nearest_existing(file))) continue;
    CORDON_TRY(base::make_directories(base::parent_of(file), 0700));
    const std::optional<Urls> earlier = pinned(place);
    const Result<> made = base::create_file(
        file, base::concat(base::inert(key), "\n", base::join(earlier ? *earlier : find_urls(), "\n"), "\n"));
    if (!base::exists(file)) return made;
  }
  return {};
}

/// Whether `file` is absent, or was written after commands first worked in a directory above `top`.
bool is_later_than_a_mark(const std::string& file, std::string top) {
  const base::FileIdentity written = base::FileIdentity::of(file);
  while (!base::is_root(top)) {
    top = base::parent_of(top);
    std::vector<std::string> keys = keys_of(top);
    base::append(keys, keys_of(base::child_of(top, ".git")));
    for (const std::string& key : keys) {
      const base::FileIdentity mark = base::FileIdentity::of(pin_file(key));
      if (mark.exists() && (!written.exists() || written.changed >= mark.changed)) return true;
    }
  }
  return false;
}

/// Whether a command may have written its config, or a file that this includes.
bool may_be_a_commands(const std::string& repository) {
  const std::string top = base::name_of(repository) == ".git" ? base::parent_of(repository) : repository;
  git::ConfigFiles files;
  std::ignore = files.read(repository, "config");
  return is_later_than_a_mark(base::child_of(repository, "config"), top) ||
         std::ranges::any_of(files.sources(), [&](const base::ResolvedPath& source) {
           const auto is_later = [&](const std::string& link) { return is_later_than_a_mark(link, link); };
           return std::ranges::any_of(source.links, is_later) ||
                  (source.kind != base::FileKind::absent && is_later_than_a_mark(source.path, top) &&
                   is_later(source.path));
         });
}

/// Whether a command may have made its `.git` lead to another of the user's repositories.
bool may_be_redirected(const git::Repository& repository) {
  const std::string dot_git = base::child_of(repository.work_tree, ".git");
  const bool is_own_worktree =
      base::parent_of(repository.directory) == base::child_of(repository.common, "worktrees") &&
      git::follow_pointer(base::child_of(repository.directory, "gitdir"), repository.directory).path ==
          dot_git;
  return repository.common != dot_git && !is_own_worktree &&
         is_later_than_a_mark(dot_git, repository.work_tree);
}

}  // namespace

std::optional<Remote> parse_remote(std::string_view url) {
  constexpr auto npos = std::string_view::npos;
  Remote remote{.is_ssh = !url.starts_with("https://")};
  std::string_view place;
  if (const std::size_t end = url.find("://"); end != npos) {
    if (!base::contains(base::split("https ssh git+ssh ssh+git", ' '), url.substr(0, end)))
      return std::nullopt;
    url.remove_prefix(end + 3);
    place = url.substr(0, url.find('/'));
    remote.path = url.substr(place.size());
    while (remote.path.ends_with('/')) remote.path.pop_back();
  } else if (const std::size_t colon = url.find(':', url.contains("]:") ? url.find("]:") : 0);
             colon != npos) {
    place = url.substr(0, colon);
  }
  if (const std::size_t at = place.rfind('@'); at != npos) {
    remote.user = place.substr(0, at);
    place.remove_prefix(at + 1);
  }
  if (const std::size_t colon = place.rfind(':'); colon != npos && !place.ends_with(']')) {
    remote.port = place.substr(colon + 1);
    place = place.substr(0, colon);
  }
  remote.host = place;
  const bool is_plain = base::has_only(remote.host, "._-[]:") && remote.host[0] != '-' &&
                        (remote.user.empty() || base::has_only(remote.user, "._-%+@")) &&
                        remote.port.find_first_not_of("0123456789") == std::string::npos;
  return is_plain ? std::optional(remote) : std::nullopt;
}

GitSettings GitSettings::of(const std::string& workspace) {
  git::ConfigFiles files;
  GitSettings settings{.trusted = files.read_shared().value_or(git::ConfigEntries())};
  settings.shared_count = settings.trusted.size();
  for (const base::ResolvedPath& file : files.sources()) settings.shared_files.push_back(file.path);
  settings.all = settings.trusted;
  const std::optional<git::Repository> repository = repository_around(workspace);
  if (!repository || repository->common.empty()) return settings;
  settings.directory = repository->directory;
  base::append(settings.all, files.read(repository->common, "config").value_or(git::ConfigEntries()));

  // Read after the config, since a pin is written before the change that calls for it.
  std::optional<Urls> users = pinned(base::child_of(repository->work_tree, ".git"));
  if (!users && may_be_redirected(*repository)) users.emplace();
  if (!users) users = pinned(repository->common);
  if (!users && may_be_a_commands(repository->common)) users.emplace();
  if (!users) settings.trusted = settings.all;
  for (const std::string& url : urls_in(settings.all)) {
    const bool is_users = !users || base::contains(*users, url);
    if (is_users) settings.users_urls.push_back(url);
    std::optional<Remote> remote = parse_remote(url);
    if (!remote) continue;
    remote->is_users = is_users;
    settings.remotes.push_back(*std::move(remote));
  }
  return settings;
}

Result<> pin_remotes(const std::string& repository) {
  return pin(repository, keys_of(repository), [&] {
    if (may_be_a_commands(repository)) return Urls();
    git::ConfigFiles files;
    git::ConfigEntries config = files.read_shared().value_or(git::ConfigEntries());
    base::append(config, files.read(repository, "config").value_or(git::ConfigEntries()));
    return urls_in(config);
  });
}

Result<> pin_exposed_remotes(const ConfinedPolicy& confined) {
  const Policy& policy = confined.policy();
  if (policy.dry_run) return {};
  std::vector<std::string> places{policy.workspace};
  // The temp area and the like, where a command can make a repository as well.
  std::vector<std::string> others;
  for (const auto& [path, rule] : confined.writable_roots()) {
    if (rule == rules::workspace || rule == rules::device) continue;
    if (rule != rules::grant) {
      others.push_back(path);
    } else if (!base::is_regular_file(path)) {
      places.push_back(path);
    }
  }
  for (const std::string& place : places) {
    const std::optional<git::Repository> repository = repository_around(place);
    if (!repository || repository->common.empty()) continue;
    // In the temp area, the commands of any other workspace can write it.
    if (confined.may_write(base::child_of(repository->common, "config")).allowed ||
        base::is_within_any(base::parent_of(repository->common), others))
      CORDON_TRY(pin_remotes(repository->common));
  }
  // A mark is a pin with no remotes, so it also covers a repository that appears right there, bare or not.
  const auto no_urls = [] { return Urls(); };
  for (const std::string& place : places) {
    if (!confined.may_write(place).allowed) continue;
    CORDON_TRY(pin(place, keys_of(place), no_urls));
    if (const std::string dot_git = base::child_of(place, ".git"); !base::exists(dot_git))
      CORDON_TRY(pin(dot_git, keys_of(dot_git), no_urls));
  }
  // Most launches have the same ones, so one more pin says that all of them are marked.
  std::erase_if(others, [&](const std::string& place) { return base::contains(places, place); });
  const std::string all = "marks\n" + base::join(others, "\n");
  if (base::exists(pin_file(all)) || others.empty()) return {};
  for (const std::string& place : others) {
    const std::string dot_git = base::child_of(place, ".git");
    CORDON_TRY(pin(dot_git, {dot_git}, no_urls));
    if (place != confined.git_layout().opening.directory) CORDON_TRY(pin(place, {place}, no_urls));
  }
  return pin(all, {all}, no_urls);
}

}  // namespace cordon::credentials
