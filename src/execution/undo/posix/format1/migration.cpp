#include "execution/undo/posix/format1/migration.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <ranges>
#include <set>

#include "base/path.hpp"
#include "execution/undo/posix/format1/comparison.hpp"
#include "execution/undo/posix/numbering.hpp"

namespace cordon::undo::format1 {
namespace {

using base::child_of;
using Kind = Change::Kind;

/// Puts in order what a step did all at once: edits, then what left its name, deepest first, then what got
/// one. What moved waits under a name of its own in between.
class Sequencer {
 public:
  Sequencer(const std::vector<Entry>& entries, const Header& header) : header_(header) {
    for (const Entry& entry : entries) {
      if (entry.object != 0) by_old_path_[entry.was] = &entry;
      if (entry.after.exists()) by_new_path_[entry.is] = &entry;
      if (entry.object_after != 0) survivors_.emplace(entry.object_after, &entry);
    }
  }

  std::vector<Change> run() {
    std::set<std::uint64_t> edited;
    for (const auto& [path, entry] : by_old_path_) {
      if (edited.insert(entry->object).second) add_edit(*entry);
    }
    std::multimap<std::uint64_t, const Entry*> arrivals;
    for (const auto& [path, entry] : by_new_path_) {
      if (entry->object_after != 0 && !entry->keeps_object()) arrivals.emplace(entry->object_after, entry);
    }
    std::map<const Entry*, std::string> waiting;
    for (const auto& [path, entry] : std::views::reverse(by_old_path_)) {
      if (entry->keeps_object()) continue;
      if (const auto arrival = arrivals.extract(entry->object)) {
        add(Kind::move, *entry, entry->was, entry->before, arrival.mapped()->after).other =
            waiting[arrival.mapped()] = child_of(
                header_.workspace, base::concat(".cordon-format-1-", std::to_string(changes_.size())));
      } else {
        Change& change = add(Kind::name, *entry, entry->was, entry->before, {});
        change.has_copy = entry->has_copy;
        change.has_link = entry->has_link;
      }
    }
    for (const auto& [path, entry] : by_new_path_) {
      if (entry->keeps_object()) continue;
      if (const auto moved = waiting.find(entry); moved != waiting.end()) {
        add(Kind::move, *entry, moved->second, entry->after, entry->after).other = path;
      } else {
        add(Kind::name, *entry, path, {}, entry->after).is_shared = entry->is_unsure;
      }
    }
    for (Change& change : changes_)
      change.began = change.ended =
          header_.time - std::ssize(changes_) + static_cast<std::int64_t>(change.number);
    return std::move(changes_);
  }

 private:
  Change& add(Kind kind, const Entry& entry, const std::string& path, const FileState& before,
              const FileState& after) {
    return changes_.emplace_back(Change{.number = changes_.size() + 1,
                                        .kind = kind,
                                        .path = path,
                                        .before = before,
                                        .after = after,
                                        .kept = entry.object});
  }

  void add_edit(const Entry& entry) {
    const auto survivor = survivors_.find(entry.object);
    if (survivor == survivors_.end()) {
      // Its other names, which the step did not know, show what was written before it was removed.
      if (entry.has_link && entry.has_copy && entry.link_after.exists()) {
        Change& change = add(Kind::edit, entry, entry.was, entry.before, entry.link_after);
        change.may_write = change.has_copy = true;
      }
      return;
    }
    const Entry& now = *survivor->second;
    const bool is_time_only = entry.before.is_directory() && entry.before.mode == now.after.mode &&
                              (!now.is_changed || !now.keeps_object());
    Change& change =
        add(is_time_only ? Kind::directory_time : Kind::edit, entry, entry.was, entry.before, now.after);
    change.may_write = entry.contents_differ;
    change.has_copy = entry.has_copy;
    change.is_shared = now.is_unsure;
    change.before.knows_attributes = true;
    change.after.knows_attributes &= entry.before.knows_attributes;
  }

  const Header& header_;
  std::map<std::string, const Entry*> by_old_path_;
  std::map<std::string, const Entry*> by_new_path_;
  std::map<std::uint64_t, const Entry*> survivors_;
  std::vector<Change> changes_;
};

Result<> convert(const std::string& directory, const Header& header, const std::vector<Entry>& entries,
                 std::vector<Subject> subjects) {
  Origin origin{.project = Project::of_workspace(header.workspace),
                .label = header.label,
                .session = header.session,
                .action = header.action,
                .subjects = std::move(subjects),
                .is_migrated = true};
  std::vector<Change> changes = Sequencer(entries, header).run();
  journal::Header now{.id = base::random_name(),
                      .origin = origin.encode(),
                      .roots = header.roots,
                      .skipped = header.skipped,
                      .began = header.time - std::ssize(changes),
                      .ended = header.was_interrupted ? 0 : header.time,
                      .gap = header.gap};
  return write_journal(directory, now, changes);
}

void forget_old_records(const std::string& directory) {
  for (const char* const name : {"header", "entries", "overlap", "journal"})
    unlink(child_of(directory, name).c_str());
}

/// The steps keep their numbers, unless another workspace of the same project has them already. The folder
/// remembers by how much they shift, in case this is stopped halfway.
void migrate_folder(const std::string& store, const std::string& folder) {
  std::vector<std::uint64_t> numbers = numbers_in(folder);
  std::ranges::reverse(numbers);
  std::optional<std::uint64_t> shift = std::nullopt;
  if (const Result<std::uint64_t> known = read_record<std::uint64_t>(child_of(folder, "shift")))
    shift = *known;
  std::map<std::uint64_t, std::uint64_t> last_undo;
  std::vector<std::pair<std::string, std::string>> renames;
  for (const std::uint64_t number : numbers) {
    const std::string directory = child_of(folder, std::to_string(number));
    Result<Header> header = read_record<Header>(child_of(directory, "header"), format_mark);
    const Result<std::vector<Entry>> entries =
        read_record<std::vector<Entry>>(child_of(directory, "entries"), format_mark);
    if (base::is_directory(child_of(directory, "unused"))) std::ignore = base::remove_tree(directory);
    if (!header || !entries) continue;
    const std::string target = Project::of_workspace(header->workspace).folder(store);
    if (!shift) {
      const std::vector<std::uint64_t> taken = numbers_in(target);
      shift = taken.empty() ? 0 : taken.front();
      if (!write_record(child_of(folder, "shift"), *shift) || !base::make_directories(target, 0700)) return;
    }
    // A redo named the command's step, and now names the undo that it takes back.
    std::uint64_t subject = header->subject;
    if (header->action == Action::redo && last_undo.contains(subject)) subject = last_undo[subject];
    if (header->action == Action::undo && !header->was_interrupted) last_undo[header->subject] = number;
    std::vector<Subject> subjects;
    if (subject != 0) subjects.push_back({subject + *shift, INT64_MAX});
    const bool is_done = base::is_regular_file(child_of(directory, journal::journal_name));
    if (!is_done && !convert(directory, *header, *entries, std::move(subjects))) return;
    renames.emplace_back(directory, child_of(target, std::to_string(number + *shift)));
  }
  // The newest first, so that no new step takes the number of one that is still to come.
  for (const auto& [from, to] : std::views::reverse(renames)) {
    unlink(child_of(base::parent_of(to), newest_name).c_str());
    if (std::rename(from.c_str(), to.c_str()) != 0) return;
    forget_old_records(to);
  }
  if (numbers_in(folder).empty()) std::ignore = base::remove_tree(folder);
}

void finish_abandoned(const std::string& directory) {
  const Descriptor file(open(child_of(directory, "journal").c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || flock(file.get(), LOCK_EX | LOCK_NB) != 0) return;
  const std::string bytes = base::read_all(file.get(), SIZE_MAX - 1).value_or("");
  std::string_view rest = std::string_view(bytes).substr(std::min(format_mark.size(), bytes.size()));
  Header header;
  if (!bytes.starts_with(format_mark) || !base::take(rest, header)) return;
  Originals originals;
  originals.replay(rest, header.roots);
  if (originals.all().empty()) return;
  header.time = journal::look_at(file.get()).value_or(FileState{}).modified;
  header.was_interrupted = true;
  const Comparison compared =
      compare(originals, header, directory, header.time + journal::nanoseconds_per_second);
  if (convert(directory, header, compared.entries, {})) forget_old_records(directory);
}

/// The length of its workspace's path, so that the top of a project keeps its numbers.
std::size_t depth_of(const std::string& folder) {
  const std::vector<std::uint64_t> numbers = numbers_in(folder);
  const std::string oldest = child_of(folder, std::to_string(numbers.empty() ? 0 : numbers.back()));
  return read_record<Header>(child_of(oldest, "header"), format_mark).value_or(Header{}).workspace.size();
}

}  // namespace

void migrate(const std::string& store) {
  std::vector<std::pair<std::size_t, std::string>> folders;
  for (const std::string& name : base::list_directory(store)) {
    if (name.find_first_not_of("0123456789abcdef") == std::string::npos &&
        base::is_directory(child_of(store, name)))
      folders.emplace_back(depth_of(child_of(store, name)), child_of(store, name));
  }
  std::ranges::sort(folders);
  const Descriptor lock = folders.empty() ? Descriptor() : lock_folder(store, std::chrono::seconds(30));
  for (const auto& [depth, folder] : folders) {
    if (lock) migrate_folder(store, folder);
  }
  const std::string open_steps = child_of(store, journal::open_steps_name);
  for (const std::string& name : base::list_directory(open_steps))
    finish_abandoned(child_of(open_steps, name));
}

}  // namespace cordon::undo::format1
