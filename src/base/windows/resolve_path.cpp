#include "base/path.hpp"
#include "base/text.hpp"
#include "base/windows/file.hpp"

// After windows.h.
#include <winioctl.h>

#include <array>

namespace cordon::base {
namespace {

constexpr std::size_t max_links = 63;

/// How REPARSE_DATA_BUFFER, which only the driver kit declares, starts for a junction or a symbolic link.
struct LinkData {
  DWORD tag;
  WORD data_bytes, reserved, target_offset, target_bytes, label_offset, label_bytes;
  /// A symbolic link has four bytes of flags first.
  std::array<wchar_t, MAXIMUM_REPARSE_DATA_BUFFER_SIZE / sizeof(wchar_t)> names;
};

/// Read rather than followed, so that a link to a server is refused without a connection to it.
Result<std::string> target_of(const Descriptor& link, const std::string& path) {
  const auto data = std::make_unique<LinkData>();
  DWORD size = 0;
  CORDON_TRY(win::check(DeviceIoControl(win::handle_of(link), FSCTL_GET_REPARSE_POINT, nullptr, 0, data.get(),
                                        sizeof *data, &size, nullptr),
                        "read the link", path));
  const bool is_symbolic = data->tag == IO_REPARSE_TAG_SYMLINK;
  const std::size_t start = (is_symbolic ? 2 : 0) + data->target_offset / sizeof(wchar_t);
  if ((!is_symbolic && data->tag != IO_REPARSE_TAG_MOUNT_POINT) || start >= data->names.size())
    return fail(codes::usage, quote(path) + " is a kind of link that cordon cannot follow");
  std::string target = win::narrow(std::wstring_view(data->names.data(), data->names.size())
                                       .substr(start, data->target_bytes / sizeof(wchar_t)));
  if (target.starts_with(R"(\??\)")) target[1] = '\\';
  return win::tidy(is_absolute(target) ? target : child_of(parent_of(path), target));
}

/// There two names that differ only in case are two files, and paths are compared without it.
Result<> check_ignores_case(const Descriptor& directory, const std::string& path) {
  constexpr auto case_sensitive_info = static_cast<FILE_INFO_BY_HANDLE_CLASS>(23);
  ULONG flags = 0;
  // The question fails where the feature does not exist.
  if (GetFileInformationByHandleEx(win::handle_of(directory), case_sensitive_info, &flags, sizeof flags) ==
          FALSE ||
      (flags & 1) == 0) {
    return {};
  }
  return fail(codes::usage,
              quote(path) + " is a case-sensitive directory, which cordon cannot judge paths in");
}

/// With its last name as the directory has it: long, and in its own case.
Result<std::string> as_stored(const Descriptor& file, const std::string& path) {
  const std::wstring native = CORDON_TRY(win::native_path(path));
  WIN32_FIND_DATAW found{};
  HANDLE search =
      FindFirstFileExW(native.c_str(), FindExInfoBasic, &found, FindExSearchNameMatch, nullptr, 0);
  if (search == INVALID_HANDLE_VALUE) return win::final_path(file);
  FindClose(search);
  return win::tidy(child_of(parent_of(path), win::narrow(found.cFileName)));
}

/// A letter may stand for a directory of another drive, or for a share.
Result<std::string> on_real_drive(const std::string& path) {
  const std::string root = path.substr(0, 3);
  const UINT type = GetDriveTypeW(win::widen(root).c_str());
  if (type == DRIVE_REMOTE)
    return fail(codes::usage, quote(path) + " is on a network drive, and cordon takes only local paths");
  if (type == DRIVE_NO_ROOT_DIR) return fail(codes::usage, concat("there is no drive for ", quote(path)));
  const Descriptor drive = CORDON_TRY(win::open_path(root, {}));
  return win::tidy(child_of(CORDON_TRY(win::final_path(drive)), path.substr(root.size())));
}

/// Walks a tidy path up to its first link, and returns the path to go on with. Empty if there was none.
Result<std::string> walk_to_link(const std::string& path, ResolvedPath& resolved) {
  resolved.path = path.substr(0, 3);
  resolved.kind = FileKind::directory;
  for (std::string rest = path.substr(3); !rest.empty();) {
    const std::string name = rest.substr(0, rest.find('\\'));
    rest.erase(0, name.size() + 1);
    resolved.path = child_of(resolved.path, name);
    const Result<Descriptor> file = win::open_path(resolved.path, {.follow = false});
    if (!file) {
      // What cannot be opened may be a link, or have another name.
      if (!win::means_absent(GetLastError())) return std::unexpected(file.error());
      resolved.kind = FileKind::absent;
      continue;
    }
    resolved.path = CORDON_TRY(as_stored(*file, resolved.path));
    resolved.kind = CORDON_TRY(win::examine(*file, resolved.path)).kind;
    if (resolved.kind == FileKind::directory) CORDON_TRY(check_ignores_case(*file, resolved.path));
    if (resolved.kind != FileKind::link) continue;
    resolved.links.push_back(resolved.path);
    return child_of(CORDON_TRY(target_of(*file, resolved.path)), rest);
  }
  return "";
}

}  // namespace

FileKind kind_of(const std::string& path) {
  const bool is_entered = path.ends_with("/.") || path.ends_with("\\.");
  const Result<Descriptor> file = win::open_path(
      is_entered ? child_of(path.substr(0, path.size() - 2), "") : path, {.follow = is_entered});
  return file ? win::examine(*file, path).value_or(win::FileFacts{}).kind : FileKind::absent;
}

bool is_socket(const std::string& /*path*/) {
  return false;
}

Result<std::string> current_directory() {
  return CORDON_TRY(resolve_path(".")).path;
}

Result<ResolvedPath> resolve_path(std::string_view path) {
  ResolvedPath resolved;
  for (std::string next = CORDON_TRY(win::full_path(path)); !next.empty();) {
    if (resolved.links.size() > max_links) return fail(codes::usage, quote(path) + " is a loop of links");
    next = CORDON_TRY(walk_to_link(CORDON_TRY(on_real_drive(next)), resolved));
  }
  return resolved;
}

}  // namespace cordon::base
