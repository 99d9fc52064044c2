// For systems that have no watch.

#include "base/result.hpp"
#include "execution/undo/undo.hpp"

namespace cordon::undo {
namespace {

constexpr const char* why_unavailable = "undo is unavailable on this system, since only Linux has the watch";

}  // namespace

void plan_recording(const ConfinedPolicy& /*confined*/, protocol::Plan& /*plan*/) {}

Result<std::shared_ptr<DryRun>> plan_dry_run(const ConfinedPolicy& /*confined*/, protocol::Plan& /*plan*/) {
  return fail(codes::sandbox_unavailable, "a dry run is unavailable on this system");
}

void report_changes(const ConfinedPolicy* /*confined*/, const protocol::Plan& /*plan*/,
                    const protocol::Status& /*status*/, Outcome& outcome) {
  outcome.changes = Changes{.reason = why_unavailable};
}

Changes record_write(const ConfinedPolicy* /*confined*/, const std::string& /*path*/,
                     const std::function<void()>& write, Losses /*losses*/) {
  write();
  return {.reason = why_unavailable};
}

Result<std::vector<Step>> history(const Policy& /*policy*/) {
  return fail(codes::undo_unavailable, why_unavailable);
}

Result<Step> step(const Policy& /*policy*/, std::optional<std::uint64_t> /*number*/,
                  std::size_t /*max_paths*/) {
  return fail(codes::undo_unavailable, why_unavailable);
}

Result<UndoResult> restore(const Policy& /*policy*/, const UndoRequest& /*request*/) {
  return fail(codes::undo_unavailable, why_unavailable);
}

std::string workspace_with_steps(const HistorySettings& /*settings*/, const std::string& directory) {
  return directory;
}

Result<std::vector<std::string>> lay_out_versions(const Policy& /*policy*/, std::uint64_t /*step*/,
                                                  const std::string& /*directory*/) {
  return fail(codes::undo_unavailable, why_unavailable);
}

}  // namespace cordon::undo
