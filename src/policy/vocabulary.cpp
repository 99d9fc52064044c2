#include <algorithm>
#include <array>

#include "base/conventions.hpp"
#include "base/text.hpp"
#include "cordon/outcome.hpp"
#include "cordon/policy.hpp"
#include "cordon/session_settings.hpp"

namespace cordon {
namespace {

using namespace std::string_view_literals;

constexpr std::array mode_names{"read-only"sv, "workspace-write"sv, "danger-full-access"sv};
constexpr std::array approval_names{"ask"sv, "never"sv};
constexpr std::array temp_names{"shared"sv, "private"sv};
constexpr std::array network_names{"on"sv, "off"sv, "hosts"sv};
constexpr std::array strength_names{"off"sv, "best-effort"sv, "enforced"sv};

template <class Value, std::size_t count>
Result<Value> parse(std::string_view what, const std::array<std::string_view, count>& names,
                    std::string_view text) {
  for (std::size_t i = 0; i < count; ++i) {
    if (names[i] == text) return static_cast<Value>(i);
  }
  return fail(codes::usage, base::concat("unknown ", what, " ", base::quote(text), "; expected one of: ",
                                         base::join({names.begin(), names.end()}, ", ")));
}

}  // namespace

std::string_view to_string(ChangedPath::Kind kind) {
  constexpr std::string_view names[] = {"created", "modified", "deleted", "moved"};
  return names[static_cast<int>(kind)];
}

std::string_view to_string(ExceededLimit::Kind kind) {
  return kind == ExceededLimit::Kind::memory ? "memory" : "processes";
}

std::string_view to_string(Mode mode) {
  return mode_names.at(std::to_underlying(mode));
}

std::string_view to_string(ApprovalPolicy policy) {
  return approval_names.at(std::to_underlying(policy));
}

std::string_view to_string(TempArea area) {
  return temp_names.at(std::to_underlying(area));
}

std::string_view to_string(Network network) {
  return network_names.at(std::to_underlying(network));
}

std::string_view to_string(GuardStrength strength) {
  return strength_names.at(std::to_underlying(strength));
}

std::string_view to_string(Enforcement enforcement) {
  return enforcement == Enforcement::full ? "full" : "partial";
}

std::string_view to_string(Evidence evidence) {
  return evidence == Evidence::kernel ? "kernel" : "stderr";
}

Result<Mode> parse_mode(std::string_view text) {
  return parse<Mode>("mode", mode_names, text);
}

Result<ApprovalPolicy> parse_approval_policy(std::string_view text) {
  return parse<ApprovalPolicy>("approval policy", approval_names, text);
}

Result<AnsweredBy> parse_answered_by(std::string_view text) {
  return parse<AnsweredBy>("answerer", std::array{"anyone"sv, "approver"sv, "cordon-approve"sv}, text);
}

Result<TempArea> parse_temp_area(std::string_view text) {
  Result<TempArea> area = parse<TempArea>("temp area", temp_names, text);
  if (area != TempArea::shared || base::conventions.shares_temp) return area;
  return fail(codes::usage,
              "the shared temp area cannot be given on this system; commands get a private one");
}

Policy widen(Policy policy, const Widening& widening) {
  policy.mode = std::max(policy.mode, widening.mode.value_or(policy.mode));
  base::append(policy.write, widening.write);
  base::append(policy.guards.reveal, widening.read);
  base::append(policy.guards.allow_sockets, widening.sockets);
  for (const auto* paths : {&widening.write, &widening.read, &widening.sockets})
    base::append(policy.approved, *paths);
  if (!widening.hosts.empty() && policy.guards.network == Network::off) {
    // A list that `off` had overruled must not come back with the one approved host.
    policy.guards.allow_hosts.clear();
    policy.guards.network = Network::hosts;
  }
  base::append(policy.guards.allow_hosts, widening.hosts);
  base::append(policy.guards.publish, widening.publish);
  base::append(policy.guards.local_ports, widening.local_ports);
  base::append(policy.guards.allow_commands, widening.commands);
  return policy;
}

}  // namespace cordon
