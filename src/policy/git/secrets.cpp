#include "policy/git/secrets.hpp"

#include <span>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "policy/git/config_files.hpp"
#include "policy/git/layout.hpp"
#include "policy/git/opening.hpp"

namespace cordon::policy::git {
namespace {

constexpr std::size_t max_examined_paths = 100;
constexpr std::size_t max_named_paths = 3;

std::string in_home(std::string_view name) {
  return base::child_of(base::home_directory().value_or("/"), name);
}

std::vector<std::string> signing_keys(const ConfigFiles& files, const ConfigEntries& config) {
  const ConfigEntry* format = last_entry(config, "gpg.format");
  if (format == nullptr || format->value != "ssh") return {in_home(".gnupg")};
  const ConfigEntry* key = last_entry(config, "user.signingkey");
  return key == nullptr ? std::vector<std::string>() : files.paths_in(*key);
}

std::vector<std::string> remote_keys(const ConfigEntries& config) {
  std::vector<std::string> keys;
  for (const ConfigEntry& entry : config) {
    if (entry.section() != "remote" || (entry.name() != "url" && entry.name() != "pushurl")) continue;
    const std::string url = entry.value.value_or("");
    if (url.starts_with("http")) {
      keys.insert(keys.end(), {in_home(".git-credentials"), in_home(".netrc")});
    } else if (url.starts_with("ssh:") || (url.contains(':') && !url.contains("://"))) {
      keys.push_back(in_home(".ssh"));
    }
  }
  return keys;
}

}  // namespace

std::vector<std::string> readable_through_git(const ConfinedPolicy& confined,
                                              const std::vector<std::string>& paths) {
  std::vector<std::string> tracked;
  std::size_t examined = 0;
  for (const std::string& path : paths) {
    if (!base::is_within(path, confined.policy().workspace) &&
        !base::is_within(path, confined.git_layout().opening.work_tree))
      continue;
    if (++examined > max_examined_paths) break;
    const std::optional<Repository> repository = nearest_repository(base::parent_of(path));
    if (repository && confined.may_read(base::child_of(repository->common, "objects")).allowed &&
        is_tracked(*repository, path))
      tracked.push_back(path);
  }
  return tracked;
}

std::string describe_tracked(const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  for (const std::string& path : std::span(paths).first(std::min(paths.size(), max_named_paths)))
    names.push_back(base::quote(path));
  const std::size_t more = paths.size() - names.size();
  return base::concat("git tracks the hidden ", base::join(names, ", "),
                      more > 0 ? base::concat(" and ", std::to_string(more), " more") : "",
                      ", so commands can still read what was committed, and git sees a change there that it "
                      "cannot add");
}

Keys keys_in_use(const std::string& directory, bool is_asked_to_sign) {
  ConfigFiles files;
  ConfigEntries config = files.read_shared().value_or(ConfigEntries());
  if (const std::optional<Repository> repository = nearest_repository(directory);
      repository && !repository->common.empty())
    base::append(config, files.read(repository->common, "config").value_or(ConfigEntries()));
  const auto is_on = [&](std::string_view key) {
    const ConfigEntry* entry = last_entry(config, key);
    return entry != nullptr && entry->is_true();
  };
  Keys keys{.for_remotes = remote_keys(config)};
  if (is_asked_to_sign || is_on("commit.gpgsign") || is_on("tag.gpgsign"))
    keys.for_signing = signing_keys(files, config);
  return keys;
}

}  // namespace cordon::policy::git
