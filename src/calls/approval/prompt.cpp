#include "base/path.hpp"
#include "base/text.hpp"
#include "calls/approval/mode_roots.hpp"
#include "cordon/approval.hpp"

namespace cordon {
namespace {

constexpr std::size_t label_width = 17;
// Past either, the start of a command may have scrolled away.
constexpr std::size_t long_in_bytes = 800;
constexpr std::ptrdiff_t long_in_lines = 10;

/// Further lines get a bar, so that none can pass for a field of the prompt.
void add_field(std::string& prompt, std::string_view label, std::string_view text) {
  std::string margin = base::concat("  ", label, ":");
  margin.resize(label_width, ' ');
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    prompt += base::concat(margin, base::inert(line), "\n");
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    margin = std::string(label_width - 2, ' ') + "| ";
  }
}

void add_each(std::string& prompt, std::string_view label, const std::vector<std::string>& entries) {
  for (const std::string& entry : entries) add_field(prompt, label, base::shell_word(entry));
}

void add_mode(std::string& prompt, Mode mode, const Escalation& escalation) {
  const Policy& policy = escalation.policy().policy;
  const std::string meaning =
      mode == Mode::danger_full_access
          ? "no sandbox at all"
          : base::concat("may write ", base::shell_word(policy.workspace),
                         policy.cache_home.empty() ? "" : ", its caches", " and the temp area");
  add_field(prompt, "Run under", base::concat(to_string(mode), " (", meaning, ")"));
  for (const PathRule& root : approval::roots_opened_by_mode(escalation)) {
    if (root.rule == rules::grant || root.rule == rules::git)
      add_field(prompt, "May write", base::shell_word(root.path));
  }
}

void add_socket(std::string& prompt, const std::string& socket) {
  const bool is_one = socket.starts_with('@') || base::kind_of(socket) == base::FileKind::other;
  add_field(prompt, "May use",
            base::concat(base::shell_word(socket), is_one ? "" : " (every socket at or below it)"));
}

}  // namespace

std::string render_prompt(const Escalation& escalation) {
  const Call& call = escalation.call();
  const Widening& widening = escalation.widening();
  std::string prompt = base::concat("This ", base::quote(call.tool), " call asks for more than ",
                                    to_string(escalation.policy().policy.mode), " allows.\n");
  // What is granted comes last, where no length of untrusted text can push it off the screen.
  add_field(prompt, "Justification", escalation.justification());
  add_field(prompt, "Detail", call.detail);
  add_field(prompt, "Command", call.command);
  if (call.command.size() > long_in_bytes || std::ranges::count(call.command, '\n') > long_in_lines) {
    add_field(prompt, "Note",
              base::concat("the command is ", std::to_string(call.command.size()),
                           " bytes long; scroll up to read all of it"));
  }
  add_field(prompt, "File", base::inert(call.path));
  add_field(prompt, "Directory", base::inert(call.directory));
  if (widening.mode) add_mode(prompt, *widening.mode, escalation);
  add_each(prompt, "May write", widening.write);
  add_each(prompt, "May read", widening.read);
  for (const std::string& socket : widening.sockets) add_socket(prompt, socket);
  add_each(prompt, "May reach", widening.hosts);
  return prompt;
}

}  // namespace cordon
