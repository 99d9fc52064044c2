// The HEAD and the index of a worktree lie in the git directory, where a command in another worktree can
// write. If git changed them there and was refused the files, the three would no longer match.
#include <algorithm>
#include <functional>
#include <iterator>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/sandbox/git/review.hpp"
#include "policy/git/index.hpp"
#include "policy/git/reftable.hpp"

namespace cordon::sandbox {
namespace {

namespace git = policy::git;
using protocol::Operation;

constexpr std::string_view on_branch = "ref: refs/heads/";
/// In a reftable repository this names the files that hold HEAD, and in the common directory the branches.
constexpr const char* table_list = "reftable/tables.list";
constexpr const char* both_were_kept =
    "the HEAD and the index of another worktree were kept, since that needs them";
constexpr const char* head_was_kept =
    "the HEAD of another worktree was kept, since its files would no longer match";

/// Empty for a bare repository, and for a separate git directory until its work tree is granted.
std::string main_tree_of(const git::KnownRepository& repository) {
  if (std::string tree = git::work_tree_of(repository.directory); !tree.empty()) return tree;
  for (const std::string& tree : repository.work_trees) {
    if (std::ranges::count(repository.linked, base::child_of(tree, ".git"), &git::LinkedWorktree::pointer) ==
        0)
      return tree;
  }
  return "";
}

/// Git writes the next version of a file under this name, and then renames it.
std::string lock_of(const std::string& file) {
  return file + ".lock";
}

git::PartReader reader_of(const std::string& file) {
  return std::bind_front(git::read_part, file);
}

std::optional<std::vector<std::string>> tables_in(const std::string& list) {
  constexpr std::size_t max_list_bytes = 64 << 10;
  if (!base::is_regular_file(list)) return std::nullopt;
  const Result<std::string> names = base::read_file(list, max_list_bytes);
  if (!names) return std::nullopt;
  std::vector<std::string> tables;
  for (const std::string_view name : base::split(*names, '\n'))
    tables.push_back(base::child_of(base::parent_of(list), name));
  return tables;
}

/// A list that cannot be read may name any table.
bool may_list(const std::string& list, const std::string& file) {
  const std::optional<std::vector<std::string>> tables = tables_in(list);
  return tables ? base::contains(*tables, file) : file.ends_with(".ref");
}

std::optional<std::string> ref_in_tables(const std::string& list, std::string_view name) {
  const std::optional<std::vector<std::string>> tables = tables_in(list);
  if (!tables) return std::nullopt;
  std::vector<git::PartReader> readers;
  std::ranges::transform(*tables, std::back_inserter(readers), reader_of);
  return git::look_up_ref(readers, name);
}

/// Whether the next index differs in a way that the files have not followed. `git add` and `git commit -a`
/// go the other way.
bool leaves_files_behind(const std::string& index, const std::string& tree) {
  constexpr std::size_t max_entries = 1 << 20;
  constexpr std::uint32_t intent_to_add = 1 << 29;
  constexpr std::uint32_t outside_sparse_checkout = 1 << 30;
  // A split index does not list everything.
  const auto is_shared_part = [](const std::string& name) { return name.starts_with("sharedindex."); };
  if (std::ranges::any_of(base::list_directory(base::parent_of(index)), is_shared_part)) return false;
  const auto before = git::first_entries(git::index_from(reader_of(index)), max_entries);
  const auto after = git::first_entries(git::index_from(reader_of(lock_of(index))), max_entries);
  if (before.size() == max_entries || after.size() == max_entries) return false;
  const auto namesakes = [](const std::vector<git::IndexEntry>& entries, const git::IndexEntry& entry) {
    return std::ranges::equal_range(entries, entry.name, {}, &git::IndexEntry::name);
  };
  // Git notes a file's time when it has read or written the file.
  const auto is_unwritten = [&](const git::IndexEntry& entry) {
    if (entry.modified != 0 || entry.inode != 0 || (entry.flags & intent_to_add) != 0) return false;
    const auto old = namesakes(before, entry);
    // A sparse index lists a directory or its files, and git goes from one form to the other.
    if (old.empty() && (entry.flags & outside_sparse_checkout) != 0) return false;
    return std::ranges::none_of(old, [&](const git::IndexEntry& each) {
      return each.object == entry.object && each.mode == entry.mode;
    });
  };
  const auto is_unremoved = [&](const git::IndexEntry& entry) {
    if (tree.empty() || !namesakes(after, entry).empty()) return false;
    const std::string file = base::child_of(tree, entry.name);
    const base::FileKind kind = base::kind_of(file);
    // To git, nothing lies behind a link.
    return (kind == base::FileKind::regular || kind == base::FileKind::link) &&
           base::resolved_or_same(base::parent_of(file)) == base::parent_of(file);
  };
  return std::ranges::any_of(after, is_unwritten) || std::ranges::any_of(before, is_unremoved);
}

}  // namespace

std::map<std::string, std::string> worktrees_by_head(const ConfinedPolicy& confined) {
  std::map<std::string, std::string> trees;
  const auto add = [&](const std::string& directory, const std::string& tree) {
    const std::string head = base::child_of(directory, "HEAD");
    if (!tree.empty() && confined.may_write(head).allowed && !confined.may_write(tree).allowed)
      trees.emplace(head, tree);
  };
  for (const git::KnownRepository& repository : confined.git_layout().repositories) {
    if (!repository.linked.empty()) add(repository.directory, main_tree_of(repository));
    for (const git::LinkedWorktree& each : repository.linked)
      add(each.record, git::work_tree_of(each.pointer));
  }
  return trees;
}

std::string grant_for_worktree_state(const ConfinedPolicy& confined, const std::string& path) {
  for (const std::string name : {"HEAD", "index", table_list}) {
    const std::string ending = "/" + (name == "HEAD" ? name : lock_of(name));
    if (!path.ends_with(ending) || !confined.may_write(path).allowed) continue;
    const std::string directory = path.substr(0, path.size() - ending.size());
    const std::map<std::string, std::string> trees = worktrees_by_head(confined);
    const auto found = trees.find(base::child_of(directory, "HEAD"));
    return found != trees.end() ? found->second : base::child_of(directory, name);
  }
  return "";
}

void GitReview::add_state_of_others(const git::KnownRepository& repository) {
  if (repository.linked.empty()) return;
  const Policy& policy = confined_.policy();
  const std::string own = git::innermost_work_tree(layout_, policy.workspace).second;
  std::vector<const char*> names{"HEAD", "index"};
  if (base::exists(base::child_of(repository.directory, table_list))) names.push_back(table_list);
  const auto add = [&](const std::string& directory, const std::string& tree, const std::string& anchor) {
    if (!tree.empty() && (tree == own || confined_.may_write(tree).allowed)) return;
    for (const char* name : names) {
      const std::string file = base::child_of(directory, name);
      if (confined_.may_write(file).allowed && !base::contains(policy.write, file))
        state_of_others_.emplace(file, StateOwner{tree, anchor, repository.directory});
    }
  };
  for (const auto& [record, pointer, is_locked] : repository.linked) {
    add(record, git::work_tree_of(pointer), pointer);
    if (pointer == base::child_of(own, ".git"))
      add(repository.directory, main_tree_of(repository), repository.directory);
  }
}

void GitReview::guard_state_of_others(protocol::Plan& plan) const {
  for (const auto& [file, owner] : state_of_others_) {
    plan.watch.ask_before_removing.push_back(file);
    plan.watch.kept_unasked.push_back(file);
    if (file.ends_with(table_list)) plan.watch.ask_before_removing.push_back(base::parent_of(file));
    if (base::name_of(file) != "HEAD") {
      // Git replaces these all day, so no mount could stay on them.
      plan.watch.ask_before_removing.push_back(lock_of(file));
    } else if (owner_of(file) != nullptr && base::is_regular_file(file)) {
      // Git renames a branch first, and would leave the worktree on the old name if a mount stood in the way.
      plan.files.protect_by_name.push_back(file);
    }
  }
}

const GitReview::StateOwner* GitReview::owner_of(const std::string& path) const {
  const auto state = state_of_others_.find(path);
  return state != state_of_others_.end() && !is_missing(state->second.anchor) ? &state->second : nullptr;
}

bool GitReview::is_branch_gone(const std::string& head, const std::string& repository) {
  constexpr std::size_t max_packed_bytes = std::size_t{256} << 20;
  const std::string_view branch = base::trimmed(std::string_view(head).substr(4));
  // A command can make a list of tables in any repository, so both forms must lack it.
  const std::string list = base::child_of(repository, table_list);
  if (!is_missing(list) && ref_in_tables(list, branch) != "") return false;
  const std::string loose = base::child_of(repository, branch);
  // A directory is what renaming `a` to `a/b` leaves.
  if (!is_missing(loose) && !base::is_directory(loose)) return false;
  const std::string packed = base::child_of(repository, "packed-refs");
  const Result<std::string> refs = base::read_file(packed, max_packed_bytes);
  return refs ? !refs->contains(base::concat(" ", branch, "\n")) : is_missing(packed);
}

std::optional<protocol::Answer> GitReview::review_state(const Question& question,
                                                        const IsGranted& is_granted) {
  const std::string& subject = question.refusal.path;
  if (const std::string list = base::child_of(base::parent_of(subject), base::name_of(table_list));
      owner_of(list) != nullptr && may_list(list, subject))
    return refuse(both_were_kept);
  const std::string& file = owner_of(question.destination) != nullptr ? question.destination : subject;
  const StateOwner* const owner = owner_of(file);
  if (owner == nullptr) return std::nullopt;
  const auto follows_rename = [&](const std::string& old_head, const std::string& new_head) {
    return old_head.starts_with(on_branch) && new_head.starts_with(on_branch) &&
           is_branch_gone(old_head, owner->repository);
  };
  if (base::name_of(file) == "HEAD" && question.operation != Operation::unlink) {
    if (!base::is_regular_file(file)) return std::nullopt;
    return question.operation == Operation::install && follows_rename(question.replaced, question.contents)
               ? Answer{.is_unguarded = true}
               : refuse(head_was_kept);
  }
  if (subject != lock_of(file)) return refuse(both_were_kept);
  if (is_granted(owner->tree)) return std::nullopt;
  if (base::name_of(file) == "index") {
    // That is how `git add -p` stages a part of a file.
    if (!is_running(question, "apply", "--cached") && leaves_files_behind(file, owner->tree))
      return refuse("the index of another worktree was kept, since its files would no longer match");
  } else {
    const std::optional<std::string> head = ref_in_tables(file, "HEAD");
    const std::optional<std::string> next = ref_in_tables(subject, "HEAD");
    if (!head || !next || (head != next && !follows_rename(*head, *next))) return refuse(head_was_kept);
  }
  return std::nullopt;
}

}  // namespace cordon::sandbox
