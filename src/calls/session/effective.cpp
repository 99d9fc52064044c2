#include "calls/session/effective.hpp"

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::session {
namespace {

/// Events outrank the header.
SessionSettings own_settings(const SessionHeader& header, const Fold& fold) {
  const SessionSettings& set = fold.settings;
  return {set.mode ? set.mode : header.inherited.mode,
          set.approval ? set.approval : header.inherited.approval,
          set.preset ? set.preset : header.inherited.preset};
}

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

bool is_subset(const std::vector<std::string>& part, const std::vector<std::string>& whole) {
  return std::ranges::all_of(part, [&](const std::string& entry) { return base::contains(whole, entry); });
}

bool widens_network(const Guards& before, const Guards& after) {
  if (before.network == Network::on || after.network == Network::off) return false;
  return before.network != after.network || !is_subset(after.allow_hosts, before.allow_hosts);
}

}  // namespace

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

std::optional<std::string_view> what_widens(const Policy& before, const Policy& after) {
  const Guards& had = before.guards;
  const Guards& has = after.guards;
  const std::pair<bool, std::string_view> checks[] = {
      {after.workspace != before.workspace, "another workspace"},
      {!is_subset(after.write, before.write) || !is_subset(after.standing_write, before.standing_write) ||
           !(after.cache_home.empty() || after.cache_home == before.cache_home),
       "more writable paths"},
      {after.temp == TempArea::shared && before.temp != TempArea::shared, "the shared temp area"},
      {!is_subset(after.devices, before.devices), "more devices"},
      {after.require_full < before.require_full, "partial enforcement"},
      {after.watch < before.watch, "running unwatched"},
      {!is_subset(before.trusted, after.trusted) || !is_subset(had.protect, has.protect) ||
           has.protect_git < had.protect_git,
       "fewer protected paths"},
      {!is_subset(had.hide, has.hide) || !is_subset(has.reveal, had.reveal), "fewer hidden paths"},
      {has.sockets < had.sockets || !is_subset(has.allow_sockets, had.allow_sockets), "more sockets"},
      {widens_network(had, has), "more of the network"},
      {has.scrub_environment < had.scrub_environment, "an unscrubbed environment"},
  };
  for (const auto& [wider, what] : checks) {
    if (wider) return what;
  }
  return std::nullopt;
}

}  // namespace cordon::session
