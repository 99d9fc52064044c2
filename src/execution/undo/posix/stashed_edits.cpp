#include "execution/undo/posix/stashed_edits.hpp"

#include <map>

#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/undo/summary.hpp"
#include "policy/git/repository.hpp"

namespace cordon::undo {
namespace {

struct StashEntry {
  std::string commit;
  std::int64_t second = 0;
};

/// Oldest first. A line has the old id, the new one, a person, a time and a zone; then a tab and a message.
std::vector<StashEntry> stash_entries_in(const std::string& log) {
  const std::string text = read_contents(log, SIZE_MAX - 1);
  std::vector<StashEntry> entries;
  for (const std::string_view line : base::split(text, '\n')) {
    const std::vector<std::string_view> words = base::split(line.substr(0, line.find('\t')), ' ');
    if (words.size() < 4 || words[1].find_first_not_of("0123456789abcdef") != std::string_view::npos)
      continue;
    entries.push_back(
        {std::string(words[1]), base::parse_number<std::int64_t>(words[words.size() - 2]).value_or(0)});
  }
  return entries;
}

bool stays_as_it_is(const std::string& path, Draft& draft) {
  const FileState present = found_at(path);
  const Node* const node = draft.find(path);
  if (node == nullptr || !present.exists()) return node == nullptr && !present.exists();
  if (!node->wanted.is_file() || !present.is_file() || node->wanted.size != present.size) return false;
  return node->file() == path || digest_at(node->file()) == digest_at(path);
}

/// Relative to the work tree. The third parent, if there is one, has the untracked files.
Result<std::string> names_in_stash(const std::string& commit, const std::string& repository,
                                   ScratchGit& git) {
  const auto ask = [&](std::vector<std::string> arguments) {
    return git.output_of({.arguments = std::move(arguments),
                          .hash_size = commit.size() / 2,
                          .environment = {"GIT_OBJECT_DIRECTORY=" + base::child_of(repository, "objects")},
                          .has_deadline = true});
  };
  return CORDON_TRY(ask({"diff-tree", "-r", "-z", "--name-only", commit + "^1", commit})) +
         ask({"ls-tree", "-r", "-z", "--name-only", commit + "^3"}).value_or("");
}

}  // namespace

void find_stashed_edits(const std::vector<Chosen>& changes, Draft& draft, ScratchGit& git,
                        const std::string& top, Findings& findings) {
  const std::optional<policy::git::Repository> repository = policy::git::repository_of_work_tree(top);
  if (!repository || repository->common.empty() || changes.empty()) return;
  const std::string log = base::child_of(repository->common, "logs/refs/stash");
  const std::int64_t last_stashed = found_at(log).modified;
  if (last_stashed + clock_slack < changes.front().change.began) return;

  std::map<std::string, const Chosen*> untouched;
  for (const Chosen& each : changes) {
    const Change& change = each.change;
    if (!is_in_git(change.path) && (change.kind == Change::Kind::name || change.may_write) &&
        (change.before.is_file() || change.after.is_file()))
      untouched.try_emplace(change.path, &each);
  }
  std::erase_if(untouched, [&](const auto& each) { return !stays_as_it_is(each.first, draft); });
  // An entry that these steps made goes with them.
  const Node* const remaining = untouched.empty() ? nullptr : draft.find(log);
  if (remaining == nullptr) return;
  const auto second_of = [](const Chosen& each) {
    return (each.change.began - clock_slack) / journal::nanoseconds_per_second;
  };
  const std::vector<StashEntry> entries = stash_entries_in(remaining->file());
  for (std::size_t at = 0; at < entries.size(); ++at) {
    const auto& [commit, second] = entries[entries.size() - 1 - at];
    if (second < second_of(changes.front())) continue;
    const std::string name = base::concat("stash@{", std::to_string(at), "}");
    const Result<std::string> names = names_in_stash(commit, repository->common, git);
    if (!names) {
      findings.add(untouched.begin()->first,
                   {base::concat("may have its edit in ", name, ", which cannot be read"),
                    untouched.begin()->second->step->number});
      continue;
    }
    for (const std::string_view stashed : base::split(*names, '\0')) {
      const auto found = untouched.find(base::child_of(top, stashed));
      if (found != untouched.end() && second >= second_of(*found->second))
        findings.add(found->first, {base::concat("has its edit in git's ", name, "; pop that first"),
                                    found->second->step->number});
    }
  }
}

}  // namespace cordon::undo
