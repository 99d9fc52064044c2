#include "launcher/linux/watch/agent_commands.hpp"

#include <unistd.h>

#include <array>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/linux/watch/activity.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_remembered_commands = 4096;
constexpr std::size_t max_script_bytes = std::size_t{8} << 20;
constexpr std::size_t max_command_label_bytes = 200;

std::string unwrapped(std::string script, const std::vector<std::string>& wrapper) {
  for (std::size_t pair = 0; pair + 1 < wrapper.size(); pair += 2) {
    const std::size_t start = script.find(wrapper[pair]);
    const std::size_t end = script.rfind(wrapper[pair + 1]);
    if (start == std::string::npos || end == std::string::npos || end < start + wrapper[pair].size())
      continue;
    script = script.substr(0, end).substr(start + wrapper[pair].size());
    if (wrapper[pair].ends_with('\'')) base::replace_all(script, "'\"'\"'", "'");
    break;
  }
  return script;
}

}  // namespace

pid_t command_leader_of(pid_t thread) {
  if (const pid_t session = getsid(thread); session > 0 && session != getsid(0)) return session;
  const pid_t group = getpgid(thread);
  return group > 0 && group != getpgid(0) ? group : 0;
}

std::optional<std::string> AgentCommands::starts_step(pid_t thread) {
  const pid_t leader = command_leader_of(thread);
  if (leader == current_) return std::nullopt;
  if (seen_.size() >= max_remembered_commands) std::erase_if(seen_, has_ended);
  // One that runs on in the background would otherwise cut every later command to pieces.
  const bool is_known = leader != 0 && !seen_.insert(leader).second;
  if (is_known && current_.value_or(0) != 0 && !has_ended(*current_)) return std::nullopt;
  current_ = leader;
  return leader == 0 ? own_label_ + " (its own tools)" : label_of(leader) + (is_known ? " (continued)" : "");
}

std::string AgentCommands::label_of(pid_t leader) const {
  const std::string line =
      base::read_file(base::concat("/proc/", std::to_string(leader), "/cmdline"), max_script_bytes)
          .value_or("");
  std::vector<std::string> words;
  for (const std::string_view word : base::split(line, '\0')) words.emplace_back(word);
  if (!words.empty() && words.back().empty()) words.pop_back();
  if (words.empty()) return own_label_ + " (a command in the background)";
  const auto flag = std::ranges::find_first_of(words, std::array{"-c", "-lc"});
  const auto operand =
      std::find_if(flag, words.end(), [](const std::string& word) { return !word.starts_with('-'); });
  const bool is_script = words[0].ends_with("sh") && operand != words.end();
  const std::string script = is_script ? unwrapped(*operand, wrapper_) : "";
  for (std::string& word : words) word = base::shell_word(word.substr(0, max_command_label_bytes));
  const std::string text = is_script ? script : base::join(words, " ");
  return base::inert(text.substr(0, max_command_label_bytes)) +
         (text.size() > max_command_label_bytes ? "..." : "");
}

}  // namespace cordon::launcher
