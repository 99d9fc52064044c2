#include "execution/undo/posix/format1/comparison.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <set>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/journal/posix/disk.hpp"

namespace cordon::undo::format1 {
namespace {

bool has_same_metadata(const Original& original, const FileState& after, Action action) {
  const FileState& before = original.state;
  // A directory's time changes with every name in it, and so counts only if a command set it.
  const bool is_restore = action != Action::call && action != Action::dry_run;
  const bool time_counts =
      before.is_file() || (original.may_have_new_metadata && !(before.is_directory() && is_restore));
  return before.mode == after.mode && before.user == after.user && before.group == after.group &&
         (!time_counts || before.modified == after.modified) &&
         (!before.knows_attributes || !after.knows_attributes || before.attributes == after.attributes);
}

class Comparer {
 public:
  Comparer(Originals& originals, const Header& header, const std::string& kept, std::int64_t sure_until)
      : originals_(originals), header_(header), kept_(kept), sure_until_(sure_until) {}

  Comparison run() {
    walk("/", originals_.at(1));
    for (const Original& directory : originals_.all()) {
      if (walked_.contains(directory.number)) continue;
      for (const auto& [name, held] : directory.names) {
        Entry entry = entry_for(&directory, name, &held);
        entry.is_changed = true;
        if (entry.object != 0 && header_.covers(entry.was)) result_.entries.push_back(std::move(entry));
      }
    }
    settle_contents();
    return std::move(result_);
  }

 private:
  struct Tally {
    std::uint64_t names_before = 0;
    std::uint64_t names_after = 0;
    bool contents_differ = false;
  };

  void note_gap(const std::string& reason) {
    if (result_.gap.empty()) result_.gap = reason;
  }

  /// What cannot be seen is left out, rather than taken for deleted.
  void give_up_on(const std::string& path, const Original* original) {
    note_gap(base::system_failure("look at", path).error().message);
    leave_out(original);
  }

  void leave_out(const Original* directory) {
    if (directory == nullptr || !walked_.insert(directory->number).second) return;
    for (const auto& [name, held] : directory->names) leave_out(originals_.at(held.object));
  }

  Entry entry_for(const Original* directory, const std::string& name, const Name* held) {
    Entry entry;
    if (directory != nullptr) entry.was = base::child_of(directory->path, name);
    if (const Original* const original = held != nullptr ? originals_.at(held->object) : nullptr) {
      entry.object = original->number;
      entry.before = original->state;
    }
    return entry;
  }

  void walk(const std::string& path, const Original* original) {
    std::set<std::string> names;
    if (original == nullptr || original->has_all_names) {
      const std::optional<std::vector<std::string>> listed = journal::names_in(handle_of(path).get());
      if (!listed) return give_up_on(path, original);
      names.insert(listed->begin(), listed->end());
    }
    if (original != nullptr) {
      if (!walked_.insert(original->number).second) return;
      for (const auto& [name, held] : original->names) names.insert(name);
    }
    for (const std::string& name : names) visit(base::child_of(path, name), original, name);
  }

  Original* recognise(const FileState& found, const Name* held) {
    if (Original* const known = originals_.recognise(found, held)) return known;
    // A directory that was removed and made again is the same one, with other things in it.
    Original* const former = held != nullptr ? originals_.at(held->object) : nullptr;
    return former != nullptr && found.is_directory() && former->has_all_names && !former->may_be_moved
               ? former
               : nullptr;
  }

  void visit(const std::string& path, const Original* parent, const std::string& name) {
    const Name* const held =
        parent != nullptr && parent->names.contains(name) ? &parent->names.at(name) : nullptr;
    Entry entry = entry_for(parent, name, held);
    errno = ENAMETOOLONG;
    std::optional<FileState> found = path.size() < PATH_MAX ? state_at(path) : std::nullopt;
    if (!found) return give_up_on(path, originals_.at(entry.object));
    const Original* original = recognise(*found, held);
    if (original != nullptr && walked_.contains(original->number)) original = nullptr;
    const bool is_covered = header_.covers(path);
    const FileState state = *found;

    if (is_covered && (found->exists() || entry.object != 0)) {
      entry.is = path;
      entry.is_unsure = !found->is_directory() && found->changed > sure_until_;
      entry.is_changed = true;
      if (original != nullptr) {
        entry.object_after = original->number;
        if (original->state.knows_attributes) journal::read_attributes(handle_of(path).get(), *found);
        entry.contents_differ = contents_differ(*original, path, *found);
        entry.is_changed = !entry.keeps_object() || entry.contents_differ ||
                           !has_same_metadata(*original, *found, header_.action);
      }
      entry.after = *std::move(found);
      result_.entries.push_back(std::move(entry));
    }
    if (!state.is_directory() || (original == nullptr && !is_covered)) return;
    if (original != nullptr && original->names.empty() && !original->has_all_names) return;
    walk(path, original);
  }

  [[nodiscard]] bool contents_differ(const Original& original, const std::string& path,
                                     const FileState& found) const {
    if (!original.may_be_written && !original.has_copy)
      return original.may_be_removed && found.is_file() && !original.has_link &&
             found.changed != original.state.changed;
    if (found.size != original.state.size) return true;
    // Times can be set, and two writes can fall within one tick of the clock.
    if (!original.has_copy) return found.changed != original.state.changed;
    return found.modified != original.state.modified ||
           digest_at(path) !=
               digest_at(base::child_of(kept_, journal::kept_name(journal::Kept::copy, original.number)));
  }

  void settle_contents() {
    std::map<std::uint64_t, Tally> tallies;
    for (const Entry& entry : result_.entries) {
      ++tallies[entry.object].names_before;
      ++tallies[entry.object_after].names_after;
      tallies[entry.object_after].contents_differ |= entry.contents_differ;
    }
    std::erase_if(result_.entries, [&](const Entry& entry) {
      const Tally& tally = tallies[entry.object];
      return !entry.is_changed && !entry.after.is_directory() && tally.names_before == 1;
    });
    for (Entry& entry : result_.entries) {
      entry.contents_differ = false;
      if (entry.object != 0) settle(entry, *originals_.at(entry.object), tallies[entry.object]);
    }
  }

  void settle(Entry& entry, const Original& original, const Tally& tally) {
    const FileState& before = original.state;
    const bool is_gone = tally.names_after == 0;
    const auto lose = [&](std::string_view why) {
      if (header_.action != Action::dry_run) note_gap(base::concat(base::quote(entry.was), " ", why));
    };
    entry.is_saved_whole = is_gone && original.has_all_names;
    if (is_gone && before.is_directory() && !original.has_all_names) lose("went away unseen");
    if (is_gone && (S_ISCHR(before.mode) || S_ISBLK(before.mode))) lose("is a device");
    if (original.may_have_new_metadata && !before.knows_attributes)
      lose("has attributes that cannot be read");
    if (!before.is_file()) return;

    entry.contents_differ = is_gone ? original.may_be_written : tally.contents_differ;
    entry.has_copy = original.has_copy && (is_gone || entry.contents_differ);
    entry.has_link = original.has_link && is_gone && (original.has_copy || !original.may_be_written);

    if ((is_gone || entry.contents_differ) && !entry.has_copy && !entry.has_link) {
      lose(original.failure.empty() ? "went away unseen" : original.failure);
    } else if (is_gone && !entry.has_link && before.links > tally.names_before) {
      lose("was a hard link, and can come back only as a copy");
    }
  }

  Originals& originals_;
  const Header& header_;
  const std::string& kept_;
  std::int64_t sure_until_;
  std::set<std::uint64_t> walked_;
  Comparison result_;
};

}  // namespace

Comparison compare(Originals& originals, const Header& header, const std::string& kept,
                   std::int64_t sure_until) {
  return Comparer(originals, header, kept, sure_until).run();
}

}  // namespace cordon::undo::format1
