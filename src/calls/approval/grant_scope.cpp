#include "calls/approval/grant_scope.hpp"
#include "base/text.hpp"
#include "execution/remote/remote.hpp"
#include "execution/remote/target.hpp"
#include "policy/credentials.hpp"

namespace cordon::approval {

std::vector<PathRule> roots_opened_by_mode(const Escalation& escalation) {
  if (escalation.widening().mode != Mode::workspace_write) return {};
  Policy policy = widen(escalation.policy().policy, escalation.widening());
  // The call has these already.
  policy.write.clear();
  policy.devices.clear();
  // Nothing is created before a yes.
  policy.cache_home.clear();
  const Result<PolicySurvey> survey = remote::machine_of(policy.target)->survey(policy, {});
  if (survey) return survey->writable_roots;

  // A target that cannot be asked may open anything.
  if (remote::is_connection_failure(survey.error())) return {{"/", std::string(rules::workspace)}};
  // Whatever is wrong may be put right before the call starts.
  std::vector<PathRule> named{{policy.workspace, std::string(rules::workspace)}};
  for (const std::string& path : policy.standing_write) named.push_back({path, std::string(rules::grant)});
  return named;
}

bool is_key_use(const Escalation& escalation) {
  return escalation.is_start() &&
         escalation.widening().commands[0].starts_with(base::concat(policy::key_use_command, " "));
}

}  // namespace cordon::approval
