#include "base/files.hpp"

#include <stdexcept>

#include "base/text.hpp"
#include "base/windows/file.hpp"
#include "base/windows/relative.hpp"
#include "base/windows/security.hpp"

namespace cordon::base {
namespace {

constexpr int max_removal_depth = 500;
constexpr DWORD removal_access = DELETE | FILE_LIST_DIRECTORY;

bool remove_with_contents(const Descriptor& file, int depth) {
  if (depth < max_removal_depth &&
      win::examine(file, "").value_or(win::FileFacts{}).kind == FileKind::directory) {
    for (const std::wstring& name : win::names_in(file)) {
      if (const Descriptor child = win::open_in(file, name, removal_access, win::Wanted::existing))
        remove_with_contents(child, depth + 1);
    }
  }
  return win::remove_opened(file);
}

Result<> store_file(const std::string& path, std::string_view contents, const win::Opening& how) {
  const Descriptor file = CORDON_TRY(win::open_path(path, how));
  if (!write_all(file.get(), contents)) return win::failure("write", path);
  return win::resize(file, contents.size(), path);
}

}  // namespace

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const Descriptor file = CORDON_TRY(win::open_path(path, {.access = GENERIC_READ}));
  Result<std::string> contents = read_all(file.get(), limit);
  if (!contents) return win::failure("read", path);
  if (contents->size() <= limit) return contents;
  return fail(codes::io_error,
              concat(quote(path), " is larger than the limit of ", std::to_string(limit), " bytes"));
}

Result<> write_file(const std::string& path, std::string_view contents) {
  return store_file(path, contents, {.access = GENERIC_WRITE, .disposition = OPEN_ALWAYS});
}

Result<> create_file(const std::string& path, std::string_view contents) {
  return store_file(path, contents, {.access = GENERIC_WRITE, .disposition = CREATE_NEW, .follow = false});
}

std::string change_stamp(const std::string& path) {
  WIN32_FILE_ATTRIBUTE_DATA file{};
  if (GetFileAttributesExW(win::widen(path).c_str(), GetFileExInfoStandard, &file) == 0) return "";
  return concat(std::to_string(file.nFileSizeLow), " ", std::to_string(file.ftLastWriteTime.dwHighDateTime),
                " ", std::to_string(file.ftLastWriteTime.dwLowDateTime));
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  if (const Result<Descriptor> directory = win::open_path(path, {.access = FILE_LIST_DIRECTORY})) {
    for (const std::wstring& name : win::names_in(*directory)) names.push_back(win::narrow(name));
  }
  return names;
}

Result<> make_directories(const std::string& path, unsigned permissions) {
  const std::string full = CORDON_TRY(win::full_path(path));
  if (kind_of(full) != FileKind::absent) return {};
  if (!is_root(full)) CORDON_TRY(make_directories(parent_of(full), permissions));
  const std::wstring native = CORDON_TRY(win::native_path(full));
  const bool is_private = (permissions & 077) == 0;
  Result<> made = is_private
                      ? win::make_private_directory(full)
                      : win::check(CreateDirectoryW(native.c_str(), nullptr), "make the directory", full);
  if (!made && GetLastError() == ERROR_ALREADY_EXISTS) return {};
  return made;
}

Result<std::string> make_unique_directory(const std::string& prefix) {
  // Short, since many programs still cannot use a path of more than 260 characters.
  std::string path = prefix + CORDON_TRY(win::random_text()).substr(0, 12);
  CORDON_TRY(win::make_private_directory(path));
  return path;
}

Result<> remove_tree(const std::string& path) {
  const Result<Descriptor> top = win::open_path(path, {.access = removal_access, .follow = false});
  if (!top) return win::means_absent(GetLastError()) ? Result<>() : std::unexpected(top.error());
  return win::check(remove_with_contents(*top, 0), "remove", path);
}

bool is_executable_file(const std::string& path) {
  const std::string lower = ascii_lower(path);
  constexpr std::string_view suffixes[] = {".exe", ".com", ".bat", ".cmd"};
  if (std::ranges::none_of(suffixes, [&](std::string_view suffix) { return lower.ends_with(suffix); }))
    return false;
  // Not by opening it, which fails for the aliases of Store programs.
  const Result<std::wstring> native = win::native_path(path);
  return native && (GetFileAttributesW(native->c_str()) & FILE_ATTRIBUTE_DIRECTORY) == 0;
}

bool can_enter_directory(const std::string& path) {
  return kind_of(child_of(path, ".")) == FileKind::directory;
}

// Only trying tells what an access list allows.
bool proves_writable(const std::string& directory) {
  return can_create_in(directory);
}

bool can_create_in(const std::string& directory) {
  return can_enter_directory(directory);
}

std::string random_name() {
  Result<std::string> name = win::random_text();
  if (!name) throw std::runtime_error(name.error().message);
  return *std::move(name);
}

}  // namespace cordon::base
