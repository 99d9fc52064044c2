#include "execution/undo/posix/databases.hpp"

#include <fcntl.h>

#include "execution/undo/posix/file_kinds.hpp"

namespace cordon::undo {
namespace {

bool is_open(const std::string& database) {
  const Descriptor file = open_contents(database);
  if (const std::optional<bool> in_use = journal::is_in_use(file.get(), journal::Use::any)) return *in_use;
  // This misses only a connection that is idle and keeps no write-ahead log.
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool has_database(const Node* node) {
  return node != nullptr && node->wanted.is_file() &&
         (is_database(node->path, node->present.size) || is_database(node->file(), node->wanted.size));
}

}  // namespace

void keep_databases_whole(const std::vector<Chosen>& changes, Draft& draft, Findings& findings) {
  std::map<std::string, const Chosen*> first_changes;
  for (const Chosen& chosen : changes) {
    const Change& change = chosen.change;
    const bool may_be_one = change.path != database_of(change.path) || change.before.size % 512 == 0 ||
                            change.after.size % 512 == 0;
    if (may_be_one && (change.before.is_file() || change.after.is_file()))
      first_changes.emplace(database_of(change.path), &chosen);
  }
  for (const auto& [database, first] : first_changes) {
    const Slot* const main = draft.slot(database);
    if (main == nullptr || (!has_database(main->was) && !has_database(main->is))) continue;
    const std::array members{database, database + "-wal", database + "-journal"};
    if (std::ranges::none_of(members,
                             [&](const std::string& path) { return draft.slot(path)->is_altered(); }))
      continue;
    const auto refuse = [&, &database = database, step = first->step->number](const char* reason) {
      findings.add(database, {reason, step, false});
    };
    for (const std::string& path : members) {
      Slot& slot = *draft.slot(path);
      const auto lost = findings.not_restored.find(path);
      if (lost != findings.not_restored.end() && !lost->second.starts_with("was a hard link"))
        refuse("is a database of which not all was saved, and a part would damage it");
      if (slot.is_altered() || slot.is == nullptr || slot.is->present.changed < first->change.began) continue;
      if (path == database) {
        refuse("is a database that has changed since, and only its log was saved");
      } else {
        if (slot.is->present.size > 0)
          findings.add(path, {"holds later changes to the database", first->step->number});
        slot.is = nullptr;
      }
    }
    if (main->was != nullptr && is_open(main->was->path))
      refuse("is a database that a program has open; stop that first");
  }
}

}  // namespace cordon::undo
