#include "execution/sandbox/git/known_versions.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <ranges>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/credentials/linux/ssh_keys.hpp"
#include "execution/credentials/remotes.hpp"
#include "execution/sandbox/git/linux/object_reader.hpp"
#include "policy/host_lists.hpp"
#include "policy/host_pattern.hpp"
#include "policy/reach.hpp"

namespace cordon::sandbox {
namespace {

using ObjectIds = ObjectReader::Words;

constexpr std::size_t max_checked_commits = 3;
constexpr std::size_t max_asked_remotes = 4;
constexpr const char* most_commits = "--max-count=5000";

/// Git may have given the lines their endings when it checked the file out.
ObjectIds blobs_for(const ObjectReader& objects, const FileVersion& version) {
  if (!version) return {""};
  std::string bytes = *version;
  ObjectIds ids{objects.id_of("blob", bytes)};
  if (bytes.contains("\r\n")) {
    base::replace_all(bytes, "\r\n", "\n");
    ids.push_back(objects.id_of("blob", bytes));
  }
  std::erase(ids, "");
  return ids;
}

/// Finds one version of one file in commits.
struct VersionSearch {
  [[nodiscard]] ObjectIds having_it(const ObjectIds& commits) const {
    ObjectReader::Words names;
    for (const std::string& commit : commits) names.push_back(base::concat(commit, ":", name));
    const ObjectIds entries = objects.look_up(names);
    ObjectIds found;
    for (std::size_t at = 0; at < commits.size(); ++at) {
      if (base::contains(blobs, entries[at])) found.push_back(commits[at]);
    }
    return found;
  }

  [[nodiscard]] bool is_proven_by(const ObjectIds& commits) const {
    return std::ranges::any_of(commits | std::views::take(max_checked_commits),
                               [&](const std::string& commit) {
                                 const std::optional<std::string> entry = objects.checked_entry(commit, name);
                                 return entry && base::contains(blobs, *entry);
                               });
  }

  [[nodiscard]] bool was_committed_outside(const CommandTimes& commands) const {
    // The tips come first, since history can be long. The roots are for a file that came later.
    for (ObjectReader::Words choice :
         {ObjectReader::Words{"--no-walk"}, {"--full-history", "--", name}, {"--max-parents=0"}}) {
      choice.insert(choice.begin(), {"rev-list", most_commits, "--ignore-missing", "--all", "--reflog"});
      if (is_proven_by(objects.stored_outside(having_it(objects.list(choice)), commands))) return true;
    }
    return false;
  }

  /// What is only in the index would be left with no name by `git reset --hard`.
  [[nodiscard]] bool is_committed(const std::string& repository) const {
    for (const char* file : {"MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash"}) {
      const std::string id = base::read_file(base::child_of(repository, file), 100).value_or("");
      if (!id.empty() && !having_it({id.substr(0, id.find('\n'))}).empty()) return true;
    }
    for (ObjectReader::Words choice : {ObjectReader::Words{"--no-walk"}, {"--full-history", "--", name}}) {
      choice.insert(choice.begin(), {"rev-list", most_commits, "--ignore-missing", "--all", "--reflog"});
      if (!having_it(objects.list(choice)).empty()) return true;
    }
    return false;
  }

  [[nodiscard]] bool is_at_a_tip_of(const std::string& url, RemoteAnswer& last) const {
    const auto has_it = [&] {
      ObjectIds tips = objects.look_up(last.tips);
      std::erase(tips, "");
      return is_proven_by(having_it(tips));
    };
    if (has_it()) return true;
    const auto asked = std::chrono::steady_clock::now();
    if (asked < last.is_down_until) return false;
    ObjectReader::Words words{"ls-remote", "--heads", "--", url};
    // The user's config could rewrite a path into a URL.
    if (base::is_absolute(url))
      words.insert(words.begin(), {"-c", "protocol.allow=never", "-c", "protocol.file.allow=always"});
    last.tips = objects.list(words);
    const auto waited = std::chrono::steady_clock::now() - asked;
    if (last.tips.empty()) last.is_down_until = asked + waited * 5;
    return has_it();
  }

  [[nodiscard]] bool was_pushed_from_here() const {
    return !having_it(objects.list({"rev-list", most_commits, "--walk-reflogs",
                                    "--grep-reflog=^update by push", "--remotes"}))
                .empty();
  }

  const ObjectReader& objects;
  std::string name;
  /// An empty one stands for no file.
  ObjectIds blobs;
};

/// Whether the user's own settings would have git or ssh run something that commands can write.
bool could_run_planted_code(const credentials::GitSettings& settings, const policy::Reach& reach) {
  const auto is_exposed_variable = [&](const char* name) {
    return reach.covered_in(base::variable(name).value_or("")).has_value();
  };
  const auto is_exposed_setting = [&](const policy::git::ConfigEntry& entry) {
    if (!entry.value || entry.key == "core.hookspath") return false;
    if (entry.name() == "helper" && reach.covered_in("git-credential-" + *entry.value)) return true;
    return (entry.name() == "helper" || entry.section() == "core") && reach.covered_in(*entry.value);
  };
  return std::ranges::any_of(std::array{"GIT_SSH_COMMAND", "GIT_SSH", "GIT_PROXY_COMMAND", "GIT_EXEC_PATH"},
                             is_exposed_variable) ||
         std::ranges::any_of(settings.shared(), is_exposed_setting);
}

bool may_reach(const Guards& guards, const std::string& url) {
  if (guards.network != Network::hosts) return guards.network == Network::on;
  const std::optional<credentials::Remote> remote = credentials::parse_remote(url);
  if (!remote) return false;
  const std::string usual_port = remote->is_ssh ? "22" : "443";
  const Result<policy::Endpoint> endpoint = policy::parse_endpoint(
      base::concat(remote->host, ":", remote->port.empty() ? usual_port : remote->port));
  const auto listed = policy::parse_host_patterns(guards.allow_hosts);
  return endpoint && listed && policy::is_listed(*listed, *endpoint);
}

std::vector<std::string> remotes_to_ask(const ConfinedPolicy& confined, const std::string& work_tree,
                                        const policy::Reach& reach) {
  const credentials::GitSettings settings = credentials::GitSettings::of(work_tree);
  std::vector<std::string> urls;
  if (std::ranges::any_of(settings.shared_files, [&](const std::string& file) { return reach.covers(file); }))
    return urls;
  for (std::string url : settings.users_urls) {
    if (url.starts_with("file://")) url = url.substr(std::string_view("file://").size());
    const bool is_local = url.find(':') >= url.find('/');
    if (is_local && !base::is_absolute(url)) url = base::child_of(work_tree, url);
    if (is_local ? reach.covers(url) || reach.covers(url + "/.git") || reach.covers(url + ".git")
                 : !may_reach(confined.policy().guards, url) || could_run_planted_code(settings, reach) ||
                       (!url.starts_with("https://") && !url.starts_with("http://") &&
                        credentials::ssh_could_run_planted_code(reach)))
      continue;
    if (urls.size() < max_asked_remotes) urls.push_back(std::move(url));
  }
  return urls;
}

}  // namespace

bool may_check_out(const ConfinedPolicy& confined, const RepositoryRecord& record, const CheckedOutFile& file,
                   const FileVersion& before, const FileVersion& after, RemoteTips& remotes,
                   const std::stop_token& stop) {
  if (before == after) return true;
  const Result<policy::Reach> reach = policy::Reach::of(confined.policy());
  if (!reach || file.path.contains('\n')) return false;
  const ObjectReader objects(file.repository, *reach, stop);
  const std::string name = file.path.substr(file.work_tree.size() + 1);
  const VersionSearch replaced{objects, name, blobs_for(objects, before)};
  const VersionSearch wanted{objects, name, blobs_for(objects, after)};
  if (replaced.blobs.empty() || wanted.blobs.empty() || (before && !replaced.is_committed(file.repository)))
    return false;

  const auto fact_for = [&](const VersionSearch& version) {
    return base::concat(file.path, "\nwas ", version.blobs[0]);
  };
  record.remember(fact_for(replaced));
  const auto is_at_a_tip = [&](const std::string& url) { return wanted.is_at_a_tip_of(url, remotes[url]); };
  const bool is_known = record.remembers(fact_for(wanted)) ||
                        wanted.was_committed_outside(record.all_commands()) ||
                        (!wanted.was_pushed_from_here() &&
                         std::ranges::any_of(remotes_to_ask(confined, file.work_tree, *reach), is_at_a_tip));
  if (is_known) record.remember(fact_for(wanted));
  return is_known;
}

}  // namespace cordon::sandbox
