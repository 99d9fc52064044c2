#include "base/posix/platform.hpp"

#include <crt_externs.h>
#include <mach-o/dyld.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/portable/seatbelt_program.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::base {
namespace {

bool is_one_file(const std::string& one, const std::string& other) {
  struct stat first{};
  struct stat second{};
  return lstat(one.c_str(), &first) == 0 && lstat(other.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/// /Users, /private and others are also found on the data volume, with no symbolic link between the two.
std::string without_data_volume(std::string path) {
  constexpr std::string_view volume = "/System/Volumes/Data";
  if (path == volume || !is_within(path, volume)) return path;
  std::string usual = path.substr(volume.size());
  return is_one_file(path, usual) ? usual : path;
}

Result<std::string> find_own_executable() {
  std::array<char, 2 * PATH_MAX> path{};
  std::uint32_t size = path.size();
  if (_NSGetExecutablePath(path.data(), &size) != 0) return fail(codes::io_error, "cannot find this program");
  return CORDON_TRY(resolve_path(path.data())).path;
}

}  // namespace

const Conventions conventions{
    .list_separator = ':', .program_suffix = "", .shares_temp = true, .folds_names = true};

char** raw_environment() {
  return *_NSGetEnviron();
}

std::expected<pid_t, int> spawn_in_foreground(char* const* /*argv*/, char* const* /*variables*/,
                                              const std::vector<int>& /*descriptors*/) {
  return std::unexpected(ENOSYS);
}

int close_other_descriptors(posix_spawnattr_t& attributes, posix_spawn_file_actions_t& actions, int count) {
  short flags = 0;
  int error = posix_spawnattr_getflags(&attributes, &flags);
  if (error == 0) error = posix_spawnattr_setflags(&attributes, flags | POSIX_SPAWN_CLOEXEC_DEFAULT);
  for (int kept = 0; error == 0 && kept < count; ++kept)
    error = posix_spawn_file_actions_addinherit_np(&actions, kept);
  return error;
}

// Names match whatever their case or Unicode form, and realpath gives the stored ones.
void respell(std::string& path) {
  std::array<char, PATH_MAX> stored;
  for (std::string known = path; !is_root(known); known = parent_of(known)) {
    if (realpath(known.c_str(), stored.data()) == nullptr) continue;
    path = without_data_volume(stored.data()) + path.substr(known.size());
    return;
  }
}

std::vector<std::string> host_temp_directories() {
  std::vector<std::string> directories{"/private/tmp"};
  // The system's own tools use these even when TMPDIR names another. clang keeps its modules in the first.
  for (const int name : {_CS_DARWIN_USER_CACHE_DIR, _CS_DARWIN_USER_TEMP_DIR}) {
    std::array<char, PATH_MAX> users{};
    if (confstr(name, users.data(), users.size()) == 0) continue;
    if (const Result<ResolvedPath> resolved = resolve_path(users.data()))
      directories.push_back(resolved->path);
  }
  return directories;
}

Result<std::string> own_executable() {
  static const Result<std::string> path = find_own_executable();
  return path;
}

std::string_view seatbelt_program() {
  return "/usr/bin/sandbox-exec";
}

}  // namespace cordon::base
