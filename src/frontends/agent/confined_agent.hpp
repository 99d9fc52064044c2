#pragma once

#include <cstdio>

#include "base/descriptor.hpp"
#include "cordon/runner.hpp"
#include "frontends/agent/filtered_stores.hpp"
#include "frontends/agent/later_records.hpp"
#include "frontends/agent/obeyed_files.hpp"
#include "frontends/agent/settings_review.hpp"

namespace cordon::agent {

/// Empty if nothing works here, and then the launch says why.
[[nodiscard]] std::string backend_here(const Config& config);

/// For an agent that is to run confined on this machine.
[[nodiscard]] AgentChoice choose(AgentProfile profile, const Config& config);

/// One run of an agent: what its profile asks for besides settings.
class ConfinedAgent {
 public:
  /// Makes the agent's state ready, and the files from which it learns of the policy. `runner` must have been
  /// made for this choice.
  [[nodiscard]] static Result<ConfinedAgent> prepare(const AgentChoice& choice, const Runner& runner);
  ConfinedAgent(ConfinedAgent&&) = default;
  ~ConfinedAgent();

  /// Gives the agent's command its arguments, and has its refusals passed on. This must outlive the command.
  void equip(Command& command);
  /// Changes to its environment, as in `protocol::Plan::environment.changes`.
  [[nodiscard]] std::vector<std::string> variables() const;

  /// What a person should know before it starts.
  [[nodiscard]] std::vector<std::string> warnings() const;
  /// For when it has ended. Tidies its state, and returns what a person should know, or nothing.
  [[nodiscard]] std::string finish(const std::vector<std::string>& named_already);

 private:
  ConfinedAgent(AgentProfile profile, config::Places places)
      : profile_(std::move(profile)), places_(std::move(places)) {}
  [[nodiscard]] Result<> make_state_ready(const Config& config);
  [[nodiscard]] Result<> copy_into_state(const std::string& original, const std::string& marks);
  [[nodiscard]] Result<> link_into_own_directory() const;
  [[nodiscard]] Result<> watch_what_it_obeys(const Guards& guards);
  [[nodiscard]] std::optional<std::string> review(const ProposedChange& change);
  [[nodiscard]] Result<> brief();
  /// Leaves the refusals that are new where the agent's hook finds them.
  void pass_on(const SandboxFacts& facts);
  [[nodiscard]] std::vector<std::string> filled(std::vector<std::string> texts) const;

  AgentProfile profile_;
  config::Places places_;
  config::Paths protected_;
  std::optional<ObeyedFiles> obeyed_;
  LaterRecords records_;
  FilteredStores stores_;
  bool is_dry_run_ = false;
  std::optional<SettingsReview> review_;
  std::vector<std::string> warnings_;
  std::string files_;
  base::Descriptor files_lock_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> refusals_{nullptr, std::fclose};
  std::string policy_text_;
  std::size_t denials_passed_ = 0;
  std::size_t hidden_passed_ = 0;
};

}  // namespace cordon::agent
