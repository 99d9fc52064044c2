#include "base/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/posix/platform.hpp"

namespace cordon::base {
namespace {

class SpawnSettings {
 public:
  explicit SpawnSettings(const SpawnRequest& request) {
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);
    sigset_t signals;
    sigemptyset(&signals);
    note(posix_spawnattr_setsigmask(&attributes, &signals));
    sigfillset(&signals);
    note(posix_spawnattr_setsigdefault(&attributes, &signals));
    note(posix_spawnattr_setflags(&attributes,
                                  POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));
    arrange_descriptors(request);
    if (!request.directory.empty())
      note(posix_spawn_file_actions_addchdir_np(&actions, request.directory.c_str()));
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }

  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_t actions{};
  int error = 0;

 private:
  void note(int returned) {
    if (error == 0) error = returned;
  }

  void arrange_descriptors(const SpawnRequest& request) {
    std::vector<int> sources = request.descriptors;
    if (sources.size() < 3) sources.resize(3, -1);
    const int count = static_cast<int>(sources.size());
    // A source that is also another's destination moves out of the way first.
    int spare = count;
    for (const int source : sources) spare = std::max(spare, source + 1);
    for (int target = 0; target < count; ++target) {
      if (sources[target] < 0 || sources[target] >= target) continue;
      note(posix_spawn_file_actions_adddup2(&actions, sources[target], spare));
      sources[target] = spare++;
    }
    for (int target = 0; target < count; ++target) {
      if (target < 3 && !request.terminal.empty()) {
        note(posix_spawn_file_actions_addopen(&actions, target, request.terminal.c_str(), O_RDWR, 0));
      } else if (sources[target] < 0) {
        note(posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0));
      } else {
        note(posix_spawn_file_actions_adddup2(&actions, sources[target], target));
      }
    }
    note(close_other_descriptors(attributes, actions, count));
  }
};

}  // namespace

void keep_exit_statuses() {
  std::signal(SIGCHLD, SIG_DFL);
}

ExitStatus decode_wait_status(int status) {
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

int encode_wait_status(const ExitStatus& status) {
  return status.signal.value_or(status.code.value_or(0) << 8);
}

std::expected<Process, int> Process::spawn(const SpawnRequest& request) {
  if (request.argv.empty()) return std::unexpected(EINVAL);
  const std::vector<char*> argv = c_strings(request.argv);
  const std::vector<char*> variables =
      request.environment ? c_strings(*request.environment) : std::vector<char*>{};
  char* const* const environment = request.environment ? variables.data() : raw_environment();
  if (request.is_foreground) {
    const std::expected<pid_t, int> id = spawn_in_foreground(argv.data(), environment, request.descriptors);
    if (!id) return std::unexpected(id.error());
    return Process(*id);
  }
  const SpawnSettings settings(request);
  if (settings.error != 0) return std::unexpected(settings.error);
  pid_t id = 0;
  const int error =
      posix_spawn(&id, argv[0], &settings.actions, &settings.attributes, argv.data(), environment);
  if (error != 0) return std::unexpected(error);
  return Process(id);
}

Process::~Process() {
  if (id_ <= 0) return;
  if (kill(-id_, SIGKILL) != 0) kill(id_, SIGKILL);
  wait();
}

void Process::signal(int number) const {
  if (id_ > 0) kill(id_, number);
}

bool Process::has_ended() const {
  siginfo_t change{};
  return id_ <= 0 || waitid(P_PID, id_, &change, WEXITED | WNOHANG | WNOWAIT) != 0 || change.si_pid != 0;
}

ExitStatus Process::wait() {
  const pid_t id = std::exchange(id_, -1);
  if (id <= 0) return {};
  int status = 0;
  while (waitpid(id, &status, 0) < 0) {
    if (errno != EINTR) return {};
  }
  return decode_wait_status(status);
}

}  // namespace cordon::base
