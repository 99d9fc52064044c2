#include "frontends/cli/verification.hpp"

#include "base/text.hpp"
#include "execution/verify/cases.hpp"
#include "frontends/cli/commands.hpp"

namespace cordon::cli {
namespace {

std::string describe_trial(const verify::Trial& trial) {
  std::string text =
      base::concat(trial.passed() ? "ok      " : "FAILED  ", trial.backend, ", ", to_string(trial.mode), ": ",
                   std::to_string(trial.refused.size()), " refused");
  if (!trial.admitted.empty())
    text += base::concat(", ", std::to_string(trial.admitted.size()), " let through by the named gaps");
  if (!trial.escaped.empty()) text += "\n        not refused: " + base::join(trial.escaped, ", ");
  if (!trial.fault.empty()) text += "\n        " + trial.fault;
  return text + "\n";
}

}  // namespace

std::string describe_verification(const verify::Verification& verification) {
  if (verification.trials.empty()) return "";
  std::string text = "\nAttempts to change files outside the workspace:\n";
  for (const verify::Trial& trial : verification.trials) text += describe_trial(trial);
  if (!verification.skipped.empty())
    text += base::concat("Impossible here even unconfined: ", base::join(verification.skipped, ", "), "\n");
  return text + (verification.passed() ? "\nEach usable backend does what it claims.\n"
                                       : "\nA backend does less than it claims; do not rely on it here.\n");
}

report::Json verification_json(const verify::Verification& verification) {
  report::Json object;
  object["passed"] = verification.passed();
  object["skipped"] = verification.skipped;
  report::Json& trials = object["trials"] = report::Json::array();
  for (const verify::Trial& trial : verification.trials) {
    report::Json& entry = trials.emplace_back();
    entry["backend"] = trial.backend;
    entry["mode"] = to_string(trial.mode);
    entry["passed"] = trial.passed();
    entry["gaps"] = trial.gaps;
    entry["refused"] = trial.refused;
    entry["admitted"] = trial.admitted;
    entry["escaped"] = trial.escaped;
    if (!trial.fault.empty()) entry["fault"] = trial.fault;
  }
  return object;
}

Result<int> attempt_main(Arguments arguments) {
  if (arguments.size() != 2) return fail(codes::usage, "this command is started by 'cordon doctor --verify'");
  verify::attempt_all(arguments[0], arguments[1]);
  return 0;
}

}  // namespace cordon::cli
