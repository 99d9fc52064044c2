#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "cordon/command.hpp"
#include "launcher/protocol/messages.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::sandbox {

/// Turns the calls that wait under `Policy::ask` into as few questions as it can, and puts those to
/// `Command::on_waiting`. For one command.
class GrantRequests {
 public:
  static constexpr int max_questions = 20;
  static constexpr int max_noes_in_a_row = 5;

  GrantRequests(ConfinedPolicy confined, std::vector<policy::ToolCache> caches, WaitingHandler ask)
      : launched_(std::move(confined)), caches_(std::move(caches)), ask_(std::move(ask)) {}

  /// One at a time.
  [[nodiscard]] protocol::Answer decide(const protocol::Question& question, const std::stop_token& stop);
  /// The same, for the one change to a protected file that `shown` describes.
  [[nodiscard]] protocol::Answer decide_change(const protocol::Question& question, const std::string& shown,
                                               const std::stop_token& stop);
  /// Thread-safe.
  void add_to(SandboxFacts& facts) const;
  [[nodiscard]] bool has_granted(const std::string& path) const;

  /// Set once the backend is known to be one that can add to a private home.
  std::atomic<bool> can_show = false;

 private:
  [[nodiscard]] WaitingCall request_for(const protocol::Refusal& refusal) const;
  [[nodiscard]] Result<protocol::Answer> yes_to(const Widening& wanted) const;
  [[nodiscard]] bool has_asked_enough();
  /// Adds who waits, and counts the question.
  [[nodiscard]] bool ask(WaitingCall call, const protocol::Question& question, const std::stop_token& stop);
  protocol::Answer refuse_unasked(std::string why);
  [[nodiscard]] bool was_declined(const Widening& wanted) const;

  const ConfinedPolicy launched_;
  const std::vector<policy::ToolCache> caches_;
  const WaitingHandler ask_;

  mutable std::mutex mutex_;
  /// Only `decide` changes these, so it reads them without the lock.
  Widening granted_;
  Widening declined_;
  std::set<std::string> declined_changes_;
  int questions_ = 0;
  int noes_in_a_row_ = 0;
  /// Why a call was refused without a question, the first time.
  std::string why_unasked_;
};

}  // namespace cordon::sandbox
