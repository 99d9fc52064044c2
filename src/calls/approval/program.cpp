#include "base/conventions.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "calls/approval/exchanges.hpp"
#include "calls/session/disk.hpp"
#include "policy/reach.hpp"

namespace cordon::approval {
namespace {

using base::concat;
using policy::Reach;

Result<> check_interpreter(const std::string& program, const Reach& reach) {
  std::string start;
  const Result<session::DiskFile> file = session::DiskFile::open(program, session::DiskFile::Access::read);
  return file && file->read_at(0, 256, start) ? reach.check_interpreter(start) : Result<>();
}

Result<Exchange> consult(const EscalationSettings& settings, const Policy& policy, const std::string& request,
                         const std::stop_token& stop) {
  const Reach reach = CORDON_TRY(Reach::of(policy));
  if (reach.redirects(settings.approver)) {
    return fail(codes::usage, "it is reached through a link that commands can change; name its real path");
  }
  if (reach.covers(settings.approver) && !base::contains(policy.trusted, settings.approver)) {
    return fail(codes::usage, "commands can change it, since the policy does not list it as trusted");
  }
  CORDON_TRY(check_interpreter(settings.approver, reach));
  return exchange_with_program({.argv = {settings.approver},
                                .directory = base::neutral_directory(),
                                .environment = reach.environment_for(settings.approver)},
                               request, settings.approver_timeout, stop);
}

}  // namespace

Reply ask_program(const EscalationSettings& settings, const Escalation& escalation,
                  const std::string& request, const std::stop_token& stop) {
  const std::string by = "approver " + settings.approver;
  const auto unavailable = [&](std::string_view why) {
    return Reply{Answer::unavailable, by,
                 concat("the approver ", base::quote(settings.approver), " failed: ", why)};
  };
  const Result<Exchange> said = consult(settings, escalation.policy().policy, request + "\n", stop);
  if (!said) return unavailable(said.error().message);
  if (said->end == Exchange::End::cancelled) return {Answer::cancel, by};
  if (said->end == Exchange::End::late) return unavailable(no_answer_within(settings.approver_timeout));
  if (said->status.signal) return unavailable("it was ended by " + base::signal_name(*said->status.signal));
  if (said->status.code != 0)
    return unavailable("it exited " + std::to_string(said->status.code.value_or(-1)));

  const std::string_view word = base::trimmed(said->text);
  if (word == "allowed-once") return {Answer::allow_once, by};
  if (word == "rejected") return {Answer::reject, by};
  if (word == "cancelled") return {Answer::cancel, by};
  if (word == "pass") return {};
  return unavailable(concat("it printed ", word.empty() ? "nothing" : base::quote(word.substr(0, 80)),
                            ", not allowed-once, rejected, cancelled or pass"));
}

}  // namespace cordon::approval
