#include "base/linux/ledger.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <map>
#include <set>
#include <tuple>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/listing.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::base {
namespace {

using Removal = Ledger::Removal;

/// The bytes from here on are for directories that go with their contents.
constexpr off_t first_tree_byte = off_t{1} << 61;
/// Marks such a directory. A command that can write the ledger still cannot change modes outside its roots.
constexpr mode_t tree_mode = S_ISVTX | S_IRWXU;
/// The kernel walks all of a file's locks for each new one.
constexpr std::size_t max_single_locks = 256;

off_t byte_for(const std::string& path, Removal removal) {
  const auto hash = static_cast<off_t>(std::hash<std::string>{}(path) % first_tree_byte);
  return removal == Removal::with_contents ? first_tree_byte + hash : hash;
}

std::string entry_for(const std::string& ledger, off_t byte) {
  return child_of(ledger, std::to_string(byte));
}

/// Only a removal is waited for. A confined command cannot open the file for writing, so cannot pose as one.
bool lock_bytes(const Descriptor& locks, short type, off_t start, off_t length = 1) {
  const struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
  while (fcntl(locks.get(), type == F_RDLCK ? F_OFD_SETLKW : F_OFD_SETLK, &range) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

/// Tells one of the user's directories from whatever takes its name later. Empty for anything else.
std::string identity_of(const std::string& path) {
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) != 0 ||
      !S_ISDIR(status.stx_mode) || status.stx_uid != geteuid())
    return "";
  return concat(std::to_string(status.stx_ino), ".", std::to_string(status.stx_btime.tv_sec), ".",
                std::to_string(status.stx_btime.tv_nsec));
}

/// An entry's text is the identity and then the path.
std::string path_in(const std::string& text) {
  return text.substr(std::min(text.find('/'), text.size()));
}

void remove_listed(const std::string& text, Removal removal) {
  const std::string path = path_in(text);
  // Commands may have put links on the way since.
  const open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  const Descriptor parent(syscall(SYS_openat2, AT_FDCWD, parent_of(path).c_str(), &how, sizeof how));
  const std::string pinned = concat("/proc/self/fd/", std::to_string(parent.get()), "/", name_of(path));
  const std::string identity = identity_of(pinned);
  if (identity.empty() || identity + path != text) return;
  if (removal == Removal::if_empty) {
    rmdir(pinned.c_str());
  } else if (struct stat status{}; name_of(path).starts_with("cordon-") &&
                                   lstat(pinned.c_str(), &status) == 0 &&
                                   (status.st_mode & 07777) == tree_mode) {
    std::ignore = remove_tree(pinned);
  }
}

}  // namespace

void Ledger::create() const {
  if (directory_.empty()) return;
  // Inside another sandbox, trying would be reported as a refusal.
  if (can_create_in(nearest_existing(directory_))) std::ignore = make_directories(directory_, 0700);
}

Descriptor Ledger::open_locks() const {
  struct stat status{};
  // Under sudo it may be another user's, whose word must not make root remove anything.
  if (stat(directory_.c_str(), &status) != 0 || status.st_uid != geteuid() || !can_create_in(directory_))
    return {};
  return Descriptor(
      open(child_of(directory_, "locks").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
}

void Ledger::hold(const std::vector<std::string>& paths) {
  if (!locks_) locks_ = open_locks();
  if (!locks_) return;
  std::set<off_t> bytes;
  for (std::string path : paths) {
    while (!is_root(path) && bytes.insert(byte_for(path, Removal::if_empty)).second) path = parent_of(path);
  }
  const auto share = [this](off_t byte) { return lock_bytes(locks_, F_RDLCK, byte); };
  const bool held = bytes.size() > max_single_locks ? lock_bytes(locks_, F_RDLCK, 0, first_tree_byte)
                                                    : std::ranges::all_of(bytes, share);
  if (!held) locks_.reset();
}

bool Ledger::add(const std::string& path, Removal removal) {
  const off_t byte = byte_for(path, removal);
  if (removal == Removal::with_contents) {
    if (!locks_) locks_ = open_locks();
    const open_how how{.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    const Descriptor tree(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how));
    if (!lock_bytes(locks_, F_RDLCK, byte) || fchmod(tree.get(), tree_mode) != 0) return false;
  }
  const std::string identity = identity_of(path);
  if (!locks_ || identity.empty()) return false;
  const std::string entry = entry_for(directory_, byte);
  unlink(entry.c_str());
  return symlink((identity + path).c_str(), entry.c_str()) == 0;
}

bool Ledger::lists(const std::string& path) const {
  if (!locks_) return false;
  const std::string text = link_target(entry_for(directory_, byte_for(path, Removal::if_empty)));
  return !text.empty() && text == identity_of(path) + path;
}

void Ledger::forget(const std::string& path) const {
  if (locks_) unlink(entry_for(directory_, byte_for(path, Removal::if_empty)).c_str());
}

void Ledger::sweep() const {
  // Children come before their parents.
  std::multimap<std::string, off_t, std::greater<>> listed;
  for (const std::string& name : list_directory(directory_)) {
    if (const std::optional<off_t> byte = parse_number<off_t>(name))
      listed.emplace(path_in(link_target(child_of(directory_, name))), *byte);
  }
  const Descriptor locks = listed.empty() ? Descriptor() : open_locks();
  if (!locks) return;
  std::set<std::string> above_a_held_one;
  for (const auto& [path, byte] : listed) {
    const Removal removal = byte < first_tree_byte ? Removal::if_empty : Removal::with_contents;
    if ((removal == Removal::if_empty && above_a_held_one.contains(path)) ||
        !lock_bytes(locks, F_WRLCK, byte)) {
      above_a_held_one.insert(parent_of(path));
      continue;
    }
    // Read again, as its user may have changed it before letting go.
    const std::string entry = entry_for(directory_, byte);
    remove_listed(link_target(entry), removal);
    unlink(entry.c_str());
    lock_bytes(locks, F_UNLCK, byte);
  }
}

std::string in_state_directory(std::string_view name) {
  if (const std::optional<std::string> state = variable("CORDON_STATE_DIR"))
    return is_absolute(*state) ? child_of(*state, name) : "";
  const std::optional<std::string> home = xdg_directory("XDG_STATE_HOME", ".local/state");
  return home ? child_of(*home, concat("cordon/", name)) : "";
}

Descriptor list_as_temporary(const std::string& directory) {
  Ledger ledger(leftovers_ledger());
  ledger.create();
  ledger.add(directory, Removal::with_contents);
  return ledger.release();
}

}  // namespace cordon::base
