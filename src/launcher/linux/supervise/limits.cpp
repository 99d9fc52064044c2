#include "launcher/linux/supervise/limits.hpp"

#include <csignal>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/capabilities.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/linux/watch/agent_commands.hpp"

namespace cordon::launcher {
namespace {

constexpr std::int64_t count_every_ms = 50;
/// Counting takes at most one part in this many of the keeper's time.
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

std::string read_about(pid_t process, std::string_view file) {
  return base::read_file(base::concat("/proc/", std::to_string(process), "/", file), 1 << 20).value_or("");
}

Descriptor open_in(int cgroup, const char* name) {
  return Descriptor(cgroup >= 0 ? openat(cgroup, name, O_RDONLY | O_CLOEXEC) : -1);
}

/// Reading also clears the event that poll has reported.
std::string read_from_start(const Descriptor& file) {
  return file && lseek(file.get(), 0, SEEK_SET) == 0 ? base::read_all(file.get(), PIPE_BUF).value_or("") : "";
}

void write_ending_preference(int directory, const std::string& process) {
  const Descriptor file(openat(directory, (process + "/oom_score_adj").c_str(), O_WRONLY | O_CLOEXEC));
  if (file) std::ignore = base::write_all(file.get(), "1000");
}

}  // namespace

void prefer_for_ending() {
  // With this capability, the value would become the least that the command can choose for itself.
  const Capabilities held = effective_capabilities();
  const Capabilities without = held & ~capability(CAP_SYS_RESOURCE);
  const bool must_drop = without != held && geteuid() == 0;
  if (must_drop && !set_capabilities(held, without)) return;
  write_ending_preference(AT_FDCWD, "/proc/self");
  if (must_drop) std::ignore = set_capabilities(held, held);
}

void prefer_for_ending(int writable_proc, pid_t process) {
  write_ending_preference(writable_proc, std::to_string(process));
}

Limits::Limits(const protocol::Plan& plan, int cgroup)
    : plan_(plan),
      cgroup_(cgroup),
      memory_events_(open_in(plan.memory_limit > 0 ? cgroup : -1, "memory.events")),
      process_events_(open_in(plan.process_limit > 0 ? cgroup : -1, "pids.events")) {
  if (plan.has_limits() && cgroup < 0) next_count_ = Deadline::in(count_every_ms);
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
  ending.peak =
      number_after(read_from_start(peak), "").value_or(is_memory ? plan_.memory_limit : plan_.process_limit);
  return true;
}

bool Limits::count(const std::vector<pid_t>& processes, protocol::Ending& ending) const {
  std::uint64_t threads = 0;
  std::uint64_t bytes = 0;
  std::map<pid_t, std::uint64_t> resident;
  for (const pid_t process : processes) {
    const std::string status = read_about(process, "status");
    threads += sum_of(status, {"Threads:"});
    bytes += resident[process] = kibibyte * sum_of(status, {"RssAnon:", "RssShmem:", "VmSwap:"});
  }
  const auto exceeds = [&](protocol::Limit which, std::uint64_t used, std::int64_t limit) {
    if (limit == 0 || std::cmp_less_equal(used, limit)) return false;
    ending.exceeded = which;
    ending.peak = used;
    return true;
  };
  if (exceeds(protocol::Limit::processes, threads, plan_.process_limit)) return true;
  if (plan_.memory_limit == 0 || std::cmp_less_equal(bytes, plan_.memory_limit)) return false;
  // That sum has a page again for each process that shares it. The exact one takes far longer.
  bytes = 0;
  for (const auto& [process, own_bytes] : resident) {
    const std::string shares = read_about(process, "smaps_rollup");
    bytes += shares.empty() && kill(process, 0) == 0
                 ? own_bytes
                 : kibibyte * sum_of(shares, {"Pss_Anon:", "Pss_Shmem:", "SwapPss:"});
  }
  return exceeds(protocol::Limit::memory, bytes, plan_.memory_limit);
}

bool Limits::check(protocol::Ending& ending) {
  if (cgroup_ >= 0) return check_events(ending);
  const auto started = std::chrono::steady_clock::now();
  std::map<pid_t, std::vector<pid_t>> commands;
  for (const pid_t process : descendants())
    commands[plan_.is_agent ? command_leader_of(process) : 0].push_back(process);
  for (const auto& [leader, processes] : commands) {
    if ((plan_.is_agent && leader == 0) || !count(processes, ending)) continue;
    if (!plan_.is_agent) return true;
    kill(-leader, SIGKILL);
    for (const pid_t process : processes) kill(process, SIGKILL);
  }
  const auto spent = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - started);
  next_count_ = Deadline::in(std::max(count_every_ms, rest_per_count * spent.count()));
  return false;
}

}  // namespace cordon::launcher
