#include "base/posix/platform.hpp"

#include <cerrno>

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/portable/seatbelt_program.hpp"

extern "C" char** environ;

namespace cordon::base {

const Conventions conventions{.list_separator = ':', .program_suffix = "", .shares_temp = true};

char** raw_environment() {
  return environ;
}

std::expected<pid_t, int> spawn_in_foreground(char* const* /*argv*/, char* const* /*variables*/,
                                              const std::vector<int>& /*descriptors*/) {
  return std::unexpected(ENOSYS);
}

int close_other_descriptors(posix_spawnattr_t& /*attributes*/, posix_spawn_file_actions_t& actions,
                            int count) {
  return posix_spawn_file_actions_addclosefrom_np(&actions, count);
}

void respell(std::string& /*path*/) {}

std::vector<std::string> host_temp_directories() {
  return {resolved_or_same("/tmp")};
}

Result<std::string> own_executable() {
  for (const char* link : {"/proc/self/exe", "/proc/curproc/file", "/proc/self/path/a.out"}) {
    const Result<ResolvedPath> program = resolve_path(link);
    if (program && program->kind == FileKind::regular) return program->path;
  }
  return fail(codes::io_error, "cannot find this program without /proc; set CORDON_LAUNCHER");
}

std::string_view seatbelt_program() {
  return CORDON_SEATBELT_STAND_IN;
}

}  // namespace cordon::base
