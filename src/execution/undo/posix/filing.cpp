#include "execution/undo/posix/filing.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <map>

#include "base/path.hpp"
#include "execution/undo/command_text.hpp"
#include "execution/undo/posix/format1/migration.hpp"
#include "execution/undo/posix/numbering.hpp"
#include "execution/undo/posix/system_calls.hpp"
#include "execution/undo/posix/worth.hpp"
#include "execution/undo/summary.hpp"

namespace cordon::undo {
namespace {

constexpr std::size_t max_label_bytes = 200;

std::string label_of(const Origin& origin, const std::vector<std::string>& words) {
  if (origin.agent.empty() || origin.action != Action::call) return origin.label;
  if (words.empty()) return origin.agent + " (its own tools)";
  if (words[0].empty()) return origin.agent + " (a command in the background)";
  const std::string text = command_text(words, origin.wrapper);
  return base::inert(text.substr(0, max_label_bytes)) + (text.size() > max_label_bytes ? "..." : "");
}

/// The first thing that could not be brought back as it was.
std::string first_gap(const std::vector<Change>& changes) {
  std::map<Identity, std::uint64_t> names;
  for (const Change& change : changes) {
    if (change.kind == Change::Kind::name && change.before.is_file() && change.before.links > 1)
      ++names[change.before.identity()];
  }
  for (const Change& change : changes) {
    const FileState& before = change.before;
    const bool is_name = change.kind == Change::Kind::name;
    const auto lose = [&](std::string_view why) { return base::concat(base::quote(change.path), " ", why); };
    if (before.is_file() && (is_name || change.may_write) && !change.has_copy && !change.has_link)
      return lose(change.failure.empty() ? "went away unseen" : change.failure);
    if (is_name && (S_ISCHR(before.mode) || S_ISBLK(before.mode))) return lose("is a device");
    const bool is_made_again = is_name && (before.is_file() || before.is_directory()) && !change.has_link;
    if ((change.kind == Change::Kind::edit || is_made_again) && !before.knows_attributes)
      return lose("has attributes that cannot be read");
    if (is_name && before.is_file() && !change.has_link && before.links > 1 &&
        before.links > names[before.identity()])
      return lose("was a hard link, and can come back only as a copy");
  }
  return "";
}

bool is_being_recorded(const std::string& directory) {
  const Descriptor opened(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return opened && flock(opened.get(), LOCK_SH | LOCK_NB) != 0;
}

/// From here on the journal holds only what counts, and nothing in it depends on the disk.
Result<> tidy(StoredStep& step, StepChanges read, const std::vector<Change>& idle) {
  std::vector<std::uint64_t> remakeable = weigh(step, read);
  if (read.differs_from_journal) CORDON_TRY(write_journal(step.directory, read.header, read.changes));
  for (const Change& change : idle) {
    for (const journal::Kept kind : {journal::Kept::copy, journal::Kept::link, journal::Kept::result})
      unlink(step.kept(kind, change).c_str());
  }
  if (!remakeable.empty())
    CORDON_TRY(write_record(base::child_of(step.directory, remakeable_name), remakeable));
  return write_record(base::child_of(step.directory, summary_name), step.summary);
}

}  // namespace

std::string store_of(const HistorySettings& settings) {
  return base::resolved_or_same(settings.directory);
}

Result<StoredStep> sum_up(std::uint64_t number, const std::string& directory) {
  StoredStep step{number, directory};
  // Two who did this at once would take away each other's files.
  const Descriptor turn(open(base::child_of(directory, journal::journal_name).c_str(), O_RDONLY | O_CLOEXEC));
  flock(turn.get(), LOCK_EX);
  if (Result<Summary> done = read_record<Summary>(base::child_of(directory, summary_name))) {
    step.summary = *std::move(done);
    return step;
  }
  const bool is_running = is_being_recorded(directory);
  if (is_running) step.state = StoredStep::State::running;
  std::vector<Change> idle;
  StepChanges read = CORDON_TRY(step.changes({}, &idle));
  const journal::Header& header = read.header;
  Summary& summary = step.summary = {.id = header.id,
                                     .origin = CORDON_TRY(Origin::decode(header.origin)),
                                     .command = header.command,
                                     .prompt = header.prompt,
                                     .prompt_text = base::inert(header.prompt_text),
                                     .began = header.began,
                                     .last_change = header.began,
                                     .is_cut_off = !is_running && header.ended == 0,
                                     .gap = header.gap};
  summary.label = summary.is_scanned() ? summary.origin.label : label_of(summary.origin, header.words);
  summary.origin.wrapper.clear();
  ChangeList list;
  for (const Change& change : read.changes) {
    list.add(change);
    summary.last_change =
        std::max({summary.last_change, change.began, std::min(change.after.changed, change.ended)});
    summary.ended = std::max(summary.ended, change.ended);
  }
  summary.ended = std::max({summary.ended, header.ended, summary.last_change});
  summary.set_changes(list.summary(max_listed_changes));
  if (summary.gap.empty() && summary.is_cut_off) summary.gap = "cordon was stopped before the step had ended";
  if (summary.gap.empty() && summary.origin.action != Action::dry_run && !summary.origin.is_migrated)
    summary.gap = first_gap(read.changes);
  if (is_running) {
    step.writing = read.unfinished;
    return step;
  }
  if (summary.changes_nothing() && summary.origin.action == Action::call) {
    remove_step(step);
  } else {
    // On a full disk this is done again each time.
    std::ignore = tidy(step, std::move(read), idle);
  }
  return step;
}

void remove_step(StoredStep& step) {
  const std::string store = base::parent_of(base::parent_of(step.directory));
  const std::string removed = base::child_of(store, base::concat(scratch_prefix, base::random_name()));
  step.state = StoredStep::State::pruned;
  step.summary.paths.clear();
  step.summary.bytes = {};
  // It vanishes at once, so nobody finds half of one.
  const char* const directory = step.directory.c_str();
  const bool is_swapped =
      step.number != 0 && write_record(removed, step.summary) && exchange_names(step.directory, removed);
  if (!is_swapped) unlink(removed.c_str());
  if (is_swapped || std::rename(directory, removed.c_str()) == 0) std::ignore = base::remove_tree(removed);
  if (!is_swapped && step.number != 0) std::ignore = write_record(step.directory, step.summary);
}

void file_steps(const std::string& store) {
  // Inside a sandbox the store cannot be written, and the tree is not as the steps saw it.
  if (access(store.c_str(), W_OK) != 0) return;
  format1::migrate(store);
  const std::string open_steps = base::child_of(store, journal::open_steps_name);
  std::vector<StoredStep> steps;
  for (const std::string& name : base::list_directory(open_steps)) {
    Result<StoredStep> step = sum_up(0, base::child_of(open_steps, name));
    if (step && step->state != StoredStep::State::pruned &&
        (!step->summary.changes_nothing() || step->state == StoredStep::State::ended))
      steps.push_back(*std::move(step));
  }
  std::ranges::sort(steps, {}, [](const StoredStep& step) { return step.summary.began; });
  for (const StoredStep& step : steps) {
    const Descriptor turn(
        open(base::child_of(step.directory, journal::journal_name).c_str(), O_RDONLY | O_CLOEXEC));
    flock(turn.get(), LOCK_EX);
    // On an overlay, a directory is born again at the first change in it.
    const Project& recorded = step.summary.origin.project;
    const Project present = Project::at(recorded.top);
    const bool is_copied_up = present.inode == recorded.inode && present.born <= step.summary.ended;
    give_number(step.directory, (is_copied_up ? present : recorded).folder(store));
  }
}

std::vector<StoredStep> find_steps(const std::string& folder, std::vector<std::string> ids,
                                   std::int64_t since) {
  // Steps are numbered nearly in the order in which they began.
  constexpr int patience = 16;
  std::ranges::sort(ids);
  std::vector<StoredStep> found;
  int older = 0;
  Countdown numbers(folder);
  while (found.size() < ids.size() && older < patience) {
    const std::uint64_t number = numbers.next();
    if (number == 0) break;
    Result<StoredStep> step = StoredStep::read(folder, number);
    if (!step || step->summary.began < since) ++older;
    if (step && std::ranges::binary_search(ids, step->summary.id)) found.push_back(*std::move(step));
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace cordon::undo
