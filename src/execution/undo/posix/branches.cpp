#include "execution/undo/posix/branches.hpp"

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::undo {
namespace {

std::string first_line_of(const std::string& file) {
  constexpr std::size_t longest = 4096;
  const std::string text = read_contents(file, longest);
  return text.substr(0, text.find('\n'));
}

/// The changes in one `.git` directory.
class Repository {
 public:
  Repository(std::string directory, const Chosen& first, Draft& draft, Findings& findings)
      : directory_(std::move(directory)), first_(first), draft_(draft), findings_(findings) {}

  void add(const Chosen& chosen) {
    if (chosen.change.path.ends_with(".lock")) return;
    oldest_.emplace(chosen.change.path, &chosen);
    newest_[chosen.change.path] = &chosen;
  }

  void check() {
    for (const auto& [path, chosen] : newest_) {
      if (is_ref(path)) check_packed(path, *chosen);
    }
    check_head(directory_);
    const std::string worktrees = base::child_of(directory_, "worktrees");
    for (const std::string& name : base::list_directory(worktrees))
      check_head(base::child_of(worktrees, name));
  }

 private:
  [[nodiscard]] bool is_ref(const std::string& path) const {
    return base::is_within(path, base::child_of(directory_, "refs"));
  }

  [[nodiscard]] bool goes_back(const std::string& path) {
    const Slot* const slot = newest_.contains(path) ? draft_.slot(path) : nullptr;
    return slot != nullptr && slot->is_altered();
  }

  [[nodiscard]] bool is_newer_and_stays(const std::string& path) {
    return !goes_back(path) && found_at(path).modified > first_.change.began;
  }

  /// Empty if the ref will not be among the packed ones.
  [[nodiscard]] std::string packed_value(const std::string& path) {
    if (!packed_) {
      const Node* const file = draft_.find(base::child_of(directory_, "packed-refs"));
      packed_ = "\n" + (file != nullptr ? read_contents(file->file(), SIZE_MAX - 1) : "");
    }
    const std::size_t end = packed_->find(base::concat(" ", path.substr(directory_.size() + 1), "\n"));
    if (end == std::string::npos) return "";
    const std::size_t start = packed_->rfind('\n', end) + 1;
    return packed_->substr(start, end - start);
  }

  /// A packed branch has no time of its own, so it goes by its log.
  [[nodiscard]] bool has_moved_on(const std::string& branch) {
    if (found_at(branch).exists() || packed_value(branch).empty()) return is_newer_and_stays(branch);
    const std::string log = base::concat(directory_, "/logs", branch.substr(directory_.size()));
    const bool has_log = found_at(log).exists();
    return is_newer_and_stays(has_log ? log : base::child_of(directory_, "packed-refs"));
  }

  // `git gc` removes a ref's file and keeps its value.
  void check_packed(const std::string& path, const Chosen& newest) {
    const bool is_gone = newest.change.after.is_file() && !found_at(path).exists();
    const std::string value = is_gone ? packed_value(path) : "";
    if (value.empty()) return;
    if (draft_.find(path) == nullptr) {
      findings_.add(path, {"has been packed by git since", newest.step->number});
      findings_.not_restored.emplace(path, "stays as it is, since git has packed it");
    } else if (value == first_line_of(newest.step->contents_after(newest.change))) {
      findings_.conflicts.erase(path);
    }
  }

  void check_head(const std::string& own_directory) {
    constexpr std::string_view mark = "ref: ";
    const std::string head = base::child_of(own_directory, "HEAD");
    const std::string line = first_line_of(head);
    const std::string branch =
        line.starts_with(mark) ? base::child_of(directory_, line.substr(mark.size())) : "";
    const std::uint64_t step = first_.step->number;
    if (goes_back(head) && draft_.find(head) != nullptr && base::is_tidy(branch) && has_moved_on(branch))
      findings_.add(branch, {"is checked out, and has moved on since", step});
    if (!is_newer_and_stays(head)) return;
    // The person has gone back to where undo would take them.
    if (const auto left = oldest_.find(head);
        left != oldest_.end() &&
        line == first_line_of(left->second->step->contents_before(left->second->change)))
      return;
    if (goes_back(branch)) {
      if (draft_.find(branch) == nullptr && packed_value(branch).empty())
        findings_.add(branch, {"has been checked out since", step});
    } else if (goes_back(base::child_of(own_directory, "index")) &&
               std::ranges::any_of(newest_, [&](const auto& each) {
                 return base::is_within(each.first, base::child_of(directory_, "refs/heads")) &&
                        goes_back(each.first);
               })) {
      findings_.add(head, {"has gone to another branch since", step});
    }
  }

  const std::string directory_;
  const Chosen& first_;
  Draft& draft_;
  Findings& findings_;
  std::map<std::string, const Chosen*> oldest_;
  std::map<std::string, const Chosen*> newest_;
  std::optional<std::string> packed_;
};

}  // namespace

void keep_branches_whole(const std::vector<Chosen>& changes, Draft& draft, Findings& findings) {
  constexpr std::string_view name = "/.git/";
  std::map<std::string, Repository> repositories;
  for (const Chosen& chosen : changes) {
    const std::size_t start = chosen.change.path.rfind(name);
    if (start == std::string::npos) continue;
    const std::string directory = chosen.change.path.substr(0, start + name.size() - 1);
    repositories.try_emplace(directory, directory, chosen, draft, findings).first->second.add(chosen);
  }
  for (auto& [directory, repository] : repositories) repository.check();
}

}  // namespace cordon::undo
