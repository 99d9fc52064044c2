#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.hpp"
#include "execution/undo/posix/history.hpp"
#include "execution/undo/posix/scratch_git.hpp"
#include "execution/undo/posix/selection.hpp"
#include "execution/undo/summary.hpp"
#include "execution/undo/undo.hpp"

namespace cordon::undo {
namespace {

/// Finds contents by their size and time: in the tree, or else in whichever step saved them.
class Versions {
 public:
  explicit Versions(History& history) : history_(history) {}

  std::string find(const std::string& path, const FileState& state) {
    const FileState live = found_at(path);
    if (live.is_file() && live.size == state.size && live.modified == state.modified) return path;
    for (; history_.at(steps_read_) != nullptr; ++steps_read_) {
      const StoredStep& step = *history_.at(steps_read_);
      for (const Change& change : step.changes(history_.top()).value_or(StepChanges{}).changes) {
        if (std::string kept = step.contents_before(change); !kept.empty())
          saved_.emplace(std::tuple(change.before.inode, change.before.size, change.before.modified),
                         std::move(kept));
      }
    }
    const auto saved = saved_.find({state.inode, state.size, state.modified});
    return saved != saved_.end() ? saved->second : "";
  }

 private:
  History& history_;
  std::size_t steps_read_ = 0;
  std::map<std::tuple<std::uint64_t, std::uint64_t, std::int64_t>, std::string> saved_;
};

/// One file, from the first change of it to the last.
struct Span {
  std::string old_path;
  const Chosen* first = nullptr;
  const Chosen* last = nullptr;
};

/// By their last paths. Those that have gone are not at their paths any more, so they get keys of their own.
std::map<std::string, Span> follow_files(const std::vector<Chosen>& changes) {
  std::map<std::string, Span> spans;
  std::deque<const Change*> moves;
  for (const Chosen& chosen : changes) {
    const Change& change = chosen.change;
    if (change.kind == Change::Kind::directory_time || is_in_git(change.path)) continue;
    std::string old_path = change.path;
    for (const Change* const move : moves) old_path = relocated(old_path, move->other, move->path);
    if (!change.before.is_directory() && !(change.after.is_directory() && !change.before.exists()))
      spans.try_emplace(change.path, old_path, &chosen).first->second.last = &chosen;
    if (!change.moves()) continue;
    if (change.before.is_directory()) moves.push_front(&change);
    std::map<std::string, Span> moved;
    for (auto each = spans.lower_bound(change.path);
         each != spans.end() && each->first.starts_with(change.path);) {
      const bool goes = base::is_within(each->first, change.path);
      if (goes) moved.emplace(relocated(each->first, change.path, change.other), each->second);
      each = goes ? spans.erase(each) : std::next(each);
    }
    for (auto& [path, span] : moved) {
      if (const auto replaced = spans.extract(path))
        spans.emplace(base::concat("gone ", std::to_string(spans.size()), path), replaced.mapped());
      spans.emplace(path, std::move(span));
    }
  }
  return spans;
}

/// A link is shown as a file that holds its target, so nothing here can lead elsewhere.
Result<> lay_out(const std::string& path, const FileState& state, const std::string& contents) {
  if (!state.is_link() && !state.is_file()) return {};
  CORDON_TRY(base::make_directories(base::parent_of(path), 0700));
  if (state.is_link()) return base::write_file(path, base::concat("link to ", state.target, "\n"));
  const Descriptor file(
      open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, (state.mode & S_IXUSR) | 0600));
  return base::check(file && journal::copy_contents(open_contents(contents).get(), file.get()) ? 0 : -1,
                     "write", path);
}

}  // namespace

Result<Difference> diff(const Policy& policy, const StepChoice& choice,
                        const std::function<void(std::string_view)>& take) {
  History history = CORDON_TRY(History::open(policy));
  std::vector<Chosen> changes;
  std::vector<std::string> writable{history.top()};
  for (const StoredStep* const step : CORDON_TRY(choose(history, {choice, true}))) {
    if (step->state == StoredStep::State::pruned) continue;
    StepChanges read = CORDON_TRY(step->changes(history.top()));
    base::append(writable, read.header.roots);
    for (Change& change : read.changes) changes.push_back({step, std::move(change)});
  }
  std::ranges::sort(changes, {}, [](const Chosen& each) { return each.change.began; });

  ScratchGit git(history.store(), base::outermost(std::move(writable)));
  const std::string directory = CORDON_TRY(git.directory());
  for (const char* const side : {"a", "b"})
    CORDON_TRY(base::make_directories(base::child_of(directory, side), 0700));
  Versions versions(history);
  Difference difference;
  for (const auto& [path, span] : follow_files(changes)) {
    const FileState& before = span.first->change.before;
    const FileState& after = span.last->change.after;
    std::string old_file = span.first->step->contents_before(span.first->change);
    std::string new_file = span.last->step->contents_after(span.last->change);
    if (new_file.empty() && after.is_file()) new_file = versions.find(path, after);
    if (old_file.empty() && before.is_file())
      old_file = before.size == after.size && !span.first->change.may_write && span.first == span.last &&
                         span.first->change.kind != Change::Kind::name
                     ? new_file
                     : versions.find(path, before);
    if ((before.is_file() && old_file.empty()) || (after.is_file() && new_file.empty())) {
      difference.left_out.push_back(after.exists() ? path : span.old_path);
      continue;
    }
    CORDON_TRY(lay_out(base::concat(directory, "/a/", shown_path(span.old_path, policy.workspace)), before,
                       old_file));
    CORDON_TRY(lay_out(base::concat(directory, "/b/", shown_path(path, policy.workspace)), after, new_file));
  }
  const ScratchGit::Answer answer =
      CORDON_TRY(git.run({{"-c", "core.quotePath=false", "diff", "--no-index", "--no-prefix", "--no-color",
                           "--no-ext-diff", "--no-textconv", "--find-renames", "--", "a", "b"}}));
  if (answer.status > 1) return fail(codes::io_error, "git could not compare the files");
  for (std::string text; base::read_some(answer.output.get(), text);) {
    const std::size_t whole_lines = text.rfind('\n') + 1;
    take(std::string_view(text).substr(0, whole_lines));
    text.erase(0, whole_lines);
  }
  return difference;
}

}  // namespace cordon::undo
