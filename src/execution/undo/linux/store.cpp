#include "execution/undo/linux/store.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <set>
#include <thread>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/journal/records.hpp"

namespace cordon::undo {
namespace {

using base::child_of;

constexpr std::size_t max_record_bytes = std::size_t{1} << 31;
constexpr std::int64_t one_hour = 3600 * journal::nanoseconds_per_second;
/// Pruning reads every header, so it waits until one part in this many of a limit has been added. It leaves
/// that much room.
constexpr std::uint64_t slack_parts = 16;
/// This file grows by `marks_to_prune` bytes for each such part.
constexpr const char* added_name = "added";
constexpr std::uint64_t marks_to_prune = 64;

template <class Record>
Result<Record> read_record(const std::string& path) {
  const std::string bytes = CORDON_TRY(base::read_file(path, max_record_bytes));
  std::string_view rest = bytes;
  Record record;
  if (rest.starts_with(journal::format_mark)) {
    rest.remove_prefix(journal::format_mark.size());
    if (journal::take(rest, record) && rest.empty()) return record;
  }
  return fail(codes::io_error, base::quote(path) + " is damaged, or was written by a newer cordon");
}

std::vector<std::uint64_t> numbers_in(const std::string& folder) {
  std::vector<std::uint64_t> numbers;
  for (const std::string& name : base::list_directory(folder)) {
    if (const auto number = base::parse_number<std::uint64_t>(name)) numbers.push_back(*number);
  }
  std::ranges::sort(numbers, std::greater());
  return numbers;
}

std::int64_t age_of(const std::string& path) {
  return journal::current_time() - journal::look_at(AT_FDCWD, path).value_or(FileState{}).modified;
}

/// A step vanishes at once, so nobody finds half of one. The newest leaves its number behind, or the next
/// step would get it again.
void remove_step(const HistorySettings& settings, const StoredStep& step) {
  const std::string folder = base::parent_of(step.directory);
  const Descriptor lock = lock_folder(folder, {});
  const std::string removed = child_of(settings.directory, "removed-" + base::random_name());
  if (!lock) return;
  if (const std::vector<std::uint64_t> numbers = numbers_in(folder);
      numbers.empty() || numbers[0] == step.number)
    std::ignore =
        base::make_directories(child_of(child_of(folder, std::to_string(step.number + 1)), "unused"), 0700);
  if (rename(step.directory.c_str(), removed.c_str()) == 0) std::ignore = base::remove_tree(removed);
}

/// What a killed process left, and what holds no step that this version can read.
void remove_leftovers(const std::string& folder, std::int64_t max_age, const std::vector<StoredStep>& steps) {
  if (!steps.empty() && numbers_in(folder).size() == steps.size()) return;
  for (const std::string& name : base::list_directory(folder)) {
    const std::string path = child_of(folder, name);
    const bool is_step = std::ranges::find(steps, path, &StoredStep::directory) != steps.end();
    const std::string journal = child_of(path, journal::journal_name);
    const bool is_recording = journal::look_at(AT_FDCWD, journal).value_or(FileState{}).size > 0;
    if (!is_step && !is_recording && age_of(path) > max_age) std::ignore = base::remove_tree(path);
  }
  if (age_of(folder) > max_age) unlinkat(AT_FDCWD, folder.c_str(), AT_REMOVEDIR);
}

void prune(const HistorySettings& settings, const StoredStep& added, std::uint64_t first_of_call) {
  const auto is_spared = [&](const StoredStep& step) {
    return step.directory == added.directory ||
           (step.number >= first_of_call && step.header.workspace == added.header.workspace);
  };
  const std::int64_t max_age = settings.max_age.count() * one_hour;
  std::vector<StoredStep> all;
  for (const std::string& name : base::list_directory(settings.directory)) {
    const std::string folder = child_of(settings.directory, name);
    if (name.starts_with("cordon-dry-")) continue;
    if (name.starts_with("removed-") || (name.starts_with("diff-") && age_of(folder) > one_hour))
      std::ignore = base::remove_tree(folder);
    std::vector<StoredStep> steps = steps_in(folder);
    remove_leftovers(folder, max_age, steps);
    while (steps.size() > settings.max_steps - settings.max_steps / slack_parts && !is_spared(steps.back())) {
      remove_step(settings, steps.back());
      steps.pop_back();
    }
    std::ranges::move(steps, std::back_inserter(all));
  }
  std::ranges::sort(all, std::greater(),
                    [](const StoredStep& step) { return std::pair(step.header.time, step.number); });
  std::uint64_t bytes = 0;
  for (const StoredStep& step : all) {
    bytes += step.header.bytes;
    if (!is_spared(step) && (bytes > settings.max_bytes - settings.max_bytes / slack_parts ||
                             journal::current_time() - step.header.time > max_age))
      remove_step(settings, step);
  }
}

}  // namespace

Result<StoredStep> StoredStep::read(const std::string& folder, std::uint64_t number) {
  std::string directory = child_of(folder, std::to_string(number));
  journal::Header header =
      CORDON_TRY(read_record<journal::Header>(child_of(directory, journal::header_name)));
  return StoredStep{number, std::move(directory), std::move(header)};
}

Result<std::vector<Entry>> StoredStep::entries() const {
  return read_record<std::vector<Entry>>(child_of(directory, journal::entries_name));
}

std::vector<std::string> StoredStep::overlap() const {
  const std::string list =
      base::read_file(child_of(directory, journal::overlap_name), SIZE_MAX - 1).value_or("");
  if (list.empty()) return {};
  const std::vector<std::string_view> listed = base::split(list, '\0');
  const std::set<std::string_view> paths(listed.begin(), listed.end());
  std::vector<std::string> changed;
  for (const Entry& entry : entries().value_or(std::vector<Entry>{})) {
    for (const std::string* const path : {&entry.was, &entry.is}) {
      if (entry.is_changed && paths.contains(*path)) changed.push_back(*path);
    }
  }
  return changed;
}

std::string StoredStep::contents_of(const Entry& entry) const {
  if (!entry.has_copy && !entry.has_link) return "";
  return child_of(directory,
                  entry.has_copy ? journal::copy_name(entry.object) : journal::link_name(entry.object));
}

Descriptor open_store(const HistorySettings& settings) {
  return Descriptor(open(settings.directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

std::string folder_in_store(const HistorySettings& settings, const std::string& workspace) {
  return child_of(settings.directory, journal::folder_of(workspace));
}

std::vector<StoredStep> steps_in(const std::string& folder) {
  std::vector<StoredStep> steps;
  for (const std::uint64_t number : numbers_in(folder)) {
    if (Result<StoredStep> step = StoredStep::read(folder, number)) steps.push_back(*std::move(step));
  }
  return steps;
}

Descriptor lock_folder(const std::string& folder, std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds pause{10};
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (; lock && flock(lock.get(), LOCK_EX | LOCK_NB) != 0; patience -= pause) {
    if (errno != EWOULDBLOCK || patience < pause) return {};
    std::this_thread::sleep_for(pause);
  }
  return lock;
}

void prune_after(const HistorySettings& settings, const StoredStep& added, std::uint64_t first_of_call) {
  const std::string path = child_of(settings.directory, added_name);
  constexpr std::uint64_t marks_in_limit = marks_to_prune * slack_parts;
  const std::uint64_t marks = 1 + std::max(added.header.bytes / (settings.max_bytes / marks_in_limit + 1),
                                           marks_in_limit / settings.max_steps);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  const FileState before = journal::look_at(file.get(), "").value_or(FileState{});
  if (before.size + marks < marks_to_prune && journal::current_time() - before.modified < one_hour &&
      base::write_all(file.get(), std::string(marks, '.')))
    return;
  unlinkat(AT_FDCWD, path.c_str(), 0);
  prune(settings, added, first_of_call);
}

}  // namespace cordon::undo
