#include "launcher/linux/watch/agent_commands.hpp"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/text.hpp"
#include "launcher/journal/posix/disk.hpp"
#include "launcher/linux/proc_files.hpp"
#include "launcher/linux/supervise/process_tree.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_members = 4096;

/// /proc tells until the agent has waited for the process, and after that only Linux 6.15 does.
int wait_status_of(pid_t process, int handle) {
  const std::string line = read_proc_file(process, "stat");
  if (line.contains(") Z "))
    return base::parse_number<int>(base::split(line.substr(line.rfind(' ') + 1), '\n').at(0)).value_or(-1);
  constexpr std::uint32_t exit_wanted = 1 << 3;
  // struct pidfd_info, which starts with a mask and ends with the status.
  std::array<std::uint32_t, 16> info{exit_wanted};
  const bool is_known =
      ioctl(handle, _IOWR(0xff, 11, decltype(info)), info.data()) == 0 && (info[0] & exit_wanted) != 0;
  return is_known ? static_cast<int>(info.back()) : -1;
}

bool runs_script(const std::vector<std::string>& words) {
  const auto is_flag = [](const std::string& word) { return word == "-c" || word == "-lc"; };
  return !words.empty() && words[0].ends_with("sh") && std::ranges::any_of(words, is_flag);
}

}  // namespace

KnownCommandPointer AgentCommands::begin_command(std::vector<std::string> words, pid_t leader,
                                                 pid_t process) {
  if (words.empty()) words.emplace_back();
  own_ = std::make_shared<KnownCommand>(*own_);
  running_.push_back({++commands_, process, base::Descriptor(syscall(SYS_pidfd_open, process, 0))});
  report_(protocol::AgentRan{commands_, words, own_->prompt, own_->prompt_text});
  return std::make_shared<KnownCommand>(
      KnownCommand{std::move(words), own_->prompt, own_->prompt_text, leader, commands_});
}

std::vector<pollfd> AgentCommands::report_endings() {
  std::vector<pollfd> sources;
  std::erase_if(running_, [&](const Running& command) {
    pollfd gone{command.handle.get(), POLLIN, 0};
    const bool has_ended = !command.handle || poll(&gone, 1, 0) > 0;
    has_ended ? report_(protocol::AgentRan{.number = command.number,
                                           .has_ended = true,
                                           .wait_status = wait_status_of(command.process, gone.fd)})
              : sources.push_back(gone);
    return has_ended;
  });
  return sources;
}

void AgentCommands::mark_prompt(std::string text) {
  own_ = std::make_shared<KnownCommand>(
      KnownCommand{.prompt = own_->prompt + 1, .prompt_text = std::move(text)});
}

KnownCommandPointer AgentCommands::classify(pid_t thread, const std::vector<std::string>* arguments) {
  const Lineage own = lineage_of(thread);
  KnownCommandPointer command;
  Lineage lineage = own;
  for (pid_t above = thread; !command && lineage.parent > 0 && above != getpid();) {
    const auto known = members_.find(above);
    if (known != members_.end() && known->second.start_time == lineage.start_time)
      command = known->second.command;
    above = lineage.parent;
    if (!command) lineage = lineage_of(above);
  }
  const pid_t leader = command && command->leader != 0 ? 0 : command_leader_of(thread);
  if (leader != 0) {
    // A session or group keeps its id from being used again, so its leader is known even after it has gone.
    Member& first = members_[leader];
    const std::uint64_t start_time = lineage_of(leader).start_time;
    if (!first.command || first.command->leader == 0 || (start_time != 0 && start_time != first.start_time)) {
      const std::string line =
          leader == thread && arguments != nullptr ? "" : read_proc_file(leader, "cmdline");
      const std::vector<std::string_view> words = base::split(line, '\0');
      first = {start_time, begin_command(words.empty() && arguments != nullptr
                                             ? *arguments
                                             : std::vector<std::string>(words.begin(), words.end()),
                                         leader, leader)};
    }
    command = first.command;
  } else if (!command && arguments != nullptr && own.parent != getpid() && runs_script(*arguments)) {
    command = begin_command(*arguments, 0, thread);
  }
  if (members_.size() >= max_members) {
    std::erase_if(members_, [](const auto& member) {
      return kill(member.first, 0) != 0 && kill(-member.first, 0) != 0;
    });
  }
  members_[thread] = {own.start_time, command, journal::current_time()};
  return command;
}

void AgentCommands::note_start(pid_t process, const std::vector<std::string>& arguments) {
  std::ignore = classify(process, &arguments);
}

KnownCommandPointer AgentCommands::command_of(pid_t thread) {
  // No id comes round again so soon.
  constexpr std::int64_t fresh_for = 100'000'000;
  const auto known = members_.find(thread);
  const bool is_fresh = known != members_.end() && journal::current_time() - known->second.seen < fresh_for;
  const KnownCommandPointer command = is_fresh ? known->second.command : classify(thread, nullptr);
  return command ? command : own_;
}

pid_t AgentCommands::live_process_of(const KnownCommandPointer& command) {
  if (command->words.empty()) return 0;
  for (const pid_t process : descendants()) {
    if (lineage_of(process).parent > 0 && command_of(process) == command) return process;
  }
  return 0;
}

}  // namespace cordon::launcher
