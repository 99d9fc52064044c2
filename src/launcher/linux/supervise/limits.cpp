#include "launcher/linux/supervise/limits.hpp"

#include <linux/kcmp.h>

#include <csignal>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/linux/proc_files.hpp"
#include "launcher/linux/supervise/process_tree.hpp"

namespace cordon::launcher {
namespace {

constexpr std::int64_t count_every_ms = 50;
/// Counting takes at most one part in this many of the keeper's time.
constexpr std::int64_t rest_per_count = 10;
constexpr std::uint64_t kibibyte = 1024;
constexpr std::string_view first_to_end = "1000";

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

std::uint64_t bytes_in(const ProcFields& fields, std::initializer_list<std::string_view> names) {
  std::uint64_t sum = 0;
  for (const std::string_view name : names) sum += fields.first(name).value_or(0) * kibibyte;
  return sum;
}

std::uint64_t resident_in(const ProcFields& status) {
  return bytes_in(status, {"RssAnon", "RssShmem", "VmSwap"});
}

/// Once the first thread has exited, only the others show the memory.
ProcFields memory_fields_of(pid_t process, std::string_view file, std::string_view expected) {
  ProcFields fields(process, file);
  if (fields.first(expected)) return fields;
  for (const std::string& thread : base::list_directory(proc_path(process, "task"))) {
    if (ProcFields its(process, base::concat("task/", thread, "/", file)); its.first(expected)) return its;
  }
  return fields;
}

/// Each page is divided among the processes that have it.
std::uint64_t exact_memory_of(const std::vector<pid_t>& processes) {
  std::uint64_t bytes = 0;
  for (const pid_t process : processes) {
    // Until it starts its program, a child of vfork shows all of its parent's memory as its own.
    if (syscall(SYS_kcmp, process, ProcFields(process).first("PPid").value_or(0), KCMP_VM, 0, 0) == 0)
      continue;
    const ProcFields shares = memory_fields_of(process, "smaps_rollup", "Pss");
    bytes += shares.first("Pss") ? bytes_in(shares, {"Pss_Anon", "Pss_Shmem", "SwapPss"})
                                 : resident_in(memory_fields_of(process, "status", "RssAnon"));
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
  const bool is_memory = ProcFields(read_from_start(memory_events_)).first("oom") > 0U;
  const bool is_processes = ProcFields(read_from_start(process_events_)).first("max") > 0U;
  if (!is_memory && !is_processes) return false;
  ending.exceeded = is_memory ? protocol::Limit::memory : protocol::Limit::processes;
  // Kernels before 6.1 may lack these.
  const Descriptor peak = open_in(cgroup_, is_memory ? "memory.peak" : "pids.peak");
  ending.peak = ProcFields("peak " + read_from_start(peak))
                    .first("peak")
                    .value_or(is_memory ? plan_.processes.memory_limit : plan_.processes.process_limit);
  return true;
}

bool Limits::count(const std::vector<pid_t>& processes, protocol::Ending& ending) const {
  std::uint64_t threads = 0;
  std::uint64_t bytes = 0;
  for (const pid_t process : processes) {
    const ProcFields status = memory_fields_of(process, "status", "RssAnon");
    threads += status.first("Threads").value_or(0);
    bytes += resident_in(status);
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
