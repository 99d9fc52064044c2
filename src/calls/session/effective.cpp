#include "calls/session/effective.hpp"

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::session {
namespace {

PolicyOverlay extras_of(PolicyOverlay settings) {
  settings.mode.reset();
  settings.approval.reset();
  return settings;
}

std::string matching_preset(const SessionStatus& status, const Preset& selected, const Config& config) {
  PolicyOverlay in_force = extras_of(selected.settings);
  in_force.mode = status.mode;
  in_force.approval = status.approval;
  if (selected.settings == in_force) return selected.name;
  for (const Preset& preset : config.presets) {
    if (preset.settings == in_force) return preset.name;
  }
  return "custom";
}

}  // namespace

SessionSettings own_settings(const SessionHeader& header, const Fold& fold) {
  SessionSettings own = fold.settings;
  if (!own.mode && !header.mode_follows_config) own.mode = header.inherited.mode;
  if (!own.approval && !header.approval_follows_config) own.approval = header.inherited.approval;
  if (!own.preset) own.preset = header.inherited.preset;
  return own;
}

std::unexpected<Error> other_environment(const SessionHeader& header, const std::string& asked) {
  const auto where = [](const std::string& target) {
    return target.empty() ? "on this machine" : "in " + base::inert(target);
  };
  return fail(codes::session_other_environment,
              base::concat("session ", header.id, " runs ", where(header.target), ", not ", where(asked),
                           "; start a new session for that"));
}

Result<std::string> target_under(const SessionHeader& header, const std::string& asked) {
  if (asked.empty() || asked == header.target) return header.target;
  return other_environment(header, asked);
}

Result<SessionStatus> status_of(const SessionHeader& header, const Fold& fold, const Config& config,
                                Mode default_mode) {
  const SessionSettings own = own_settings(header, fold);
  const Result<Preset> selected = own.preset ? config.preset(*own.preset) : Preset();
  if (!selected) {
    return fail(codes::session_preset_missing,
                base::concat("session ", header.id, " uses the preset ", base::quote(*own.preset),
                             ", which the config no longer has; restore it, or select another with "
                             "'cordon session set ",
                             header.id, " --preset NAME'"));
  }
  const ApprovalPolicy default_approval = config.defaults.approval.value_or(ApprovalPolicy::ask);
  SessionStatus status{
      .mode = own.mode.value_or(selected->settings.mode.value_or(default_mode)),
      .approval = own.approval.value_or(selected->settings.approval.value_or(default_approval)),
      .selected_preset = own.preset,
      .grants = fold.grants,
      .events = fold.length};
  // A child follows the config only as far as what it inherited.
  if (!own.mode && header.inherited.mode) status.mode = std::min(status.mode, *header.inherited.mode);
  if (!own.approval && header.inherited.approval == ApprovalPolicy::never)
    status.approval = ApprovalPolicy::never;
  status.preset = matching_preset(status, *selected, config);
  return status;
}

Result<SessionStatus> status_of(const SessionHeader& header, const Fold& fold, const Config& config) {
  return status_of(header, fold, config, config.defaults.mode.value_or(Mode::read_only));
}

Result<SessionSettings> spelled_out(SessionSettings change, const Config& config) {
  if (!change.preset) return change;
  const PolicyOverlay settings = CORDON_TRY(config.preset(*change.preset)).settings;
  if (!change.mode) change.mode = settings.mode;
  if (!change.approval) change.approval = settings.approval;
  return change;
}

Result<SessionSettings> news_in(const SessionSettings& change, const SessionHeader& header, const Fold& fold,
                                const Config& config) {
  SessionSettings news = CORDON_TRY(spelled_out(change, config));
  // A value named outright is pinned even when the default happens to equal it; a preset's is not.
  SessionSettings known = own_settings(header, fold);
  if (const Result<SessionStatus> now = status_of(header, fold, config)) {
    if (!change.mode) known.mode = now->mode;
    if (!change.approval) known.approval = now->approval;
    if (news.preset == now->preset) news.preset.reset();
  }
  if (news.preset == known.preset) news.preset.reset();
  if (news.mode == known.mode) news.mode.reset();
  if (news.approval == known.approval) news.approval.reset();
  return news;
}

}  // namespace cordon::session
