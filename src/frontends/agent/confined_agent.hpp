#pragma once

#include <cstdio>

#include "base/descriptor.hpp"
#include "cordon/runner.hpp"
#include "frontends/agent/obeyed_files.hpp"

namespace cordon::agent {

/// Adds the protection of the agent's settings, which is all that its tools need if they run apart from it.
[[nodiscard]] Result<> protect_settings(const AgentProfile& profile, RunnerSetup& setup);

/// One run of an agent under its profile.
class ConfinedAgent {
 public:
  /// Adds to `setup` what the agent needs, and makes its state ready. `usual` is the policy without that.
  [[nodiscard]] static Result<ConfinedAgent> prepare(AgentProfile profile, const Policy& usual,
                                                     RunnerSetup& setup);
  ConfinedAgent(ConfinedAgent&&) = default;
  ~ConfinedAgent();

  /// Writes the files from which the agent learns of `policy`, and returns the arguments that go before the
  /// user's.
  [[nodiscard]] Result<std::vector<std::string>> brief(const Policy& policy);
  /// Changes to its environment, as in `protocol::Plan::environment`.
  [[nodiscard]] std::vector<std::string> variables() const;
  /// Leaves the refusals that are new where the agent's hook finds them.
  void pass_on(const SandboxFacts& facts);

  /// What a person should know before it starts, and after it has ended.
  [[nodiscard]] std::vector<std::string> warnings() const;
  [[nodiscard]] std::vector<std::string> notes_on_settings() const;

 private:
  ConfinedAgent(AgentProfile profile, Places places)
      : profile_(std::move(profile)), places_(std::move(places)) {}
  [[nodiscard]] Result<> make_state_ready(const Config& config, const std::string& workspace);
  [[nodiscard]] std::vector<std::string> filled(std::vector<std::string> texts) const;

  AgentProfile profile_;
  Places places_;
  Paths protected_;
  std::optional<ObeyedFiles> obeyed_;
  std::string files_;
  base::Descriptor files_lock_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> refusals_{nullptr, std::fclose};
  std::string policy_text_;
  std::size_t denials_passed_ = 0;
};

}  // namespace cordon::agent
