#include "launcher/journal/posix/step_writer.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::journal {
namespace {

/// A small file is saved whatever the limits say. A larger one must not take the last of the disk.
constexpr std::uint64_t small_bytes = 1 << 20;
constexpr std::uint64_t spare_disk_bytes = 64 << 20;

/// Past this a write would end the process with SIGXFSZ.
std::uint64_t largest_writable_file() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

Descriptor create_journal(int directory, const char* name) {
  return Descriptor(openat(directory, name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
}

std::int64_t* map_clock(int store) {
  constexpr std::int64_t zero = 0;
  const Descriptor file(openat(store, clock_name, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  // A page that has no block would fault on a full disk.
  if (bytes_on_disk(file.get()) == 0 && write(file.get(), &zero, sizeof zero) != sizeof zero) return nullptr;
  void* const page = mmap(nullptr, sizeof zero, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  return page != MAP_FAILED ? static_cast<std::int64_t*>(page) : nullptr;
}

}  // namespace

StepWriter::~StepWriter() {
  if (clock_ != &own_clock_) munmap(clock_, sizeof *clock_);
}

bool StepWriter::begin() {
  if (has_begun()) return true;
  if (setup_.store < 0) return note_gap("the undo store cannot be opened");
  Header& header = setup_.header;
  if (header.id.empty()) header.id = base::random_name();
  const std::string name = base::child_of(open_steps_name, header.id);
  for (const char* const each : {open_steps_name, name.c_str()}) {
    if (mkdirat(setup_.store, each, 0700) != 0 && errno != EEXIST) return fail_to("write to the undo store");
  }
  Descriptor directory(openat(setup_.store, name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory && flock(directory.get(), LOCK_EX) == 0)
    journal_ = create_journal(directory.get(), journal_name);
  if (!journal_) return fail_to("write to the undo store");
  directory_ = std::move(directory);
  if (std::int64_t* const shared = map_clock(setup_.store)) clock_ = shared;
  setup_.max_copy_bytes = std::min(setup_.max_copy_bytes, largest_writable_file());
  header.began = tick();
  append_record(unwritten_ = format_mark, header);
  return true;
}

std::int64_t StepWriter::tick() {
  const std::int64_t now = current_time();
  std::int64_t last = __atomic_load_n(clock_, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(clock_, &last, std::max(now, last + 1), true, __ATOMIC_SEQ_CST,
                                      __ATOMIC_RELAXED)) {
  }
  return std::max(now, last + 1);
}

void StepWriter::add_root(std::string root) {
  setup_.header.roots.push_back(std::move(root));
  if (has_begun()) append_record(unwritten_, setup_.header);
}

bool StepWriter::note_gap(const std::string& reason) {
  failure_ = reason;
  if (!setup_.header.gap.empty()) return false;
  setup_.header.gap = reason;
  if (has_begun()) append_record(unwritten_, setup_.header);
  return false;
}

bool StepWriter::fail_to(std::string_view action, std::string_view path) {
  return note_gap(base::system_failure(action, path).error().message);
}

Change StepWriter::add(Change::Kind kind, std::string path, FileState before) {
  ++live_changes_;
  ++numbers_;
  return {.number = numbers_,
          .kind = kind,
          .began = tick(),
          .path = std::move(path),
          .before = std::move(before),
          .kept = numbers_};
}

void StepWriter::write(Change& change) {
  append_record(unwritten_, change);
  ++records_;
}

void StepWriter::drop(Change& change) {
  const Change dropped = std::exchange(change, {.number = change.number, .ended = tick()});
  --live_changes_;
  write(change);
  if (!dropped.has_copy && !dropped.has_link && !dropped.has_result) return;
  flush();
  for (const Kept kind : {Kept::copy, Kept::link, Kept::result})
    unlinkat(directory_.get(), kept_name(kind, dropped.kept).c_str(), 0);
}

bool StepWriter::flush() {
  constexpr std::uint64_t spare_records = 4096;
  // After a record that was cut short, no later one could be read.
  if (!is_broken_ && !unwritten_.empty() && !base::write_all(journal_.get(), unwritten_))
    is_broken_ = !fail_to("write to the undo store");
  unwritten_.clear();
  if (!is_broken_ && records_ > 4 * live_changes_ + spare_records) compact();
  return !is_broken_;
}

// A watcher changes the same few files all day.
void StepWriter::compact() {
  constexpr const char* fresh_name = "compacted";
  records_ = live_changes_;
  Journal whole;
  Descriptor fresh = create_journal(directory_.get(), fresh_name);
  if (fresh && whole.decode(base::read_file(path_to(journal_.get()), SIZE_MAX - 1).value_or("")) &&
      base::write_all(fresh.get(), whole.encode()) &&
      renameat(directory_.get(), fresh_name, directory_.get(), journal_name) == 0)
    journal_ = std::move(fresh);
}

void StepWriter::end() {
  if (!has_begun()) return;
  setup_.header.ended = tick();
  append_record(unwritten_, setup_.header);
  flush();
  flock(directory_.get(), LOCK_UN);
}

void StepWriter::keep_link(Change& change, int directory, const std::string& name) {
  change.has_link =
      linkat(directory, name.c_str(), directory_.get(), kept_name(Kept::link, change.kept).c_str(), 0) == 0;
}

bool StepWriter::keep_copy(Change& change, const Descriptor& file) {
  const std::uint64_t bytes = file ? std::min(bytes_on_disk(file.get()), change.before.size) : 0;
  if (bytes > setup_.max_copy_bytes || change.before.size > largest_writable_file()) {
    change.failure = "is larger than the undo store's max_file_mib";
  } else if (bytes > small_bytes && copied_bytes_ + bytes > setup_.max_bytes) {
    change.failure = "does not fit into the undo store's max_size_mib";
  } else if (bytes > small_bytes && free_bytes(directory_.get()) < bytes + spare_disk_bytes) {
    change.failure = "does not fit on the disk of the undo store";
  } else {
    const std::string name = kept_name(Kept::copy, change.kept);
    const Descriptor copy = file ? create_private(directory_.get(), name) : Descriptor();
    change.has_copy = copy && copy_contents(file.get(), copy.get());
    copied_bytes_ += change.has_copy ? bytes : 0;
    if (change.has_copy) return true;
    change.failure = "could not be copied: " + base::describe_errno(errno);
    unlinkat(directory_.get(), name.c_str(), 0);
  }
  failure_ = base::concat(base::quote(change.path), " ", change.failure);
  return false;
}

bool StepWriter::keep_result(std::uint64_t kept, int file) const {
  const std::string name = kept_name(Kept::result, kept);
  if (const Descriptor copy = create_private(directory_.get(), name)) return copy_contents(file, copy.get());
  // The earlier one stays whole until this one is.
  const std::string fresh = name + "." + base::random_name();
  const Descriptor copy = create_private(directory_.get(), fresh);
  if (copy && copy_contents(file, copy.get()) &&
      renameat(directory_.get(), fresh.c_str(), directory_.get(), name.c_str()) == 0)
    return true;
  unlinkat(directory_.get(), fresh.c_str(), 0);
  return false;
}

}  // namespace cordon::journal
