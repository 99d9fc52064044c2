#include "execution/undo/posix/retention.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <list>
#include <set>

#include "base/path.hpp"
#include "execution/undo/posix/filing.hpp"
#include "execution/undo/posix/history.hpp"
#include "execution/undo/posix/numbering.hpp"
#include "execution/undo/posix/scan/baseline.hpp"
#include "execution/undo/posix/worth.hpp"
#include "execution/undo/summary.hpp"
#include "execution/undo/undo.hpp"

namespace cordon::undo {
namespace {

using base::child_of;
using State = StoredStep::State;

constexpr std::int64_t one_hour = 3600 * journal::nanoseconds_per_second;
/// Pruning reads every summary, so it waits until one part in this many of a limit has been added. It leaves
/// that much room.
constexpr std::uint64_t slack_parts = 16;
/// This file grows by `marks_to_prune` bytes for each such part.
constexpr const char* added_name = "added";
constexpr std::uint64_t marks_to_prune = 64;
constexpr std::chrono::seconds patience_when_asked{5};

std::int64_t age_of(const std::string& path) {
  return journal::current_time() - journal::look_at(AT_FDCWD, path).value_or(FileState{}).modified;
}

/// How much is missing to the floor of free space: a twentieth of the disk, and at most 1 GiB.
std::uint64_t lack_of_room(const std::string& store) {
  struct statvfs disk{};
  if (statvfs(store.c_str(), &disk) != 0) return 0;
  const std::uint64_t floor = std::min<std::uint64_t>(disk.f_blocks * disk.f_frsize / 20, 1 << 30);
  return floor - std::min<std::uint64_t>(floor, disk.f_bavail * disk.f_frsize);
}

bool holds_loss(const StoredStep& step) {
  return !step.summary.loss.empty() || step.summary.origin.was_forced;
}

class Pruner {
 public:
  explicit Pruner(const HistorySettings& settings) : settings_(settings), store_(store_of(settings)) {
    for (const std::string& name : base::list_directory(store_)) {
      const std::string path = child_of(store_, name);
      if (is_project_folder(name)) read_project(path);
      if (name.starts_with(scratch_prefix) && age_of(path) > one_hour) std::ignore = base::remove_tree(path);
    }
    // What a killed process left before it had written anything.
    for (const std::string& name : base::list_directory(child_of(store_, journal::open_steps_name))) {
      const std::string path = child_of(child_of(store_, journal::open_steps_name), name);
      if (age_of(path) > max_age_ && lock_folder(path, {})) std::ignore = base::remove_tree(path);
    }
    steps_.sort([](const StoredStep& one, const StoredStep& other) {
      return one.summary.ended < other.summary.ended;
    });
  }

  void spare(const std::string& folder, const std::vector<std::uint64_t>& numbers) {
    own_folder_ = folder;
    for (const std::uint64_t number : numbers) spared_.insert(child_of(folder, std::to_string(number)));
  }

  void spare_newest() {
    if (!steps_.empty()) spare(base::parent_of(steps_.back().directory), {steps_.back().number});
  }

  std::vector<std::string> keep_to_limits() {
    drop_expired();
    keep_to_count();
    keep_to_size();
    keep_floor();
    prune_baselines(store_, lack_of_room(store_) > 0 ? 0 : UINT64_MAX, settings_.max_age);
    return notes();
  }

  void drop_expired() {
    for (StoredStep& step : steps_) {
      if (journal::current_time() - step.summary.ended > max_age_) remove(step, "");
    }
  }

  void keep_to_count() {
    std::map<std::string, std::vector<StoredStep*>> projects;
    for (StoredStep& step : steps_) {
      if (step.state != State::pruned) projects[base::parent_of(step.directory)].push_back(&step);
    }
    const std::uint64_t most = settings_.max_steps - settings_.max_steps / slack_parts;
    for (auto& [folder, steps] : projects) {
      std::uint64_t excess = steps.size() - std::min<std::uint64_t>(steps.size(), most);
      // The newest few are the likeliest to be wanted, whatever they hold.
      steps.resize(steps.size() - std::min<std::uint64_t>(steps.size(), most / 2));
      for (const bool takes_losses : {false, true}) {
        for (StoredStep*& step : steps) {
          if (excess == 0 || step == nullptr || (holds_loss(*step) && !takes_losses)) continue;
          // One that can go at a later pruning must not push out an only copy now.
          if (remove(*step, holds_loss(*step) ? "max_steps" : "") == Removal::is_needed) continue;
          step = nullptr;
          --excess;
        }
      }
    }
  }

  void keep_to_size() {
    const std::uint64_t most = settings_.max_bytes - settings_.max_bytes / slack_parts;
    std::uint64_t total = 0;
    for (StoredStep& step : steps_) {
      const std::uint64_t bytes = step.summary.all_bytes();
      const std::uint64_t remakeable = step.summary.bytes_of(Worth::remakeable);
      // What must stay for now pushes out nothing of worth if it can be made again, or can never fit.
      total += !spared_.contains(step.directory) ? bytes : bytes - remakeable <= most ? bytes : remakeable;
      if (spared_.contains(step.directory)) excused_ += remakeable;
    }
    const auto excess = [&](std::uint64_t excused) {
      return total - std::min(total, most + excused + freed_);
    };
    // What the next pruning will take must not push out something dearer now.
    const auto excuse_if_busy = [&](const StoredStep& step, std::uint64_t& bytes) {
      if (!spared_.contains(step.directory) && busy_folders_.contains(base::parent_of(step.directory)))
        excused_ += std::exchange(bytes, 0);
    };
    const auto shed = [&](StoredStep& step, Worth worth, std::string_view limit) {
      trim(step, worth, limit);
      excuse_if_busy(step, step.summary.bytes_of(worth));
    };
    freed_ = 0;
    for (StoredStep& step : steps_) {
      if (excess(0) > 0) shed(step, Worth::remakeable, "");
    }
    for (const bool takes_only_oversized : {true, false}) {
      for (StoredStep& step : steps_) {
        if (excess(excused_) > 0 && (!takes_only_oversized || step.summary.all_bytes() > most))
          shed(step, Worth::large, "max_size_mib");
      }
    }
    for (const bool takes_losses : {false, true}) {
      for (StoredStep& step : steps_) {
        const bool may_go = !step.summary.has_only_copy || base::parent_of(step.directory) == own_folder_;
        if (excess(excused_) == 0 || !may_go || (holds_loss(step) && !takes_losses)) continue;
        remove(step, step.summary.has_only_copy ? "max_size_mib" : "");
        for (std::uint64_t& bytes : step.summary.bytes) excuse_if_busy(step, bytes);
      }
    }
  }

  void keep_floor() {
    const std::set<std::string> spared = std::exchange(spared_, {});
    for (StoredStep& step : steps_) {
      if (step.summary.bytes_of(Worth::remakeable) > small_file_bytes && lack_of_room(store_) > 0)
        trim(step, Worth::remakeable, "");
    }
    spared_ = spared;
    // Those may hold something cheaper, which the next pruning can take.
    if (!busy_folders_.empty()) return;
    for (StoredStep& step : steps_) {
      if (step.summary.bytes_of(Worth::large) > 0 && lack_of_room(store_) > 0)
        trim(step, Worth::large, "the floor of free disk");
    }
  }

  void free_up(const std::string& emptied_folder) {
    patience_ = patience_when_asked;
    drop_expired();
    std::vector<StoredStep*> emptied;
    for (StoredStep& step : steps_) {
      if (base::parent_of(step.directory) == emptied_folder) emptied.push_back(&step);
    }
    // A restore can go only after its subjects.
    std::ranges::sort(emptied, {}, &StoredStep::number);
    for (StoredStep* const step : emptied) remove(*step, "");
    for (StoredStep& step : steps_) trim(step, Worth::remakeable, "");
    freed_ += prune_baselines(store_, 0, {});
  }

  [[nodiscard]] std::vector<std::string> notes() const {
    if (lost_ == 0) return {};
    return {base::concat(
        first_lost_,
        lost_ > 1 ? base::concat(", and what ", std::to_string(lost_ - 1), " more steps had saved") : "")};
  }

  [[nodiscard]] PruneResult result() const {
    std::map<std::string, PruneResult::Kept> projects;
    for (const StoredStep& step : steps_) {
      if (step.state == State::pruned) continue;
      PruneResult::Kept& kept = projects[base::parent_of(step.directory)];
      kept = {step.summary.origin.project.top, kept.steps + 1, kept.bytes + step.summary.all_bytes()};
    }
    PruneResult result{freed_};
    for (const auto& [folder, kept] : projects) result.kept.push_back(kept);
    std::ranges::sort(result.kept, std::greater(), &PruneResult::Kept::bytes);
    return result;
  }

 private:
  enum class Removal { done, must_wait, is_needed };

  void read_project(const std::string& folder) {
    const std::vector<std::uint64_t> numbers = numbers_in(folder);
    std::uint64_t pruned = 0;
    std::uint64_t left = numbers.size();
    for (const std::uint64_t number : numbers) {
      const std::string path = child_of(folder, std::to_string(number));
      const bool is_pruned = base::is_regular_file(path);
      if (Result<StoredStep> step = is_pruned ? unreadable(path) : StoredStep::read(folder, number)) {
        steps_.push_back(*std::move(step));
      } else if ((age_of(path) > max_age_ || (is_pruned && ++pruned > settings_.max_steps)) &&
                 (number != numbers.front() || numbers.size() == 1)) {
        left -= (is_pruned ? unlink(path.c_str()) == 0 : base::remove_tree(path).has_value()) ? 1 : 0;
      }
    }
    if (left > 0 || age_of(folder) <= one_hour) return;
    unlink(child_of(folder, newest_name).c_str());
    rmdir(folder.c_str());
  }

  /// Without the restore, a step that it has taken back would look as if it had not been.
  [[nodiscard]] bool is_needed_by_subject(const StoredStep& step) const {
    return std::ranges::any_of(step.summary.origin.subjects, [&](const Subject& subject) {
      return base::is_directory(child_of(base::parent_of(step.directory), std::to_string(subject.step)));
    });
  }

  /// Invalid if the step must stay as it is.
  [[nodiscard]] Descriptor take_turn(const StoredStep& step) {
    if (step.state != State::ended || spared_.contains(step.directory)) return {};
    const std::string folder = base::parent_of(step.directory);
    Descriptor lock = busy_folders_.contains(folder) ? Descriptor() : lock_folder(folder, patience_);
    if (!lock) busy_folders_.insert(folder);
    return base::is_directory(step.directory) ? std::move(lock) : Descriptor();
  }

  void tell_of(const StoredStep& step, std::string_view what, std::string_view limit) {
    if (limit.empty() || lost_++ > 0) return;
    first_lost_ = base::concat(
        "to keep to ", limit, ", undo has dropped ", what, " that step ", std::to_string(step.number), " in ",
        base::quote(step.summary.origin.project.top), " had saved (", step.summary.label, ")");
  }

  Removal remove(StoredStep& step, std::string_view limit) {
    const Descriptor turn = take_turn(step);
    if (!turn) return Removal::must_wait;
    if (is_needed_by_subject(step)) return Removal::is_needed;
    const Summary& summary = step.summary;
    tell_of(step,
            summary.loss.empty()
                ? "the older versions"
                : "the only copy of " + base::quote(shown_path(summary.loss, summary.origin.project.top)),
            limit);
    freed_ += summary.all_bytes();
    remove_step(step);
    return Removal::done;
  }

  void trim(StoredStep& step, Worth worth, std::string_view limit) {
    std::uint64_t& bytes = step.summary.bytes_of(worth);
    const Descriptor turn = bytes > 0 ? take_turn(step) : Descriptor();
    if (!turn) return;
    std::vector<std::uint64_t> remakeable =
        read_record<std::vector<std::uint64_t>>(child_of(step.directory, remakeable_name))
            .value_or(std::vector<std::uint64_t>{});
    std::ranges::sort(remakeable);
    bool loses_contents = false;
    for (const std::string& name : base::list_directory(step.directory)) {
      const std::optional<std::uint64_t> number = base::parse_number<std::uint64_t>(name.substr(1));
      const std::string path = child_of(step.directory, name);
      const bool has_worth =
          worth == Worth::remakeable
              ? number && std::ranges::binary_search(remakeable, *number)
              : number && journal::bytes_on_disk(open_contents(path).get()) > small_file_bytes;
      if (has_worth && unlink(path.c_str()) == 0)
        loses_contents |= name[0] != static_cast<char>(journal::Kept::result);
    }
    if (loses_contents) {
      tell_of(step, "the only copies of the large files", limit);
      step.summary.gap = worth == Worth::large      ? "its large files have been pruned"
                         : step.summary.gap.empty() ? "what git or a build can make again has been pruned"
                                                    : step.summary.gap;
    }
    freed_ += std::exchange(bytes, 0);
    std::ignore = write_record(child_of(step.directory, summary_name), step.summary);
  }

  const HistorySettings& settings_;
  const std::string store_;
  const std::int64_t max_age_ =
      std::min<std::int64_t>(settings_.max_age.count(), INT64_MAX / one_hour) * one_hour;
  /// Oldest first.
  std::list<StoredStep> steps_;
  std::string own_folder_;
  std::set<std::string> spared_;
  /// Those in which a restore or another pruning is at work.
  std::set<std::string> busy_folders_;
  std::chrono::milliseconds patience_{};
  std::uint64_t excused_ = 0;
  std::uint64_t freed_ = 0;
  std::uint64_t lost_ = 0;
  std::string first_lost_;
};

bool is_time_to_prune(const HistorySettings& settings, std::uint64_t added_bytes) {
  const std::string path = child_of(settings.directory, added_name);
  constexpr std::uint64_t marks_in_limit = marks_to_prune * slack_parts;
  const std::uint64_t marks = 1 + std::max(added_bytes / (settings.max_bytes / marks_in_limit + 1),
                                           marks_in_limit / settings.max_steps);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  const FileState before = journal::look_at(file.get()).value_or(FileState{});
  if (before.size + marks < marks_to_prune && journal::current_time() - before.modified < one_hour &&
      base::write_all(file.get(), std::string(marks, '.')))
    return false;
  unlink(path.c_str());
  return true;
}

}  // namespace

std::string describe_bytes(std::uint64_t bytes) {
  return bytes >= 1 << 20 ? std::to_string(bytes >> 20) + " MiB"
                          : std::to_string((bytes + 1023) >> 10) + " KiB";
}

std::vector<std::string> prune_after(const HistorySettings& settings, const StoredStep& added,
                                     const std::vector<std::uint64_t>& also_spared) {
  const bool is_large = added.summary.all_bytes() > small_file_bytes;
  if (!is_time_to_prune(settings, added.summary.all_bytes()) &&
      !(is_large && lack_of_room(settings.directory) > 0))
    return {};
  Pruner pruner(settings);
  pruner.spare(base::parent_of(added.directory), also_spared);
  pruner.spare(base::parent_of(added.directory), {added.number});
  std::vector<std::string> notes = pruner.keep_to_limits();
  if (const std::uint64_t held = added.summary.bytes[static_cast<std::size_t>(Worth::large)];
      held > 0 && lack_of_room(settings.directory) > 0) {
    notes.push_back(base::concat("the disk is nearly full, and undo keeps ", describe_bytes(held),
                                 " for step ", std::to_string(added.number),
                                 "; 'cordon history --prune --force' frees that"));
  }
  return notes;
}

std::vector<std::string> keep_to_limits(const HistorySettings& settings) {
  if (settings.directory.empty()) return {};
  file_steps(store_of(settings));
  Pruner pruner(settings);
  pruner.spare_newest();
  return pruner.keep_to_limits();
}

Result<PruneResult> prune(const Policy& policy, bool force) {
  const History history = CORDON_TRY(History::open(policy));
  // A restore that is at work adds its own step before it lets go.
  std::ignore = lock_folder(history.folder(), patience_when_asked);
  Pruner pruner(policy.history);
  pruner.free_up(force ? history.folder() : "");
  return pruner.result();
}

}  // namespace cordon::undo
