#include "execution/undo/posix/tree_editor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/undo/posix/system_calls.hpp"

namespace cordon::undo {
namespace {

using base::check;
using journal::Intent;

/// What a user namespace shows for an owner that it has no id for.
constexpr std::uint32_t unmapped_id = 65534;

timespec as_timespec(std::int64_t time) {
  const std::int64_t part = (time % journal::nanoseconds_per_second + journal::nanoseconds_per_second) %
                            journal::nanoseconds_per_second;
  return {(time - part) / journal::nanoseconds_per_second, part};
}

bool change_mode(int directory, const std::string& name, std::uint32_t permissions) {
  const Descriptor handle = journal::open_handle(directory, name);
  return handle && journal::set_mode(handle.get(), permissions);
}

bool set_attributes(int handle, const FileState& wanted) {
  FileState present;
  journal::read_attributes(handle, present);
  bool is_done = present.knows_attributes;
  for (const std::string& attribute : present.attributes) {
    // A security module labels every new file.
    if (!base::contains(wanted.attributes, attribute) && !attribute.starts_with("security."))
      is_done = set_attribute(handle, attribute.c_str(), std::nullopt) && is_done;
  }
  for (const std::string& attribute : wanted.attributes) {
    const std::string_view value = std::string_view(attribute).substr(attribute.find('\0') + 1);
    if (!base::contains(present.attributes, attribute))
      is_done = set_attribute(handle, attribute.c_str(), value) && is_done;
  }
  return is_done;
}

}  // namespace

Result<TreeEditor::Place> TreeEditor::place_of(const std::string& path) const {
  if (!base::is_tidy(path) || !recorder_.step().header().covers(path))
    return fail(codes::io_error, base::quote(path) + " lies outside what the step could write");
  Descriptor directory = journal::open_directory(root_, base::parent_of(path));
  if (!directory) return base::system_failure("open the directory above", path);
  return Place{std::move(directory), std::string(base::name_of(path))};
}

Result<> TreeEditor::check_saved(bool is_saved) const {
  if (is_saved) return {};
  return fail(codes::io_error, "cannot save what would be overwritten: " + recorder_.step().failure());
}

Result<TreeEditor::Place> TreeEditor::prepare(const std::string& path, Intent intent) {
  Place place = CORDON_TRY(place_of(path));
  CORDON_TRY(check_saved(recorder_.before(path, intent)));
  return place;
}

Result<FileState> TreeEditor::look(const std::string& path) const {
  const Descriptor directory = journal::open_directory(root_, base::parent_of(path));
  if (!directory && journal::was_absent()) return FileState{};
  std::optional<FileState> found =
      directory ? journal::look_at(directory.get(), std::string(base::name_of(path))) : std::nullopt;
  if (!found) return base::system_failure("look at", path);
  return *std::move(found);
}

Result<> TreeEditor::remove(const std::string& path, bool is_directory) {
  const Place place = CORDON_TRY(prepare(path, Intent::remove));
  return check(unlinkat(place.directory.get(), place.name.c_str(), is_directory ? AT_REMOVEDIR : 0), "remove",
               path);
}

Result<> TreeEditor::move(const std::string& from, const std::string& to) {
  const Place source = CORDON_TRY(place_of(from));
  const Place target = CORDON_TRY(place_of(to));
  CORDON_TRY(check_saved(recorder_.before_rename(from, to, Intent::create)));
  if (rename_to_free_name(source.directory.get(), source.name, target.directory.get(), target.name))
    return {};
  // NFS cannot.
  const bool is_free = errno == EINVAL && !CORDON_TRY(look(to)).exists();
  return check(is_free ? renameat(source.directory.get(), source.name.c_str(), target.directory.get(),
                                  target.name.c_str())
                       : -1,
               "move back", to);
}

Result<> TreeEditor::link(const std::string& from, const std::string& to) {
  const Place target = CORDON_TRY(place_of(to));
  const Descriptor above = journal::open_handle_as_owner(root_, base::parent_of(from));
  if (!above) return base::system_failure("link", to);
  CORDON_TRY(check_saved(recorder_.before_link(from, to)));
  const std::string name(base::name_of(from));
  const auto link_it = [&] {
    return linkat(above.get(), name.c_str(), target.directory.get(), target.name.c_str(), 0) == 0;
  };
  return check(journal::with_permission(above.get(), S_IXUSR, link_it) ? 0 : -1, "link", to);
}

Result<> TreeEditor::make(const std::string& path, const FileState& like, int contents) {
  const Place place = CORDON_TRY(prepare(path, like.is_file() ? Intent::create_file : Intent::create));
  const int directory = place.directory.get();
  const char* const name = place.name.c_str();
  if (like.is_directory()) {
    CORDON_TRY(check(mkdirat(directory, name, S_IRWXU), "make", path));
    // The umask may have taken some of that.
    const FileState made = journal::look_at(directory, place.name).value_or(FileState{});
    return (made.mode & S_IRWXU) == S_IRWXU ? Result<>() : set_permissions(path, S_IRWXU);
  }
  if (like.is_link()) return check(symlinkat(like.target.c_str(), directory, name), "make", path);
  if (!like.is_file())
    return check(mknodat(directory, name, like.type() | S_IRUSR | S_IWUSR, 0), "make", path);
  const Descriptor file = journal::create_private(directory, place.name);
  return check(file && journal::copy_contents(contents, file.get()) ? 0 : -1, "write", path);
}

Result<bool> TreeEditor::overwrite(const std::string& path, int contents) {
  if (contents < 0) return base::system_failure("read what was saved of", path);
  const Place place = CORDON_TRY(prepare(path, Intent::write));
  const auto open_it = [&] {
    return Descriptor(openat(place.directory.get(), place.name.c_str(),
                             O_WRONLY | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  };
  Descriptor file = open_it();
  if (!file && errno == EACCES && set_permissions(path, S_IRUSR | S_IWUSR)) file = open_it();
  if (!file && errno == ETXTBSY) return false;
  CORDON_TRY(check(file && journal::copy_contents(contents, file.get()) ? 0 : -1, "write", path));
  return true;
}

Result<> TreeEditor::set_permissions(const std::string& path, std::uint32_t permissions) {
  const Place place = CORDON_TRY(prepare(path, Intent::change_metadata));
  return check(change_mode(place.directory.get(), place.name, permissions) ? 0 : -1, "set the mode of", path);
}

Result<> TreeEditor::set_metadata(const std::string& path, const FileState& wanted, Parts parts) {
  const Place place = CORDON_TRY(prepare(path, Intent::change_metadata));
  const int directory = place.directory.get();
  const std::string& name = place.name;
  const std::optional<FileState> now = journal::look_at(directory, name);
  if (!now || now->type() != wanted.type())
    return fail(codes::io_error, base::quote(path) + " changed meanwhile");
  Result<> result;
  const auto attempt = [&](bool is_done, std::string_view action) {
    if (!is_done && result) result = base::system_failure(action, path);
  };
  const auto id = [&](std::uint32_t is, std::uint32_t was) {
    return !parts.owner || is == was || (was == unmapped_id && geteuid() != 0) ? UINT32_MAX : was;
  };
  const std::uint32_t user = id(now->user, wanted.user);
  const std::uint32_t group = id(now->group, wanted.group);
  const bool sets_owner = user != UINT32_MAX || group != UINT32_MAX;
  const bool sets_attributes = parts.attributes && wanted.knows_attributes;
  if (sets_owner)
    attempt(fchownat(directory, name.c_str(), user, group, AT_SYMLINK_NOFOLLOW) == 0, "set the owner of");
  // Attributes take permission to write, and they and the owner can both change the mode.
  if (sets_attributes && !now->is_link() && (now->mode & S_IWUSR) == 0)
    std::ignore = change_mode(directory, name, now->permissions() | S_IRUSR | S_IWUSR);
  // Only Linux has a handle on a socket.
  if (sets_attributes && (!wanted.attributes.empty() || may_have_attributes(path)))
    attempt(set_attributes(journal::open_handle(directory, name).get(), wanted), "set the attributes of");
  if (!now->is_link() && (sets_owner || sets_attributes || now->mode != wanted.mode)) {
    const FileState then = journal::look_at(directory, name).value_or(FileState{});
    attempt(then.mode == wanted.mode || change_mode(directory, name, wanted.permissions()),
            "set the mode of");
  }
  if (parts.times && now->modified != wanted.modified) {
    const std::array times{as_timespec(wanted.accessed), as_timespec(wanted.modified)};
    attempt(utimensat(directory, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) == 0, "set the time of");
  }
  return result;
}

}  // namespace cordon::undo
