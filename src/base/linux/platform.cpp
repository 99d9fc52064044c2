#include "base/posix/platform.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>

#include "base/conventions.hpp"
#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/listing.hpp"
#include "base/process.hpp"
#include "base/result.hpp"

namespace cordon::base {

const Conventions conventions{.list_separator = ':', .program_suffix = "", .shares_temp = true};

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  CORDON_TRY(check(pipe2(ends.data(), O_CLOEXEC), "make a pipe"));
  return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string signal_name(int number) {
  const char* const abbreviation = sigabbrev_np(number);
  return "SIG" + (abbreviation != nullptr ? abbreviation : std::to_string(number));
}

char** raw_environment() {
  return environ;
}

// posix_spawn resets each signal's handler with two system calls, a twentieth of a launch. No handler can run
// in this child, which has every signal blocked until exec resets them.
std::expected<pid_t, int> spawn_in_foreground(char* const* argv, char* const* variables,
                                              const std::vector<int>& descriptors) {
  struct Child {
    char* const* argv;
    char* const* variables;
    const std::vector<int>& descriptors;
    int error = 0;

    [[gnu::no_sanitize_address]] static int enter(void* opaque) {
      Child& own = *static_cast<Child*>(opaque);
      for (int at = 0; at < std::ssize(own.descriptors) && own.error == 0; ++at) {
        const int source = own.descriptors[at];
        const bool moves = at < 3 && at != source;
        if (source >= 0 && (moves ? dup2(source, at) : fcntl(source, F_SETFD, 0)) < 0) own.error = errno;
      }
      if (own.error == 0 && execve(own.argv[0], own.argv, own.variables) != 0) own.error = errno;
      return 127;
    }
  } child{argv, variables, descriptors};
  alignas(16) std::array<char, 32 << 10> stack;
  // The C library would leave out the two signals that it keeps for itself.
  const std::uint64_t all = UINT64_MAX;
  std::uint64_t usual = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &usual, sizeof all);
  const pid_t id = clone(Child::enter, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &child);
  const int error = id < 0 ? errno : child.error;
  if (id > 0 && error != 0) waitpid(id, nullptr, 0);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &usual, nullptr, sizeof usual);
  if (error != 0) return std::unexpected(error);
  return id;
}

int close_other_descriptors(posix_spawnattr_t& /*attributes*/, posix_spawn_file_actions_t& actions,
                            int count) {
  return posix_spawn_file_actions_addclosefrom_np(&actions, count);
}

void respell(std::string& /*path*/) {}

std::vector<std::string> host_temp_directories() {
  return {"/tmp"};
}

Result<std::string> own_executable() {
  static const Result<std::string> known = []() -> Result<std::string> {
    std::string path = link_target("/proc/self/exe");
    if (path.empty()) return system_failure("find this program through", "/proc/self/exe");
    return path;
  }();
  return known;
}

}  // namespace cordon::base
