#include "execution/sandbox/git/known_versions.hpp"

#include <algorithm>
#include <ranges>

#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/credentials/remotes.hpp"
#include "execution/sandbox/git/linux/object_reader.hpp"
#include "policy/reach.hpp"

namespace cordon::sandbox {
namespace {

using ObjectIds = ObjectReader::Words;

constexpr std::size_t max_checked_commits = 3;
constexpr std::size_t max_asked_remotes = 4;
constexpr const char* most_commits = "--max-count=5000";

/// Git may have given the lines their endings when it checked the file out.
ObjectIds blobs_for(const ObjectReader& objects, std::string bytes) {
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

  [[nodiscard]] bool was_committed_before(policy::git::FileTime launch) const {
    // The tips come first, since history can be long. The roots are for a file that came later.
    for (ObjectReader::Words choice :
         {ObjectReader::Words{"--no-walk"}, {"--full-history", "--", name}, {"--max-parents=0"}}) {
      choice.insert(choice.begin(), {"rev-list", most_commits, "--ignore-missing", "--all", "--reflog"});
      if (is_proven_by(objects.stored_before(having_it(objects.list(choice)), launch))) return true;
    }
    return false;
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
  return reach.covered_in("~/.ssh/config") ||
         std::ranges::any_of(settings.trusted | std::views::take(settings.shared_count),
                             [&](const policy::git::ConfigEntry& entry) {
                               return (entry.name() == "helper" || entry.section() == "core") &&
                                      entry.value && entry.key != "core.hookspath" &&
                                      reach.covered_in(*entry.value);
                             });
}

std::vector<std::string> remotes_to_ask(const ConfinedPolicy& confined, const std::string& work_tree,
                                        const policy::Reach& reach) {
  const credentials::GitSettings settings = credentials::GitSettings::of(work_tree);
  std::vector<std::string> urls;
  for (std::string url : settings.users_urls) {
    if (url.starts_with("file://")) url = url.substr(std::string_view("file://").size());
    const bool is_local = url.find(':') >= url.find('/');
    if (is_local && !base::is_absolute(url)) url = base::child_of(work_tree, url);
    if (is_local
            ? reach.covers(url) || reach.covers(url + "/.git") || reach.covers(url + ".git")
            : confined.policy().guards.network == Network::off || could_run_planted_code(settings, reach))
      continue;
    if (urls.size() < max_asked_remotes) urls.push_back(std::move(url));
  }
  return urls;
}

}  // namespace

bool git_has_copy(const ConfinedPolicy& confined, const CheckedOutFile& file, const std::string& bytes,
                  const std::stop_token& stop) {
  const Result<policy::Reach> reach = policy::Reach::of(confined.policy());
  if (!reach) return false;
  const ObjectReader objects(file.repository, *reach, stop);
  return !std::ranges::all_of(objects.look_up(blobs_for(objects, bytes)), &std::string::empty);
}

bool is_from_anothers_commit(const ConfinedPolicy& confined, const CheckedOutFile& file,
                             const FileVersion& version, policy::git::FileTime launch,
                             const std::stop_token& stop) {
  const Result<policy::Reach> reach = policy::Reach::of(confined.policy());
  if (!reach || file.path.contains('\n')) return false;
  const ObjectReader objects(file.repository, *reach, stop);
  const VersionSearch search{objects, file.path.substr(file.work_tree.size() + 1),
                             version ? blobs_for(objects, *version) : ObjectIds{""}};
  if (search.was_committed_before(launch)) return true;
  if (search.was_pushed_from_here()) return false;
  return std::ranges::any_of(remotes_to_ask(confined, file.work_tree, *reach), [&](const std::string& url) {
    ObjectIds tips = objects.look_up(objects.list({"ls-remote", "--heads", "--", url}));
    std::erase(tips, "");
    return search.is_proven_by(search.having_it(tips));
  });
}

}  // namespace cordon::sandbox
