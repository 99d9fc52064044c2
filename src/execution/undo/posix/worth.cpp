#include "execution/undo/posix/worth.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <set>

#include "base/path.hpp"
#include "execution/undo/posix/file_kinds.hpp"
#include "execution/undo/posix/scratch_git.hpp"
#include "execution/undo/summary.hpp"
#include "policy/git/repository.hpp"

namespace cordon::undo {
namespace {

namespace git = policy::git;

constexpr std::uint64_t block_bytes = 4096;
/// So many files are looked into for a note.
constexpr std::size_t max_suspects = 200;

std::uint64_t in_blocks(std::uint64_t size) {
  return (size + block_bytes - 1) / block_bytes * block_bytes;
}

/// What git tracks. A few names are looked up in the index, and for many it is read whole.
class Tracked {
 public:
  Tracked(const std::string& index_file, std::string top, std::size_t lookups)
      : file_(open_contents(index_file)), top_(std::move(top)) {
    constexpr std::size_t few_lookups = 32;
    if (!file_) return;
    index_ = index_in(file_);
    if (lookups > few_lookups) all_ = git::first_entries(index_, SIZE_MAX);
  }

  [[nodiscard]] std::optional<git::IndexEntry> find(const std::string& path) const {
    if (!file_ || path == top_ || !base::is_within(path, top_)) return std::nullopt;
    const std::string name = path.substr(top_.size() + 1);
    if (!all_) {
      git::IndexEntry entry = git::entry_from(index_, name);
      return entry.name == name ? std::optional(std::move(entry)) : std::nullopt;
    }
    const auto found = std::ranges::lower_bound(*all_, name, {}, &git::IndexEntry::name);
    return found != all_->end() && found->name == name ? std::optional(*found) : std::nullopt;
  }

  [[nodiscard]] std::size_t hash_size() const { return index_.hash_size; }

 private:
  Descriptor file_;
  std::string top_;
  git::Index index_;
  std::optional<std::vector<git::IndexEntry>> all_;
};

bool is_staged(const std::optional<git::IndexEntry>& entry, const FileState& state) {
  return entry && entry->size == static_cast<std::uint32_t>(state.size) && entry->modified == state.modified;
}

/// A file that the step has taken away or written over, and that git's index does not vouch for.
struct Suspect {
  std::string path;
  const Change* first = nullptr;
  bool is_tracked = false;
  FileState now;

  /// Lower is worse.
  [[nodiscard]] auto rank() const {
    const std::string_view name = base::name_of(path);
    const bool is_secret = name.starts_with(".env") || name.ends_with(".env") || name.ends_with(".pem") ||
                           name.ends_with(".key");
    return std::tuple(!is_secret, is_tracked, now.exists(), UINT64_MAX - first->before.size,
                      std::string_view(path));
  }
};

class Scales {
 public:
  Scales(StoredStep& step, const StepChanges& read) : step_(step), read_(read) {}

  std::vector<std::uint64_t> weigh() {
    Summary& summary = step_.summary;
    const auto keeps_file = [](const Change& change) { return change.has_copy || change.has_link; };
    const std::size_t kept = std::ranges::count_if(read_.changes, keeps_file);
    if (kept > 0) repository_ = git::repository_of_work_tree(top_);
    const Tracked tracked(index_before(), top_, kept);
    std::vector<std::uint64_t> remakeable;
    std::map<std::string, std::string> first_names;
    std::set<std::string_view> seen;
    for (const Change& change : read_.changes) {
      if (change.kind == Change::Kind::move && kept > 0) first_names.emplace(change.other, change.path);
      const bool is_first = kept > 0 && !change.moves() && (keeps_file(change) || !change.before.exists()) &&
                            seen.insert(change.path).second;
      note_git_change(change);
      if (!keeps_file(change) && change.has_result)
        summary.bytes_of(Worth::small) += in_blocks(change.after.size);
      if (!keeps_file(change)) continue;
      const auto moved = first_names.find(change.path);
      const std::string& path = moved != first_names.end() ? moved->second : change.path;
      const std::optional<git::IndexEntry> entry = tracked.find(path);
      const bool is_remakeable =
          is_git_index(path) || (entry ? is_staged(entry, change.before) : output_.has(path));
      count(change, is_remakeable);
      if (is_remakeable) remakeable.push_back(change.kept);
      if (!is_remakeable && is_first && change.before.size > 0 && !is_a_tools_own(path))
        suspects_.push_back({path, &change, entry.has_value()});
    }
    summary.bytes_of(Worth::small) +=
        3 * block_bytes +
        in_blocks(journal::look_at(AT_FDCWD, base::child_of(step_.directory, journal::journal_name))
                      .value_or(FileState{})
                      .size);
    if (summary.loss.empty() && summary.origin.action == Action::call && !summary.origin.is_edit)
      summary.loss = worst_loss(tracked.hash_size());
    return remakeable;
  }

 private:
  static bool is_a_tools_own(const std::string& path) {
    return is_in_git(path) || path.contains("/.jj/") || path.contains("/.hg/") || database_of(path) != path ||
           path.ends_with(".log");
  }

  /// The step may have replaced the index too.
  [[nodiscard]] std::string index_before() const {
    if (!repository_ || repository_->directory.empty()) return "";
    const std::string index = base::child_of(repository_->directory, "index");
    const auto old = std::ranges::find(read_.changes, index, &Change::path);
    return old != read_.changes.end() ? step_.contents_before(*old) : index;
  }

  void note_git_change(const Change& change) {
    if (change.kind != Change::Kind::name) return;
    if (const std::string_view objects = git_objects_above(change.path); !objects.empty()) {
      (change.before.exists() ? removes_objects_ : adds_objects_) = true;
      objects_ = objects;
    }
    if (removes_objects_ && change.before.is_directory() && change.path.ends_with("/.git/objects") &&
        !output_.has(change.path) && step_.summary.origin.action == Action::call)
      step_.summary.loss = base::parent_of(change.path);
  }

  void count(const Change& change, bool is_remakeable) {
    Summary& summary = step_.summary;
    const auto add = [&](journal::Kept kind, std::uint64_t size) {
      if (size > small_file_bytes)
        size = journal::bytes_on_disk(open_contents(step_.kept(kind, change)).get());
      summary.bytes_of(is_remakeable             ? Worth::remakeable
                       : size > small_file_bytes ? Worth::large
                                                 : Worth::small) += in_blocks(size);
    };
    if (change.has_copy) add(journal::Kept::copy, change.before.size);
    if (change.has_link) add(journal::Kept::link, change.before.size);
    if (change.has_result) add(journal::Kept::result, change.after.size);
    summary.has_only_copy |= !is_remakeable;
  }

  /// An edit keeps most of a file, and is no loss.
  [[nodiscard]] bool is_wiped(const Suspect& suspect, const Tracked& tracked) const {
    constexpr std::size_t few_lines = 3;
    if (!suspect.now.is_file()) return true;
    const std::string kept = step_.contents_before(*suspect.first);
    if (is_database(suspect.path, suspect.now.size)) return false;
    if (2 * suspect.now.size < suspect.first->before.size) return true;
    if (!adds_objects_ && is_staged(tracked.find(suspect.path), suspect.now)) return true;
    const std::string before = read_contents(kept, small_file_bytes);
    const std::string after = read_contents(suspect.path, small_file_bytes);
    const std::vector<std::string_view> old_lines = base::split(before, '\n');
    const std::vector<std::string_view> lines = base::split(after, '\n');
    const std::set<std::string_view> new_lines(lines.begin(), lines.end());
    return !before.contains('\0') && old_lines.size() > few_lines &&
           std::ranges::none_of(old_lines, [&](std::string_view line) { return new_lines.contains(line); });
  }

  /// Such as what `git stash` has just put away.
  void drop_what_git_has(std::size_t hash_size) {
    if (objects_.empty() && repository_) objects_ = base::child_of(repository_->common, "objects");
    if (suspects_.empty() || objects_.empty()) return;
    // It gets no part of the repository, whose files could make it wait for ever.
    ScratchGit program(base::parent_of(base::parent_of(step_.directory)), read_.header.roots);
    ScratchGit::Request request{.arguments = {"hash-object", "--no-filters", "--"}, .hash_size = hash_size};
    std::vector<std::size_t> asked;
    for (std::size_t at = 0; at < suspects_.size(); ++at) {
      if (suspects_[at].first->before.size > journal::max_digested_bytes) continue;
      request.arguments.push_back(step_.contents_before(*suspects_[at].first));
      asked.push_back(at);
    }
    const std::string answers = asked.empty() ? "" : program.output_of(request).value_or("");
    const std::vector<std::string_view> names = base::split(answers, '\n');
    for (std::size_t at = names.size() == asked.size() ? names.size() : 0; at-- > 0;) {
      if (base::is_regular_file(
              base::concat(objects_, "/", names[at].substr(0, 2), "/", names[at].substr(2))))
        suspects_.erase(suspects_.begin() + static_cast<std::ptrdiff_t>(asked[at]));
    }
  }

  std::string worst_loss(std::size_t hash_size) {
    if (suspects_.empty()) return "";
    const auto sort = [&] { std::ranges::sort(suspects_, {}, &Suspect::rank); };
    for (Suspect& suspect : suspects_) suspect.now = suspect.first->after;
    sort();
    suspects_.resize(std::min(suspects_.size(), max_suspects));
    for (Suspect& suspect : suspects_) suspect.now = found_at(suspect.path);
    const Tracked tracked(repository_ ? base::child_of(repository_->directory, "index") : "", top_, 0);
    std::erase_if(suspects_, [&](const Suspect& suspect) { return !is_wiped(suspect, tracked); });
    drop_what_git_has(hash_size);
    sort();
    return suspects_.empty() ? "" : suspects_.front().path;
  }

  StoredStep& step_;
  const StepChanges& read_;
  const std::string top_ = step_.summary.origin.project.top;
  std::optional<git::Repository> repository_;
  /// Where git has put objects, or would.
  std::string objects_;
  ToolOutput output_{top_};
  bool adds_objects_ = false;
  bool removes_objects_ = false;
  std::vector<Suspect> suspects_;
};

}  // namespace

std::vector<std::uint64_t> weigh(StoredStep& step, const StepChanges& read) {
  return Scales(step, read).weigh();
}

}  // namespace cordon::undo
