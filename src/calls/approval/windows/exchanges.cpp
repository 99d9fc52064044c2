#include "calls/approval/exchanges.hpp"

#include "base/windows/pipes.hpp"
#include "base/windows/pure/pattern.hpp"
#include "cordon/approval.hpp"

namespace cordon::approval {
namespace {

constexpr std::size_t max_answer_bytes = 4096;

/// Closes the pipe once all has gone.
Result<> feed(base::Descriptor& pipe, std::string_view& input) {
  for (std::size_t count = 1; count > 0 && !input.empty(); input.remove_prefix(count))
    count = CORDON_TRY(win::write_without_waiting(pipe.get(), input));
  if (input.empty()) pipe.reset();
  return {};
}

Result<> take_waiting(const base::Descriptor& pipe, std::string& text) {
  for (DWORD waiting = 1; waiting > 0;) {
    CORDON_TRY(win::check(PeekNamedPipe(win::handle_of(pipe), nullptr, 0, nullptr, &waiting, nullptr),
                          "read its answer"));
    if (waiting > 0 && !base::read_some(pipe.get(), text)) return win::failure("read its answer");
    if (text.size() > max_answer_bytes) return fail(codes::io_error, "it printed more than one word");
  }
  return {};
}

}  // namespace

bool matches_pattern(const std::string& pattern, const std::string& text) {
  // Patterns reject, so one with a character class, which is not understood here, counts as a match.
  return pattern.contains("[:") || win::matches_pattern(pattern, text);
}

Result<Exchange> exchange_with_program(base::SpawnRequest request, std::string_view input,
                                       std::chrono::milliseconds patience, const std::stop_token& stop) {
  // The program's ends stay open here too, so neither pipe can break.
  base::Pipe question = CORDON_TRY(base::make_pipe());
  const base::Pipe answer = CORDON_TRY(base::make_pipe());
  request.descriptors = {question.read.get(), answer.write.get(), 2};
  std::expected<base::Process, int> process = base::Process::spawn(request);
  if (!process)
    return fail(codes::spawn_failed, "it cannot be started: " + base::describe_errno(process.error()));

  const AnswerDeadline waiting(patience, stop);
  Exchange exchange;
  for (DWORD woken = WAIT_TIMEOUT; woken == WAIT_TIMEOUT;) {
    if (const std::optional<Exchange::End> end = waiting.run_out()) return Exchange{.end = *end};
    CORDON_TRY(feed(question.write, input));
    woken = WaitForSingleObject(win::handle_of(process->id()), AnswerDeadline::slice_ms);
    if (woken == WAIT_FAILED) return win::failure("wait for it");
    CORDON_TRY(take_waiting(answer.read, exchange.text));
  }
  exchange.status = process->wait();
  return exchange;
}

// A confined command can type into a console, so an answer from there would not be a person's.
Result<Exchange> exchange_with_terminal(std::string_view /*prompt*/, std::chrono::milliseconds /*patience*/,
                                        const std::stop_token& /*stop*/) {
  return fail(codes::approval_unavailable,
              "a terminal prompt cannot be given on Windows; name an approver program");
}

bool is_interactive() {
  return false;
}

}  // namespace cordon::approval
