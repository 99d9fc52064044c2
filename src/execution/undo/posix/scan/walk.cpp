#include "execution/undo/posix/scan/walk.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "base/path.hpp"
#include "execution/undo/posix/file_kinds.hpp"
#include "execution/undo/posix/stored_step.hpp"
#include "execution/undo/posix/system_calls.hpp"
#include "execution/undo/summary.hpp"
#include "policy/git/index.hpp"
#include "policy/git/repository.hpp"

namespace cordon::undo {
namespace {

bool git_tracks_files_in(const std::string& directory) {
  for (std::string top = base::parent_of(directory); !base::is_root(top); top = base::parent_of(top)) {
    const std::optional<policy::git::Repository> repository = policy::git::repository_of_work_tree(top);
    if (!repository) continue;
    const Descriptor file = open_contents(base::child_of(repository->directory, "index"));
    return policy::git::lists_files_in(index_in(file), directory.substr(top.size() + 1));
  }
  return false;
}

/// Directories are independent of one another, so a large tree gets several threads.
class Walker {
 public:
  Walker(const std::string& root, const WalkRules& rules) : rules_(rules), output_(root) {
    for (const std::string& path : rules.skipped)
      skipped_[base::parent_of(path)].emplace(base::name_of(path));
  }

  std::optional<Walked> run(const std::string& root, const Seen& earlier) {
    Seen top{.state = found_at(root)};
    compare(top, &earlier, root);
    if (top.state.is_directory()) waiting_.push_back({&top, &earlier, root});
    std::vector<std::future<void>> helpers;
    work(&helpers);
    for (std::future<void>& helper : helpers) helper.get();
    if (names_ > rules_.max_names) return std::nullopt;
    return Walked{std::move(top), differs_};
  }

 private:
  struct Folder {
    Seen* now = nullptr;
    const Seen* earlier = nullptr;
    std::string path;
  };

  void work(std::vector<std::future<void>>* helpers) {
    constexpr std::uint64_t names_worth_threads = 500;
    std::unique_lock lock(mutex_);
    for (;;) {
      has_news_.wait(lock, [&] { return !waiting_.empty() || busy_ == 0; });
      if (waiting_.empty()) return;
      const Folder folder = std::move(waiting_.back());
      waiting_.pop_back();
      ++busy_;
      lock.unlock();
      if (helpers != nullptr && names_ > names_worth_threads) start(*std::exchange(helpers, nullptr));
      std::vector<Folder> below = visit(folder);
      lock.lock();
      if (names_ <= rules_.max_names) std::ranges::move(below, std::back_inserter(waiting_));
      --busy_;
      if (!below.empty() || busy_ == 0) has_news_.notify_all();
    }
  }

  void start(std::vector<std::future<void>>& helpers) {
    constexpr unsigned max_threads = 8;
    const int taken = current_processor();
    for (unsigned count = 1; count < std::min(std::thread::hardware_concurrency(), max_threads); ++count) {
      // Where no thread can be had, the work is left for `get`, and is done by then.
      helpers.push_back(std::async(std::launch::async | std::launch::deferred, [this, taken] {
        leave_processor(taken);
        has_helper_ = true;
        has_helper_.notify_one();
        work(nullptr);
      }));
    }
    // A new thread can queue behind this one for as long as a walk takes, with another processor idle.
    if (!helpers.empty() && helpers[0].wait_for(std::chrono::seconds(0)) != std::future_status::deferred)
      has_helper_.wait(false);
  }

  std::vector<Folder> visit(const Folder& folder) try {
    Seen& now = *folder.now;
    if (has_same_objects(folder)) {
      names_ += folder.earlier->names.size();
      now.has_all_names = now.is_abridged = true;
      return {};
    }
    now.inside = is_left_unread(folder) ? Seen::Inside::tool_output
                 : list(folder)         ? Seen::Inside::listed
                                        : Seen::Inside::closed;
    if (now.inside != Seen::Inside::listed) now.names.clear();
    const std::vector<Seen>& earlier = folder.earlier != nullptr ? folder.earlier->names : nothing_;
    if (!now.is_abridged && earlier.size() != now.names.size()) differs_ = true;
    std::vector<Folder> below;
    auto next = earlier.begin();
    for (Seen& each : now.names) {
      while (next != earlier.end() && next->name < each.name) ++next;
      const Seen* const known = next != earlier.end() && next->name == each.name ? &*next : nullptr;
      compare(each, known, folder.path);
      if (each.state.is_directory()) below.push_back({&each, known, base::child_of(folder.path, each.name)});
    }
    return below;
  } catch (const std::bad_alloc&) {
    names_ += rules_.max_names + 1;
    return {};
  }

  /// Only the filesystems of real disks are trusted with this, and those keep a time of birth.
  [[nodiscard]] bool has_same_names(const Folder& folder) const {
    return folder.earlier != nullptr && folder.earlier->has_all_names && folder.now->state.born != 0 &&
           folder.now->is_unchanged_since(*folder.earlier) && !skipped_.contains(folder.path);
  }

  /// git never writes into an object, so the time of their folder speaks for them all.
  [[nodiscard]] bool has_same_objects(const Folder& folder) const {
    return folder.now->name.size() == 2 && has_same_names(folder) &&
           base::parent_of(folder.path).ends_with("/.git/objects") &&
           std::ranges::all_of(folder.earlier->names,
                               [](const Seen& each) { return each.state.is_file() && !each.is_recent; });
  }

  bool is_left_unread(const Folder& folder) {
    if (rules_.time == WalkRules::Time::after)
      return folder.earlier != nullptr && folder.earlier->inside == Seen::Inside::tool_output;
    const std::scoped_lock lock(turn_);
    return !is_in_git(folder.path) && output_.has(folder.path + "/") &&
           (folder.now->name == "__pycache__" || !git_tracks_files_in(folder.path));
  }

  bool list(const Folder& folder) {
    if (folder.path.size() + NAME_MAX + 1 >= PATH_MAX) return false;
    if (list(journal::open_directory(root_.get(), folder.path), folder)) return true;
    if (errno != EACCES) return false;
    // Its owner may have closed it, or one above it. Two who opened that at once would leave it open.
    const std::scoped_lock lock(turn_);
    const Descriptor handle = journal::open_handle_as_owner(root_.get(), folder.path);
    const std::optional<FileState> closed = handle ? journal::look_at(handle.get()) : std::nullopt;
    if (!closed || !closed->is_directory()) return false;
    const bool is_opened =
        (closed->mode & S_IXUSR) == 0 && journal::set_mode(handle.get(), closed->mode | S_IXUSR);
    const bool is_listed = list(handle, folder);
    if (is_opened) journal::set_mode(handle.get(), closed->mode);
    return is_listed;
  }

  bool list(const Descriptor& handle, const Folder& folder) {
    if (handle && has_same_names(folder) && list_news(handle.get(), folder)) return true;
    std::optional<std::vector<std::string>> names = handle ? journal::names_in(handle.get()) : std::nullopt;
    if (!names) return false;
    std::ranges::sort(*names);
    names_ += names->size();
    if (names_ > rules_.max_names) return false;
    const auto skipped = skipped_.find(folder.path);
    if (skipped != skipped_.end())
      std::erase_if(*names, [&](const std::string& name) { return skipped->second.contains(name); });
    std::vector<Seen>& found = folder.now->names;
    found.clear();
    found.reserve(names->size());
    for (std::string& name : *names) {
      std::optional<FileState> state = journal::look_at(handle.get(), name);
      if (!state) return false;
      if (state->exists()) found.push_back({std::move(name), *std::move(state)});
    }
    folder.now->has_all_names = skipped == skipped_.end();
    return true;
  }

  /// Nearly every file is as it was, and a second record of each would cost as much as the look.
  bool list_news(int directory, const Folder& folder) {
    std::vector<Seen> news;
    for (const Seen& each : folder.earlier->names) {
      std::optional<FileState> state = journal::look_at(directory, each.name);
      if (!state || !state->exists()) return false;
      if (state->is_directory() || !each.is_still(*state) || state->accessed != each.state.accessed)
        news.push_back({each.name, *std::move(state)});
    }
    names_ += folder.earlier->names.size();
    folder.now->names = std::move(news);
    folder.now->has_all_names = folder.now->is_abridged = true;
    return true;
  }

  void compare(Seen& now, const Seen* earlier, const std::string& directory) {
    if (earlier != nullptr && now.is_unchanged_since(*earlier)) {
      now.copy = earlier->copy;
      now.state.knows_attributes = earlier->state.knows_attributes;
      now.state.attributes = earlier->state.attributes;
      return;
    }
    differs_ = true;
    // A file's times come from a coarse clock, and on some filesystems from one that counts two seconds.
    const bool counts_seconds = now.state.changed % journal::nanoseconds_per_second == 0;
    now.is_recent = now.state.changed + (counts_seconds ? 2'020'000'000 : 20'000'000) > began_;
    const std::string path = now.name.empty() ? directory : base::child_of(directory, now.name);
    now.state.knows_attributes = !may_have_attributes(path);
    if (now.state.knows_attributes) return;
    const std::scoped_lock lock(turn_);
    if (const Descriptor handle = journal::open_handle_as_owner(root_.get(), path))
      journal::read_attributes(handle.get(), now.state);
  }

  const WalkRules& rules_;
  const Descriptor root_ = journal::open_root();
  const std::int64_t began_ = journal::current_time();
  const std::vector<Seen> nothing_;
  /// Names, by their directories.
  std::map<std::string, std::set<std::string>> skipped_;
  std::atomic<std::uint64_t> names_ = 0;
  std::atomic<bool> differs_ = false;
  std::atomic<bool> has_helper_ = false;

  std::mutex turn_;
  ToolOutput output_;

  std::mutex mutex_;
  std::condition_variable has_news_;
  std::vector<Folder> waiting_;
  unsigned busy_ = 0;
};

}  // namespace

std::optional<Walked> walk_tree(const std::string& root, const Seen& earlier, const WalkRules& rules) {
  return Walker(root, rules).run(root, earlier);
}

void fill_in(Seen& now, Seen& earlier) {
  for (Seen& each : now.names) {
    const auto known = std::ranges::lower_bound(earlier.names, each.name, {}, &Seen::name);
    if (known == earlier.names.end() || known->name != each.name) continue;
    fill_in(each, *known);
    if (now.is_abridged) *known = std::move(each);
  }
  if (std::exchange(now.is_abridged, false)) now.names = std::move(earlier.names);
}

}  // namespace cordon::undo
