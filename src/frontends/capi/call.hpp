#pragma once

#include <optional>
#include <stop_token>

#include "cordon/approval.hpp"
#include "cordon/command.hpp"
#include "frontends/capi/boundary.hpp"

namespace cordon::capi {

/// What a call's settings say about its policy.
struct PolicyChoice {
  std::optional<Session> session;
  std::optional<std::string> workspace;
  std::optional<Preset> preset;
  PolicyOverlay overlay;
  std::vector<std::string> write;

  /// A session's is read anew each time.
  [[nodiscard]] Result<CallPolicy> resolve(const Config& config) const;
};

}  // namespace cordon::capi

struct cordon_call {
  std::shared_ptr<cordon::capi::Host> host;
  cordon::capi::PolicyChoice policy;
  cordon::Command command;
  cordon::EscalationFields escalation;
  /// One of the given settings that an argv cannot carry.
  std::optional<std::string> run_only_setting;
  std::stop_source stop;

  cordon_output_callback on_output = nullptr;
  void* output_user = nullptr;
  cordon_approval_callback on_approval = nullptr;
  void* approval_user = nullptr;
};
