#pragma once

#include <optional>
#include <stop_token>

#include "cordon/runner.hpp"
#include "frontends/capi/boundary.hpp"

struct cordon_call {
  std::shared_ptr<cordon::capi::Context> shared;
  std::optional<cordon::Runner> runner;
  cordon::Command command;
  cordon::EscalationFields escalation;
  /// One of the given settings that an argv cannot carry.
  std::optional<std::string> run_only_setting;
  /// The program itself has set `ask`, so its callback expects another thread.
  bool asks_while_waiting = false;
  std::stop_source stop;

  cordon_output_callback on_output = nullptr;
  void* output_user = nullptr;
  cordon_approval_callback on_approval = nullptr;
  void* approval_user = nullptr;
};

namespace cordon::capi {

/// Puts the call's escalation to its approval callback, if it has one.
[[nodiscard]] Asking asking_for(const cordon_call& call);

}  // namespace cordon::capi
