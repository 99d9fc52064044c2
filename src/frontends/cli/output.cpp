#include "frontends/cli/output.hpp"

#include <atomic>
#include <cerrno>
#include <tuple>

#include "base/descriptor.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/exchanges.hpp"

namespace cordon::cli {
namespace {

constinit std::atomic<bool> output_is_lost = false;
constinit std::atomic<int> loss_errno = 0;

void note_loss() {
  const int cause = errno;
  if (!output_is_lost.exchange(true)) loss_errno = cause;
}

}  // namespace

void print(std::string_view text) {
  if (!base::write_all(1, text)) note_loss();
}

void print_json(const report::Json& value) {
  print(report::dump(value) + "\n");
}

void print_to_peer(std::string_view text) {
  errno = 0;
  if (!base::write_all(1, text) && errno != EPIPE && errno != 0) note_loss();
}

Result<> check_output() {
  if (!output_is_lost) return {};
  return fail(codes::io_error, base::concat("cannot write to stdout",
                                            loss_errno == 0 ? "" : ": " + base::describe_errno(loss_errno)));
}

void tell(std::string_view line) {
  std::ignore = base::write_all(2, base::concat("cordon: ", line, "\n"));
}

Result<bool> confirm(std::string_view question) {
  const approval::Exchange typed =
      CORDON_TRY(approval::exchange_with_terminal(question, std::chrono::years(1), {}));
  const std::string word = base::ascii_lower(typed.text.substr(0, typed.text.find_first_of("\r\n")));
  return typed.end == approval::Exchange::End::answered && (word == "y" || word == "yes");
}

}  // namespace cordon::cli
