#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/result.hpp"
#include "calls/approval/exchanges.hpp"

namespace cordon::approval {
namespace {

constexpr std::size_t max_answer_bytes = 4096;

void feed(base::Descriptor& pipe, std::string_view& input) {
  const ssize_t count = write(pipe.get(), input.data(), input.size());
  if (count > 0) input.remove_prefix(count);
  if (input.empty()) pipe.reset();
}

/// Reads the id of a process group, and kills that once its input ends, as it does when this process is
/// killed.
std::expected<base::Process, int> start_watchdog(const base::Pipe& lifeline) {
  return base::Process::spawn(
      {.argv = {"/bin/sh", "-c", R"(read group && ! read more && kill -s KILL -- "-$group")"},
       .directory = "/",
       .environment = std::vector<std::string>(),
       .descriptors = {lifeline.read.get()}});
}

}  // namespace

Result<Exchange> exchange_with_program(base::SpawnRequest request, std::string_view input,
                                       std::chrono::milliseconds patience, const std::stop_token& stop) {
  // The question's read end stays open here too, so a program that never reads cannot cause a SIGPIPE.
  base::Pipe question = CORDON_TRY(base::make_pipe());
  base::Pipe answer = CORDON_TRY(base::make_pipe());
  CORDON_TRY(base::check(fcntl(question.write.get(), F_SETFL, O_NONBLOCK), "set up a pipe"));
  request.descriptors = {question.read.get(), answer.write.get(), STDERR_FILENO};
  const base::Pipe lifeline = CORDON_TRY(base::make_pipe());
  const std::expected<base::Process, int> watchdog = start_watchdog(lifeline);
  std::expected<base::Process, int> process = base::Process::spawn(request);
  if (!process)
    return fail(codes::spawn_failed, "it cannot be started: " + base::describe_errno(process.error()));
  answer.write.reset();
  // A system with no shell does without.
  if (watchdog) CORDON_TRY(base::write_all(lifeline.write.get(), std::to_string(process->id()) + "\n"));

  const AnswerDeadline waiting(patience, stop);
  Exchange exchange;
  while (true) {
    if (const std::optional<Exchange::End> end = waiting.run_out()) return Exchange{.end = *end};
    // Its exit ends the answer: something that it started may keep the pipe open for ever.
    const bool exited = process->has_ended();
    std::array<pollfd, 2> ends{{{answer.read.get(), POLLIN, 0}, {question.write.get(), POLLOUT, 0}}};
    if (poll(ends.data(), ends.size(), exited ? 0 : answer.read ? AnswerDeadline::slice_ms : 1) < 0) continue;
    if (ends[1].revents != 0) feed(question.write, input);
    if (ends[0].revents != 0) {
      if (!base::read_some(answer.read.get(), exchange.text)) answer.read.reset();
      if (exchange.text.size() > max_answer_bytes)
        return fail(codes::io_error, "it printed more than one word");
    } else if (exited) {
      exchange.status = process->wait();
      return exchange;
    }
  }
}

bool matches_pattern(const std::string& pattern, const std::string& text) {
  // Patterns reject, so an error counts as a match.
  return fnmatch(pattern.c_str(), text.c_str(), 0) != FNM_NOMATCH;
}

}  // namespace cordon::approval
