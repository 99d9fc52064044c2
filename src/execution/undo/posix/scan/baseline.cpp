#include "execution/undo/posix/scan/baseline.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/path.hpp"
#include "execution/undo/posix/stored_step.hpp"
#include "execution/undo/posix/system_calls.hpp"

namespace cordon::undo {
namespace {

constexpr const char* baselines_name = "scans";
constexpr std::uint64_t copies_block = 4096;

/// Nothing here is synced, so after a restart the list may name copies that never reached the disk.
std::string baseline_mark() {
  return "cordon scan 1 " + boot_identity();
}

bool copy_range(int from, off_t from_at, int to, off_t to_at, std::uint64_t size) {
  std::array<char, 32 << 10> piece;
  for (std::uint64_t done = copy_in_kernel(from, from_at, to, to_at, size); done < size;) {
    const auto offset = static_cast<off_t>(done);
    errno = EIO;
    const ssize_t count =
        pread(from, piece.data(), std::min<std::uint64_t>(size - done, piece.size()), from_at + offset);
    if (count <= 0 || pwrite(to, piece.data(), count, to_at + offset) != count) return false;
    done += count;
  }
  return true;
}

std::uint64_t copied_bytes(const Seen& seen) {
  std::uint64_t bytes = seen.copy != 0 ? seen.state.size : 0;
  for (const Seen& each : seen.names) bytes += copied_bytes(each);
  return bytes;
}

/// Adds the files that have no copy yet, for as long as there is room.
class Copier {
 public:
  Copier(int copies, std::uint64_t used, const HistorySettings& settings)
      : copies_(copies),
        end_(std::max<std::uint64_t>(lseek(copies, 0, SEEK_END), copies_block)),
        used_(used),
        settings_(settings) {
    rlimit largest_file{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &largest_file);
    last_end_ = std::min<std::uint64_t>(largest_file.rlim_cur, end_ + journal::free_bytes(copies) / 4);
  }

  /// False if there was nothing to add.
  bool copy(Seen& top, const std::string& root) {
    gather(top, root);
    // What a person has written is small, and git's objects are the likeliest to exist elsewhere.
    std::ranges::sort(wanted_, {}, [](const Wanted& each) {
      const std::uint64_t size = each.file->state.size;
      return std::tuple(each.is_gits, size > small_bytes ? size : 0, each.file);
    });
    const std::uint64_t start = end_;
    for (const Wanted& each : wanted_) add(*each.file, each.path);
    flush();
    return end_ != start;
  }

 private:
  static constexpr std::uint64_t small_bytes = 256 << 10;

  struct Wanted {
    Seen* file = nullptr;
    std::string path;
    bool is_gits = false;
  };

  void gather(Seen& seen, const std::string& path) {
    const auto lacks_copy = [&](const Seen& each) {
      return each.state.is_file() && each.copy == 0 && each.state.size <= settings_.max_file_bytes;
    };
    if (lacks_copy(seen)) wanted_.push_back({&seen, path, path.contains("/.git/objects/")});
    for (Seen& each : seen.names) {
      if (!each.names.empty() || lacks_copy(each)) gather(each, base::child_of(path, each.name));
    }
  }

  void add(Seen& file, const std::string& path) {
    const std::uint64_t size = file.state.size;
    // Large files leave room for the small ones that come later.
    const std::uint64_t most = settings_.max_bytes / 16 * (size > small_bytes ? 3 : 4);
    if (size == 0) file.copy = copies_block;
    if (size == 0 || used_ + size > most || end_ + size + copies_block > last_end_) return;
    Descriptor source = journal::open_new_file(root_.get(), path);
    if (!source) source = open_contents(path);
    if (!source) return;
    if (size > small_bytes) {
      flush();
      end_ = (end_ + copies_block - 1) / copies_block * copies_block;
      if (!copy_range(source.get(), 0, copies_, static_cast<off_t>(end_), size)) return;
    } else {
      const std::size_t start = batch_.size();
      batch_.resize(start + size);
      if (pread(source.get(), batch_.data() + start, size, 0) != static_cast<ssize_t>(size))
        return batch_.resize(start);
      batched_.push_back(&file);
    }
    file.copy = std::exchange(end_, end_ + size);
    used_ += size;
    if (batch_.size() > 4 * small_bytes) flush();
  }

  void flush() {
    if (!batch_.empty() && pwrite(copies_, batch_.data(), batch_.size(),
                                  static_cast<off_t>(end_ - batch_.size())) != std::ssize(batch_)) {
      for (Seen* const file : batched_) file->copy = 0;
    }
    batch_.clear();
    batched_.clear();
  }

  const int copies_;
  std::uint64_t end_;
  std::uint64_t last_end_ = 0;
  std::uint64_t used_;
  const HistorySettings& settings_;
  const Descriptor root_ = journal::open_root();
  std::vector<Wanted> wanted_;
  std::string batch_;
  std::vector<Seen*> batched_;
};

}  // namespace

Result<Baseline> Baseline::take(const std::string& store, const std::string& root, const WalkRules& rules,
                                const HistorySettings& settings) {
  constexpr std::chrono::minutes patience{2};
  const std::string folder = base::concat(store, "/", baselines_name, "/", base::stable_digest(root));
  const std::string list = base::child_of(folder, "list");
  const std::string copies = base::child_of(folder, "copies");
  Descriptor lock;
  // It may be pruned while we wait for it.
  for (int tries = 0; tries < 3 && (!lock || journal::look_at(lock.get()).value_or(FileState{}).links == 0);
       ++tries) {
    CORDON_TRY(base::make_directories(folder, 0700));
    lock = lock_folder(folder, patience);
    if (!lock && errno != ENOENT) return fail(codes::io_error, "another call's scan of it has stalled");
  }
  futimens(lock.get(), nullptr);

  const std::string mark = baseline_mark();
  Seen earlier = read_record<Seen>(list, mark).value_or(Seen{});
  const FileState stored = journal::look_at(AT_FDCWD, copies).value_or(FileState{});
  const std::uint64_t spare = std::min<std::uint64_t>(settings.max_bytes / 16, 64 << 20);
  // Starting afresh costs no more than the stale copies have.
  if (!earlier.state.exists() || !stored.exists() || stored.size > 2 * copied_bytes(earlier) + spare) {
    earlier = {};
    unlink(list.c_str());
    unlink(copies.c_str());
  }
  Baseline baseline;
  baseline.copies_ = Descriptor(open(copies.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!baseline.copies_) return base::system_failure("write to the undo store");

  std::optional<Walked> walked = walk_tree(root, earlier, rules);
  if (!walked) {
    return fail(codes::undo_unavailable,
                base::concat("it holds more than ", std::to_string(rules.max_names),
                             " names; raise max_scanned_names under [history], or pass --no-undo"));
  }
  baseline.top_ = std::move(walked->top);
  fill_in(baseline.top_, earlier);
  const bool has_grown =
      Copier(baseline.copies_.get(), copied_bytes(baseline.top_), settings).copy(baseline.top_, root);
  // Without the new list, the next call only copies more.
  if (walked->differs || has_grown) {
    std::string bytes = mark;
    base::put(bytes, baseline.top_);
    rlimit largest_file{};
    if (getrlimit(RLIMIT_FSIZE, &largest_file) != 0 || bytes.size() < largest_file.rlim_cur)
      std::ignore = replace_file(list, bytes);
  }
  if (has_grown) prune_baselines(store, settings.max_bytes / 2, settings.max_age);
  return baseline;
}

bool Baseline::write_copy(const Seen& file, int to) const {
  return copy_range(copies_.get(), static_cast<off_t>(file.copy), to, 0, file.state.size);
}

std::uint64_t prune_baselines(const std::string& store, std::uint64_t max_bytes, std::chrono::hours max_age) {
  const std::string all = base::child_of(store, baselines_name);
  std::multimap<std::chrono::nanoseconds, std::string> by_age;
  for (const std::string& name : base::list_directory(all)) {
    std::string folder = base::child_of(all, name);
    const std::int64_t used = journal::look_at(AT_FDCWD, folder).value_or(FileState{}).modified;
    by_age.emplace(journal::current_time() - used, std::move(folder));
  }
  std::uint64_t kept = 0;
  std::uint64_t freed = 0;
  for (const auto& [age, folder] : by_age) {
    std::uint64_t bytes = 0;
    for (const std::string& name : base::list_directory(folder))
      bytes += journal::look_at(AT_FDCWD, base::child_of(folder, name)).value_or(FileState{}).size;
    const bool may_go = kept + bytes > max_bytes || std::chrono::floor<std::chrono::hours>(age) >= max_age;
    const Descriptor lock = may_go ? lock_folder(folder, {}) : Descriptor();
    (lock && base::remove_tree(folder) ? freed : kept) += bytes;
  }
  return freed;
}

}  // namespace cordon::undo
