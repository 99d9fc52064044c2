#include "execution/launch_helpers/linux/limits.hpp"

#include <linux/kcmp.h>
#include <poll.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <map>

#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/linux/frames.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/launch_helpers/linux/cgroup.hpp"
#include "launcher/linux/kernel.hpp"
#include "launcher/protocol/messages.hpp"
#include "launcher/system/linux/process_tree.hpp"

namespace cordon::launch_helpers {
namespace {

constexpr std::int64_t count_every_ms = 50;
/// Counting takes at most one part in this many of the time.
constexpr std::int64_t rest_per_count = 10;
constexpr std::uint64_t kibibyte = 1024;

/// The number after `name` at the start of a line.
std::optional<std::uint64_t> number_after(const std::string& text, std::string_view name) {
  const std::size_t line = ("\n" + text).find(base::concat("\n", name));
  const std::size_t start = line == std::string::npos ? line : text.find_first_of("0123456789", line);
  if (start == std::string::npos) return std::nullopt;
  return base::parse_number<std::uint64_t>(text.substr(start, text.find_first_of(" \n", start) - start));
}

std::uint64_t sum_of(const std::string& text, std::initializer_list<std::string_view> names) {
  std::uint64_t sum = 0;
  for (const std::string_view name : names) sum += number_after(text, name).value_or(0);
  return sum;
}

std::uint64_t resident_in(const std::string& status) {
  return sum_of(status, {"RssAnon:", "RssShmem:", "VmSwap:"});
}

std::string read_about(const std::string& directory, std::string_view file) {
  return base::read_file(base::concat(directory, "/", file), 1 << 20).value_or("");
}

base::Descriptor open_in(const std::string& cgroup, const char* name) {
  return base::Descriptor(cgroup.empty() ? -1
                                         : open(base::child_of(cgroup, name).c_str(), O_RDONLY | O_CLOEXEC));
}

/// Reading also clears the event that poll has reported.
std::string read_from_start(const base::Descriptor& file) {
  return file && lseek(file.get(), 0, SEEK_SET) == 0 ? base::read_all(file.get(), PIPE_BUF).value_or("") : "";
}

/// Once the first thread has exited, only the others show the memory.
std::string memory_directory_of(pid_t process, std::string& status) {
  std::string own = base::concat("/proc/", std::to_string(process));
  status = read_about(own, "status");
  if (status.contains("\nRssAnon:")) return own;
  for (const std::string& thread : base::list_directory(own + "/task")) {
    std::string directory = base::concat(own, "/task/", thread);
    if (std::string its = read_about(directory, "status"); its.contains("\nRssAnon:")) {
      status = std::move(its);
      return directory;
    }
  }
  return own;
}

/// Each page is divided among the processes that have it.
std::uint64_t exact_memory_of(const std::vector<pid_t>& processes) {
  std::uint64_t bytes = 0;
  for (const pid_t process : processes) {
    std::string status;
    const std::string directory = memory_directory_of(process, status);
    // Until it starts its program, a child of vfork shows all of its parent's memory as its own.
    if (syscall(SYS_kcmp, process, number_after(status, "PPid:").value_or(0), KCMP_VM, 0, 0) == 0) continue;
    const std::string shares = read_about(directory, "smaps_rollup");
    bytes += kibibyte * (shares.empty() ? resident_in(read_about(directory, "status"))
                                        : sum_of(shares, {"Pss_Anon:", "Pss_Shmem:", "SwapPss:"}));
  }
  return bytes;
}

/// The process that sends the next byte, by its id here. 0 at the end of the stream.
pid_t sender_of_byte() {
  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  msghdr message{
      .msg_iov = &content, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  ucred sender{};
  if (recvmsg(STDIN_FILENO, &message, 0) == 1 && CMSG_FIRSTHDR(&message) != nullptr)
    std::memcpy(&sender, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof sender);
  return sender.pid;
}

class Limits {
 public:
  /// `cgroup` may be empty.
  Limits(const protocol::Plan& plan, std::string cgroup) : plan_(plan), cgroup_(std::move(cgroup)) {}

  /// Returns when the command is to be ended, or has gone. The result has the limit and the peak, if any.
  protocol::Ending watch(pid_t keeper) {
    std::array<pollfd, 3> sources{
        {{STDIN_FILENO, POLLIN, 0}, {memory_events_.get(), POLLPRI, 0}, {process_events_.get(), POLLPRI, 0}}};
    for (protocol::Ending ending;;) {
      poll(sources.data(), sources.size(), cgroup_.empty() ? static_cast<int>(pause_ms_) : -1);
      if (check_events(ending) || sources[0].revents != 0 || (cgroup_.empty() && count_below(keeper, ending)))
        return ending;
    }
  }

 private:
  // Each is true if a limit was passed.
  bool check_events(protocol::Ending& ending) const;
  bool count(const std::vector<pid_t>& processes, protocol::Ending& ending) const;
  bool count_below(pid_t keeper, protocol::Ending& ending);

  const protocol::Plan& plan_;
  std::string cgroup_;
  base::Descriptor memory_events_ = open_in(plan_.processes.memory_limit > 0 ? cgroup_ : "", "memory.events");
  base::Descriptor process_events_ = open_in(plan_.processes.process_limit > 0 ? cgroup_ : "", "pids.events");
  std::int64_t pause_ms_ = count_every_ms;
};

bool Limits::check_events(protocol::Ending& ending) const {
  const bool is_memory = number_after(read_from_start(memory_events_), "oom ") > 0U;
  const bool is_processes = number_after(read_from_start(process_events_), "max ") > 0U;
  if (!is_memory && !is_processes) return false;
  ending.exceeded = is_memory ? protocol::Limit::memory : protocol::Limit::processes;
  // Kernels before 6.1 may lack these.
  const base::Descriptor peak = open_in(cgroup_, is_memory ? "memory.peak" : "pids.peak");
  ending.peak = number_after(read_from_start(peak), "")
                    .value_or(is_memory ? plan_.processes.memory_limit : plan_.processes.process_limit);
  return true;
}

bool Limits::count(const std::vector<pid_t>& processes, protocol::Ending& ending) const {
  std::uint64_t threads = 0;
  std::uint64_t bytes = 0;
  for (const pid_t process : processes) {
    std::string status;
    memory_directory_of(process, status);
    threads += sum_of(status, {"Threads:"});
    bytes += kibibyte * resident_in(status);
  }
  const auto exceeds = [&](protocol::Limit which, std::uint64_t used, std::int64_t limit) {
    if (limit == 0 || std::cmp_less_equal(used, limit)) return false;
    ending.exceeded = which;
    ending.peak = used;
    return true;
  };
  if (exceeds(protocol::Limit::processes, threads, plan_.processes.process_limit)) return true;
  if (plan_.processes.memory_limit == 0 || std::cmp_less_equal(bytes, plan_.processes.memory_limit))
    return false;
  // That sum has a page again for each process that shares it. The exact one takes far longer, and can be too
  // high if a process exits meanwhile.
  if (std::cmp_less_equal(exact_memory_of(processes), plan_.processes.memory_limit)) return false;
  return exceeds(protocol::Limit::memory, exact_memory_of(processes), plan_.processes.memory_limit);
}

bool Limits::count_below(pid_t keeper, protocol::Ending& ending) {
  const auto started = std::chrono::steady_clock::now();
  std::map<pid_t, std::vector<pid_t>> commands;
  for (const pid_t process : launcher::descendants_of(keeper))
    commands[plan_.processes.is_agent ? launcher::command_leader_of(process, keeper) : 0].push_back(process);
  for (const auto& [leader, processes] : commands) {
    if ((plan_.processes.is_agent && leader == 0) || !count(processes, ending)) continue;
    if (!plan_.processes.is_agent) return true;
    kill(-leader, SIGKILL);
    for (const pid_t process : processes) kill(process, SIGKILL);
  }
  const auto spent = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - started);
  pause_ms_ = std::max(count_every_ms, rest_per_count * spent.count());
  return false;
}

}  // namespace

Result<> keep_limits(const protocol::Plan& plan, const std::function<void(const protocol::Strings&)>& ready) {
  Cgroup cgroup;
  const std::string path = cgroup.make(plan);
  if (path.empty() && !launcher::proc_is_ours())
    return fail(codes::sandbox_unavailable, "limits need a cgroup, or a /proc of this PID namespace");
  const int on = 1;
  CORDON_TRY(
      base::check(setsockopt(STDIN_FILENO, SOL_SOCKET, SO_PASSCRED, &on, sizeof on), "hear the keeper"));
  Limits limits(plan, path);
  ready(path.empty() ? protocol::Strings() : protocol::Strings{path});
  const pid_t keeper = sender_of_byte();
  if (keeper == 0) return {};
  base::send_frame(STDIN_FILENO, base::encode(limits.watch(keeper)));
  // The cgroup can go only once it is empty.
  std::ignore = sender_of_byte();
  return {};
}

}  // namespace cordon::launch_helpers
