#include "launcher/linux/watch/activity.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <map>
#include <thread>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/journal/linux/disk.hpp"
#include "launcher/linux/kernel.hpp"
#include "launcher/linux/supervise/process_tree.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_proc_bytes = std::size_t{64} << 20;
/// A call takes effect in microseconds, so a thread that has run for this long is past it.
constexpr std::int64_t longest_call_nanoseconds = 10'000'000;
constexpr std::chrono::milliseconds patience_with_running_threads{100};

bool is_at_work(pid_t process) {
  const std::string tasks = base::concat("/proc/", std::to_string(process), "/task/");
  return std::ranges::any_of(base::list_directory(tasks), [&](const std::string& task) {
    const std::string status =
        base::read_file(base::concat(tasks, task, "/status"), max_proc_bytes).value_or("");
    return status.contains("\nState:\tR") || status.contains("\nState:\tD");
  });
}

/// Adds the files that it can write without another call that the watch sees. False if there is no telling.
bool add_writable_files(pid_t process, std::set<std::string>& paths) {
  const std::string own = base::concat("/proc/", std::to_string(process), "/");
  const Descriptor descriptors = pin(AT_FDCWD, (own + "fd").c_str());
  const std::optional<std::vector<std::string>> numbers = journal::names_in(descriptors.get());
  const Result<std::string> maps = base::read_file(own + "maps", max_proc_bytes);
  if (!numbers || !maps) {
    return base::read_file(own + "status", max_proc_bytes).value_or("").contains("\nState:\tZ") ||
           has_ended(process);
  }
  for (const std::string& number : *numbers) {
    // The link's own mode says how the file was opened.
    const std::optional<journal::FileState> link = journal::look_at(descriptors.get(), number);
    if (!link) return false;
    if ((link->mode & S_IWUSR) != 0) paths.insert(link->target);
  }
  for (const std::string_view line : base::split(*maps, '\n')) {
    const std::size_t path = line.find('/');
    if (path == std::string_view::npos || line[line.find(' ') + 4] != 's') continue;
    // A newline in a name is shown like this, and so is this text itself.
    if (line.contains("\\012")) return false;
    paths.emplace(line.substr(path));
  }
  return true;
}

std::string first_word_of(pid_t thread, std::string_view file) {
  const std::string text =
      base::read_file(base::concat("/proc/", std::to_string(thread), "/", file), max_proc_bytes).value_or("");
  return text.substr(0, text.find_first_of(" \n"));
}

}  // namespace

bool has_ended(pid_t thread) {
  return kill(thread, 0) != 0 && errno == ESRCH;
}

bool is_any_process_at_work() {
  return std::ranges::any_of(descendants(), is_at_work);
}

// There is no telling for a moment while a process starts a program or exits.
std::optional<std::set<std::string>> writable_files() {
  constexpr int tries = 20;
  for (int attempt = 0; attempt < tries; ++attempt) {
    std::set<std::string> paths;
    if (std::ranges::all_of(descendants(), [&](pid_t process) { return add_writable_files(process, paths); }))
      return paths;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return std::nullopt;
}

std::set<pid_t> threads_still_in(std::vector<CallIdentity> calls) {
  std::set<pid_t> threads;
  std::map<pid_t, std::int64_t> first_run_times;
  const auto is_settled = [&](const CallIdentity& call) {
    if (has_ended(call.thread)) return true;
    if (const std::string waits_in = first_word_of(call.thread, "syscall"); waits_in != "running") {
      if (base::parse_number<int>(waits_in).value_or(call.syscall_number) == call.syscall_number)
        threads.insert(call.thread);
      return true;
    }
    const std::optional<std::int64_t> run_time =
        base::parse_number<std::int64_t>(first_word_of(call.thread, "schedstat"));
    return run_time && *run_time - first_run_times.try_emplace(call.thread, *run_time).first->second >
                           longest_call_nanoseconds;
  };
  const auto deadline = std::chrono::steady_clock::now() + patience_with_running_threads;
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    std::erase_if(calls, is_settled);
    if (calls.empty() || std::chrono::steady_clock::now() > deadline) break;
  }
  for (const CallIdentity& call : calls) threads.insert(call.thread);
  return threads;
}

}  // namespace cordon::launcher
