#include <algorithm>

#include "base/path.hpp"
#include "base/text.hpp"
#include "calls/approval/grant_scope.hpp"
#include "cordon/approval.hpp"
#include "execution/remote/remote.hpp"
#include "policy/guard_reasons.hpp"

// Some clients show only the first three lines of a question, each cut at the width of the screen. So the
// first line says what a yes grants and the second what will run, and a line that may be cut says so at its
// start, before any text that a model chose.

namespace cordon {
namespace {

using base::concat;
using base::counted;
using Texts = std::vector<std::string>;

constexpr std::size_t label_width = 17;
/// What any display is taken to show of a line. It counts bytes, of which a character has at least one for
/// each of its columns.
constexpr std::size_t narrow_width = 60;
/// Keeps a display that wraps from giving all its room to one line.
constexpr std::size_t headline_width = 120;
// Past either, the first lines may have scrolled off a terminal.
constexpr std::size_t long_in_bytes = 800;
constexpr std::ptrdiff_t long_in_lines = 14;

/// Takes inert text.
std::string clipped(std::string line) {
  if (line.size() <= headline_width) return line;
  std::size_t end = headline_width;
  while ((line[end] & 0xc0) == 0x80) --end;
  return line.substr(0, end) + "...";
}

/// Further lines get a bar, so that none can pass for a field of the prompt.
void add_field(std::string& prompt, std::string_view label, std::string_view text) {
  std::string margin = concat("  ", label, ":");
  margin.resize(label_width, ' ');
  for (const std::string_view line : base::lines_of(text)) {
    prompt += concat(margin, base::inert(line), "\n");
    margin = std::string(label_width - 2, ' ') + "| ";
  }
}

/// Paths or hosts of one kind that a yes grants.
struct Grants {
  std::string verb;
  std::string_view noun;
  std::string_view label;
  /// As they are shown.
  Texts entries;
};

class Question {
 public:
  Question(const Escalation& escalation, Display display)
      : escalation_(escalation),
        waiting_(escalation.waiting()),
        call_(escalation.call()),
        sure_width_(display == Display::wraps ? headline_width : narrow_width),
        cut_(display == Display::wraps ? "whole below" : "may be cut"),
        machine_(remote::machine_of(escalation.policy().policy.target)) {
    const Widening& widening = escalation.widening();
    Texts written = widening.write;
    for (const PathRule& root : approval::roots_opened_by_mode(escalation)) {
      if (root.rule == rules::grant || root.rule == rules::git) written.push_back(root.path);
    }
    guarded_ = machine_->guards_lifted_by(escalation.policy().policy, widening)
                   .value_or(std::vector<policy::LiftedGuard>{
                       {call_.directory, "", "cordon could not check what is guarded"}});
    const bool lifts_protection =
        std::ranges::count(guarded_, rules::protect, &policy::LiftedGuard::rule) > 0;
    if (!waiting_.command.empty()) call_.command = waiting_.command;
    if (waiting_.is_on_agents_settings) {
      for (policy::LiftedGuard& guard : guarded_) {
        if (guard.rule == rules::protect)
          guard.reason = waiting_.agent + " obeys it, outside the sandbox too";
      }
    }
    add_grants(verb_for_writing(lifts_protection), "path", "May write", written);
    add_grants("reading HIDDEN", "path", "May read", widening.read);
    add_grants("using", "socket", "May use", widening.sockets);
    add_grants("reaching", "host", "May reach", widening.hosts);
    const bool is_here = escalation.policy().policy.target.empty();
    add_grants(is_here ? "reaching your local" : "reaching", "port", "May reach", widening.local_ports);
    add_grants(is_here ? "serving on your local" : "serving on", "port", "May serve on", widening.publish);
  }

  std::string render() && {
    const std::string head = concat(grant_line(), "\n", subject_line(), "\n");
    std::string prompt = head;
    const std::string directory = base::inert(call_.directory);
    const bool fits = label_width + directory.size() <= sure_width_ || sure_width_ == headline_width;
    prompt += concat(fits ? "  Directory:     " : "  Directory [may be cut]: ", directory, "\n");
    add_field(prompt, "In", escalation_.policy().policy.target);
    const std::string asker =
        waiting_.agent.empty() ? concat("the ", base::quote(call_.tool), " call") : waiting_.agent;
    add_field(prompt, "Asked by", concat(asker, " under ", to_string(escalation_.policy().policy.mode)));
    if (const std::string& workspace = escalation_.policy().policy.workspace; workspace != call_.directory)
      add_field(prompt, "Project", base::inert(workspace));
    for (const policy::LiftedGuard& guard : guarded_)
      add_field(prompt, "Guarded", concat(base::shell_word(guard.path), ": ", guard.reason));
    add_field(prompt, escalation_.is_start() ? "Why" : "Justification", escalation_.justification());
    if (escalation_.is_start() && escalation_.can_be_kept() && !approval::is_key_use(escalation_))
      add_field(prompt, "If kept", "it allows this exact command line in this directory");
    add_field(prompt, waiting_.is_one_change ? "Change" : "Detail", call_.detail);
    if (is_subject_cut_) add_field(prompt, "Whole command", call_.command);
    if (is_subject_cut_ || !call_.command.empty()) add_field(prompt, "File", base::inert(call_.path));
    if (is_grant_cut_ || escalation_.widening().mode == Mode::workspace_write) add_whole_grant(prompt);
    if (prompt.size() > long_in_bytes || std::ranges::count(prompt, '\n') > long_in_lines)
      prompt += concat("Once more, since the above is long:\n", head);
    return prompt;
  }

 private:
  [[nodiscard]] std::string verb_for_writing(bool lifts_protection) const {
    if (waiting_.is_on_agents_settings)
      return concat(waiting_.is_one_change ? "this change to " : "any change to ", waiting_.agent,
                    "'s settings in");
    if (waiting_.is_one_change) return "this change to PROTECTED";
    if (lifts_protection) return waiting_.deletes ? "deleting and writing PROTECTED" : "writing PROTECTED";
    return waiting_.deletes ? "deleting and writing in" : "writing";
  }

  void add_grants(std::string_view verb, std::string_view noun, std::string_view label, Texts entries) {
    if (entries.empty()) return;
    for (std::string& entry : entries) {
      const bool is_many =
          noun == "socket" && !entry.starts_with('@') &&
          machine_->resolve(entry, "/").value_or(base::ResolvedPath()).kind != base::FileKind::other;
      entry = concat(noun == "port" ? "port " : "", base::shell_word(entry),
                     is_many ? " (every socket at or below it)" : "");
    }
    grants_.push_back({std::string(verb), noun, label, std::move(entries)});
  }

  std::string grant_line() {
    const std::optional<Mode> mode = escalation_.widening().mode;
    const std::string& target = escalation_.policy().policy.target;
    const std::string place = target.empty() ? "" : " in " + target;
    if (escalation_.is_start()) return start_line(place);
    if (mode == Mode::danger_full_access)
      return clipped(concat("Allow danger-full-access, with no sandbox at all", place, "?"));
    Texts named;
    Texts counts;
    Texts entries;
    if (mode) named = counts = {"workspace-write (workspace and temp area)"};
    for (const Grants& kind : grants_) {
      named.push_back(concat(kind.verb, " ", base::join(kind.entries, ", ")));
      counts.push_back(concat(kind.verb, " ", counted(kind.entries.size(), kind.noun)));
      base::append(entries, kind.entries);
    }
    std::string line = concat("Allow ", base::join(named, "; "), place, "?");
    if (line.size() <= sure_width_) return line;
    is_grant_cut_ = true;
    if (mode) counts[0] = "workspace-write";
    // The counts come first, so that no length of path can hide that there is another grant.
    const bool is_one = !mode && entries.size() == 1;
    return clipped(concat(
        "Allow [", cut_, "] ",
        is_one ? named[0] : concat(base::join(counts, ", "), ": ", base::join(entries, ", ")), place, "?"));
  }

  [[nodiscard]] std::string start_line(const std::string& place) const {
    if (escalation_.effect().empty()) return clipped(concat("Allow this command to run", place, "?"));
    const std::string rest = concat(": ", base::inert(escalation_.effect()), place, "?");
    const std::string start =
        approval::is_key_use(escalation_) ? "Allow, with your key" : "Allow, with no undo";
    return start.size() + rest.size() <= sure_width_ ? start + rest
                                                     : clipped(concat(start, " [", cut_, "]", rest));
  }

  std::string subject_line() {
    const bool is_file = call_.command.empty();
    const std::string_view label = is_file ? "File" : "Command";
    const std::string& subject = is_file ? call_.path : call_.command;
    const std::string shown = base::inert(subject);
    Texts warnings;
    const auto line = [&] {
      return concat(label, warnings.empty() ? "" : concat(" [", base::join(warnings, ", "), "]"), ": ",
                    shown);
    };
    if (!call_.detail.empty() && !waiting_.is_one_change) warnings.emplace_back("details below");
    const auto lines = static_cast<std::size_t>(std::ranges::count(subject, '\n')) + 1;
    is_subject_cut_ = lines > 1 || line().size() > sure_width_;
    if (lines > 1) warnings.insert(warnings.begin(), counted(lines, "line"));
    if (line().size() > sure_width_)
      warnings.insert(warnings.begin(), concat(counted(subject.size(), "byte"), ", ", cut_));
    return clipped(line());
  }

  void add_whole_grant(std::string& prompt) const {
    const Policy& policy = escalation_.policy().policy;
    if (escalation_.widening().mode) {
      add_field(prompt, "Run under",
                concat("workspace-write (may write ", base::shell_word(policy.workspace),
                       policy.cache_home.empty() ? "" : ", its caches", " and the temp area)"));
    }
    for (const Grants& kind : grants_) {
      for (const std::string& entry : kind.entries) add_field(prompt, kind.label, entry);
    }
  }

  const Escalation& escalation_;
  const Escalation::Waiting& waiting_;
  /// With the command that waits, in place of the whole agent.
  Call call_;
  const std::size_t sure_width_;
  /// What a line that is longer says of itself.
  const std::string_view cut_;
  const std::shared_ptr<Machine> machine_;
  std::vector<Grants> grants_;
  std::vector<policy::LiftedGuard> guarded_;
  bool is_grant_cut_ = false;
  bool is_subject_cut_ = false;
};

}  // namespace

std::string render_prompt(const Escalation& escalation, Display display) {
  return Question(escalation, display).render();
}

}  // namespace cordon
