#pragma once

#include <deque>
#include <map>
#include <ranges>

#include "cordon/policy.hpp"
#include "execution/undo/posix/numbering.hpp"
#include "execution/undo/posix/stored_step.hpp"

namespace cordon::undo {

/// One project's steps, which are read as they are needed, newest first. A restore is a step too, and names
/// the steps that it has taken back; a redo takes back such a restore.
class History {
 public:
  [[nodiscard]] static Result<History> open(const Policy& policy);

  [[nodiscard]] const std::string& store() const { return store_; }
  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] const std::string& top() const { return project_.top; }
  /// Call this after anything has been filed.
  void reload();

  /// Null past the oldest. Pruned ones are among them.
  [[nodiscard]] const StoredStep* at(std::size_t place);
  /// Each is read when it is reached.
  [[nodiscard]] auto steps() {
    return std::views::iota(std::size_t{0}) |
           std::views::take_while([this](std::size_t place) { return at(place) != nullptr; }) |
           std::views::transform([this](std::size_t place) -> const StoredStep& { return *at(place); });
  }
  [[nodiscard]] Result<const StoredStep*> find(std::uint64_t number);

  /// The changes that no restore has taken back.
  [[nodiscard]] Result<StepChanges> in_effect(const StoredStep& step) const;
  [[nodiscard]] bool is_undone(const StoredStep& step) const;
  /// The newest restore that has taken back some of it and still counts. Null if there is none.
  [[nodiscard]] const StoredStep* restore_of(const StoredStep& step) const;
  [[nodiscard]] Step describe(const StoredStep& step) const;

 private:
  struct TakenBack {
    const StoredStep* restore;
    const Subject* subject;
  };

  History(std::string store, Project project) : store_(std::move(store)), project_(std::move(project)) {}

  [[nodiscard]] bool is_of_a_snapshot(const Project& other) const;

  std::string store_;
  Project project_;
  std::string folder_;
  Countdown numbers_;
  std::deque<StoredStep> steps_;
  /// Complete for each step that has been read, since its restores are newer.
  std::multimap<std::uint64_t, TakenBack> taken_back_;
};

/// Newest first, and pruned ones too. `wants_undone` also gives those that are undone, from a range, a
/// session or by number. With `own_session`, no other session's step can be chosen.
struct Choosing {
  StepChoice choice;
  bool wants_undone = false;
  std::optional<std::string> own_session;
};
[[nodiscard]] Result<std::vector<const StoredStep*>> choose(History& history, const Choosing& how);

}  // namespace cordon::undo
