#include "launcher/linux/supervise/limits.hpp"

#include <linux/kcmp.h>

#include <csignal>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/linux/watch/agent_commands.hpp"

namespace cordon::launcher {
namespace {

constexpr std::int64_t count_every_ms = 50;
/// Counting takes at most one part in this many of the keeper's time.
constexpr std::int64_t rest_per_count = 10;
constexpr std::uint64_t kibibyte = 1024;
constexpr std::string_view first_to_end = "1000";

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

Descriptor open_in(int cgroup, const char* name) {
  return Descriptor(cgroup >= 0 ? openat(cgroup, name, O_RDONLY | O_CLOEXEC) : -1);
}

/// Reading also clears the event that poll has reported.
std::string read_from_start(const Descriptor& file) {
  return file && lseek(file.get(), 0, SEEK_SET) == 0 ? base::read_all(file.get(), PIPE_BUF).value_or("") : "";
}

Descriptor open_ending_score(int writable_proc, const std::string& process) {
  return Descriptor(writable_proc >= 0
                        ? openat(writable_proc, (process + "/oom_score_adj").c_str(), O_RDWR | O_CLOEXEC)
                        : -1);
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

}  // namespace

EndingPreference::EndingPreference(int writable_proc) : file_(open_ending_score(writable_proc, "self")) {}

void EndingPreference::raise() {
  if (file_ && base::read_some(file_.get(), before_))
    std::ignore = base::write_all(file_.get(), first_to_end);
}

EndingPreference::~EndingPreference() {
  if (!before_.empty()) std::ignore = base::write_all(file_.get(), before_);
}

void prefer_for_ending(int writable_proc, pid_t process) {
  if (const Descriptor file = open_ending_score(writable_proc, std::to_string(process)))
    std::ignore = base::write_all(file.get(), first_to_end);
}

Limits::Limits(const protocol::Plan& plan, int cgroup)
    : plan_(plan),
      cgroup_(cgroup),
      memory_events_(open_in(plan.processes.memory_limit > 0 ? cgroup : -1, "memory.events")),
      process_events_(open_in(plan.processes.process_limit > 0 ? cgroup : -1, "pids.events")) {
  if (plan.processes.has_limits() && cgroup < 0) next_count_ = Deadline::in(count_every_ms);
}

std::array<pollfd, 2> Limits::sources() const {
  return {{{memory_events_.get(), POLLPRI, 0}, {process_events_.get(), POLLPRI, 0}}};
}

bool Limits::check_events(protocol::Ending& ending) const {
  const bool is_memory = number_after(read_from_start(memory_events_), "oom ") > 0U;
  const bool is_processes = number_after(read_from_start(process_events_), "max ") > 0U;
  if (!is_memory && !is_processes) return false;
  ending.exceeded = is_memory ? protocol::Limit::memory : protocol::Limit::processes;
  // Kernels before 6.1 may lack these.
  const Descriptor peak = open_in(cgroup_, is_memory ? "memory.peak" : "pids.peak");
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

bool Limits::check(protocol::Ending& ending) {
  if (cgroup_ >= 0) return check_events(ending);
  const auto started = std::chrono::steady_clock::now();
  std::map<pid_t, std::vector<pid_t>> commands;
  for (const pid_t process : descendants())
    commands[plan_.processes.is_agent ? command_leader_of(process) : 0].push_back(process);
  for (const auto& [leader, processes] : commands) {
    if ((plan_.processes.is_agent && leader == 0) || !count(processes, ending)) continue;
    if (!plan_.processes.is_agent) return true;
    kill(-leader, SIGKILL);
    for (const pid_t process : processes) kill(process, SIGKILL);
  }
  const auto spent = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - started);
  next_count_ = Deadline::in(std::max(count_every_ms, rest_per_count * spent.count()));
  return false;
}

}  // namespace cordon::launcher
