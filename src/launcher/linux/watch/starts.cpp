// The judge's part in the rules on commands. It knows only which programs concern the host.
//
// A start is checked at its execve, where it can simply fail. Without CAP_SYS_PTRACE, the watch cannot read
// that of a caller which forbids tracing. Each new program is then stopped once more as it begins, and is
// checked there unless its execve has been.

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/linux/proc_files.hpp"
#include "launcher/linux/watch/judge.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

constexpr std::string_view own_descriptors[] = {"/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"};

/// It errs towards yes, which only costs a message.
bool mentions_program(std::string_view word, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    for (std::size_t at = word.find(name); at != std::string_view::npos; at = word.find(name, at + 1)) {
      const std::string_view rest = word.substr(at + name.size());
      if (rest.empty() || std::string_view("./-0123456789").contains(rest[0])) return true;
    }
    return false;
  });
}

bool may_be_ruled(const Start& start, const protocol::CommandRules& rules) {
  const std::string_view name = base::name_of(start.path);
  const auto is_ruled = [&](std::string_view word) { return mentions_program(word, rules.programs); };
  return is_ruled(name) ||
         (mentions_program(name, rules.interpreters) && std::ranges::any_of(start.arguments, is_ruled));
}

/// The start that led to a program which has not run yet. These files are open even if it forbids tracing.
std::optional<Start> start_behind(pid_t thread) {
  constexpr std::size_t max_bytes = 8 << 20;
  constexpr std::size_t name_bytes = 15;
  const Result<std::string> name = required(base::read_file(proc_path(thread, "comm"), max_bytes));
  const Result<std::string> line = required(base::read_file(proc_path(thread, "cmdline"), max_bytes));
  if (!name || !line) return std::nullopt;
  Start start;
  for (std::size_t at = 0; at < line->size(); at += start.arguments.back().size() + 1)
    start.arguments.emplace_back(line->c_str() + at);
  // The kernel puts a script's interpreter, and one option of that, before the script.
  for (std::size_t at = 0; at < std::min<std::size_t>(3, start.arguments.size()); ++at) {
    if (base::concat(base::name_of(start.arguments[at]).substr(0, name_bytes), "\n") != *name) continue;
    start.arguments.erase(start.arguments.begin(), start.arguments.begin() + at);
    start.path = start.arguments[0];
    return start;
  }
  start.path =
      read_link(AT_FDCWD, proc_path(thread, "exe").c_str()).value_or(name->substr(0, name->size() - 1));
  return start;
}

protocol::ProgramStart describe_start(Start start, pid_t process, std::string directory) {
  constexpr int pid_bits = 22;
  protocol::ProgramStart described{std::move(start.path), std::move(start.arguments), std::move(directory)};
  while (process > 0 && process != getpid()) {
    const Lineage lineage = lineage_of(process);
    described.lineage.push_back(lineage.start_time << pid_bits | static_cast<std::uint64_t>(process));
    process = lineage.parent;
  }
  return described;
}

/// For processes that run on after their host has gone.
protocol::Answer ask_stand_in(std::vector<std::string> argv, const protocol::ProgramStart& start) {
  protocol::Answer unjudged{.refused = start.path,
                            .message = "cordon: could not check this against the rules on commands\n"};
  Result<base::Pipe> pipe = base::make_pipe();
  if (argv.empty() || !pipe) return unjudged;
  argv.insert(argv.end(), {start.path, start.directory});
  base::append(argv, start.arguments);
  auto judge = base::Process::spawn({.argv = std::move(argv),
                                     .directory = "/",
                                     .environment = std::vector<std::string>(),
                                     .descriptors = {-1, pipe->write.get(), -1}});
  pipe->write.reset();
  const std::string said = base::read_all(pipe->read.get(), protocol::max_answer_size).value_or("");
  if (judge) judge->wait();
  const std::size_t end = said.find('\n');
  if (end == std::string::npos) return unjudged;
  return {.is_unguarded = end == 0, .refused = said.substr(0, end), .message = said.substr(end + 1)};
}

Descriptor open_errors_of(Caller& caller) {
  Caller::Borrowed errors = caller.borrow(STDERR_FILENO);
  if (errors.is_same_description) return std::move(errors.descriptor);
  // A container refuses a copy. A pipe with no name can be opened again, as the caller could do itself.
  const std::string link = magic_link(errors.descriptor.get());
  if (!read_link(AT_FDCWD, link.c_str()).value_or("").starts_with("pipe:")) return {};
  return Descriptor(open(link.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

std::expected<Start, int> Judge::read_start(const Syscall& entry, const seccomp_data& raw, Name& program) {
  std::expected<Call, int> call = decode(entry, raw, read_memory_);
  if (!call) return std::unexpected(call.error());
  program = std::move(call->target);
  Start start{program.path};
  const bool is_in_proc = base::is_within(start.path, "/proc") || base::is_within(start.path, "/dev/fd");
  if (is_in_proc || program.directory != AT_FDCWD) {
    const std::optional<int> number = base::parse_number<int>(base::name_of(start.path));
    // That directory is closed to the watch if the caller forbids tracing.
    if (number && base::contains(own_descriptors, base::parent_of(start.path)))
      program = {.form = Name::Form::any_descriptor, .directory = *number};
    // Rules name a program by its link, such as npm. Only /proc's own links tell no name.
    Name named = program;
    named.follow = number || start.path.ends_with("/exe");
    const Resolved found = find(named);
    if (is_in_proc && found.error == EACCES) note_unreadable();
    if (found.path.empty()) return std::unexpected(found.error != 0 ? found.error : EACCES);
    start.path = found.path;
  }
  const std::string_view name = base::name_of(start.path);
  if (!watcher_.plan.undo.each_command && !mentions_program(name, watcher_.plan.commands.interpreters) &&
      !mentions_program(name, watcher_.plan.commands.programs))
    return start;
  auto arguments = decode_arguments(entry, raw, read_memory_);
  if (!arguments) return std::unexpected(arguments.error());
  return Start{std::move(start.path), *std::move(arguments)};
}

Response Judge::decide_start(const Syscall& entry, const seccomp_data& raw) {
  Name program;
  std::expected<Start, int> start = read_start(entry, raw, program);
  if (watcher_.plan.undo.each_command &&
      watcher_.saver.note_start(caller_.process(), start.value_or(Start{})) &&
      (watcher_.features.overlays_caches || watcher_.features.overlays_temp))
    std::ignore = watcher_.questions.ask(protocol::Question{.is_notice = true, .begins_command = true});
  const bool is_read = start.has_value();
  const int error = is_read ? EPERM : start.error();
  if (is_read && may_be_ruled(*start, watcher_.plan.commands)) {
    // A search of PATH tries each directory in turn.
    const Resolved found = find(program);
    const bool can_start = S_ISREG(found.status.st_mode) && (found.status.st_mode & 0111) != 0;
    // Not left to the kernel, which might find a program that the watch has not.
    if (!can_start && !own_failure) return {found.error != 0 ? found.error : EACCES};
    if (can_start && !may_start(*std::move(start))) return {EPERM};
  }
  const bool is_checked = is_read && !own_failure;
  if (watcher_.options.watch_beginnings) {
    // A thread that starts a program takes its process's id, which may have a mark from a start that failed.
    for (const pid_t id : {caller_.thread(), caller_.process()}) watcher_.checked_starts.lock()->erase(id);
    if (is_checked) watcher_.checked_starts.lock()->insert(caller_.thread());
  } else if (!is_checked && !watcher_.plan.commands.programs.empty()) {
    // A caller that has been killed cannot be read either.
    if (!own_failure.is_unreadable || !is_waiting()) return {error};
    own_failure = {};
    record({.operation = "execute",
            .path = "(a start that cannot be read)",
            .rule = std::string(cordon::rules::command)});
    return {EPERM};
  }
  own_failure = {};
  return {};
}

Response Judge::decide_beginning() {
  if (watcher_.checked_starts.lock()->erase(caller_.thread()) > 0) return {};
  std::optional<Start> start = start_behind(caller_.thread());
  if (start && (!may_be_ruled(*start, watcher_.plan.commands) || may_start(*std::move(start)))) return {};
  if (is_waiting()) kill(caller_.thread(), SIGKILL);
  return {EPERM};
}

bool Judge::may_start(Start start) {
  const protocol::Question question{
      .start = describe_start(std::move(start), caller_.process(), find({.path = "."}).path)};
  // The host can do without the directory.
  if (own_failure.is_unreadable) own_failure = {};
  if (own_failure || !is_waiting()) return false;
  protocol::Answer answer = watcher_.questions.ask(question, [this] { return is_waiting(); });
  if (!answer.is_unguarded && answer.error == 0)
    answer = ask_stand_in(watcher_.plan.commands.stand_in, *question.start);
  if (answer.is_unguarded || answer.refused.empty()) return answer.is_unguarded;

  record({.operation = "execute", .path = answer.refused, .rule = std::string(cordon::rules::command)});
  if (const Descriptor errors = open_errors_of(caller_); errors && is_waiting())
    std::ignore = base::write_all(errors.get(), answer.message);
  own_failure = {};
  return false;
}

}  // namespace cordon::launcher
