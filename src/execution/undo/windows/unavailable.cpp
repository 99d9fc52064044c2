#include "base/result.hpp"
#include "execution/undo/undo.hpp"

namespace cordon::undo {
namespace {

constexpr const char* why_unavailable = "undo is unavailable on Windows";

}  // namespace

std::shared_ptr<Recording> plan_recording(const ConfinedPolicy& /*confined*/, protocol::Plan& /*plan*/) {
  return nullptr;
}

std::shared_ptr<Recording> begin_scan(const Policy& /*policy*/, const ConfinedPolicy* /*confined*/) {
  return nullptr;
}

Result<std::shared_ptr<Recording>> plan_dry_run(const ConfinedPolicy& /*confined*/,
                                                protocol::Plan& /*plan*/) {
  return fail(codes::sandbox_unavailable, "a dry run is unavailable on this system");
}

void note_progress(Recording& /*recording*/, const protocol::Status& /*status*/) {}

Changes report_changes(const ConfinedPolicy* /*confined*/, Recording* /*recording*/,
                       const protocol::Status& /*status*/, const std::vector<std::string>& /*judged*/) {
  return {.reason = why_unavailable};
}

Changes record_write(const Policy& /*policy*/, const ConfinedPolicy* /*confined*/,
                     const std::string& /*path*/, const std::function<void()>& write, Losses /*losses*/) {
  write();
  return {.reason = why_unavailable};
}

Result<std::vector<Step>> history(const Policy& /*policy*/, const HistoryQuery& /*query*/) {
  return fail(codes::undo_unavailable, why_unavailable);
}

Result<ChosenSteps> changes(const Policy& /*policy*/, const StepChoice& /*choice*/,
                            std::size_t /*max_paths*/) {
  return fail(codes::undo_unavailable, why_unavailable);
}

Result<UndoResult> restore(const Policy& /*policy*/, const UndoRequest& /*request*/) {
  return fail(codes::undo_unavailable, why_unavailable);
}

Result<PruneResult> prune(const Policy& /*policy*/, bool /*force*/) {
  return fail(codes::undo_unavailable, why_unavailable);
}

std::vector<std::string> keep_to_limits(const HistorySettings& /*settings*/) {
  return {};
}

std::string workspace_with_steps(const HistorySettings& /*settings*/, const std::string& directory) {
  return directory;
}

Result<Difference> diff(const Policy& /*policy*/, const StepChoice& /*choice*/,
                        const std::function<void(std::string_view)>& /*take*/) {
  return fail(codes::undo_unavailable, why_unavailable);
}

}  // namespace cordon::undo
