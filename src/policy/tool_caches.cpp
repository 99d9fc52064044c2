#include "policy/tool_caches.hpp"

#include <cctype>
#include <list>

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/overlays.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/caches.hpp"
#include "policy/private_home.hpp"
#include "policy/roots.hpp"

namespace cordon::policy {
namespace {

using Texts = std::vector<std::string>;

/// A layer stays with the paths that it masks, since commands that share it share one mount.
std::string layer_name(std::string_view prefix, const Texts& masked) {
  return base::concat(prefix, masked.empty() ? "" : "-" + base::stable_digest(base::join(masked, "\n")));
}

Texts hidden_within(const ConfinedPolicy& confined, const Texts& directories) {
  Texts found;
  for (const std::string& path : confined.hidden_paths()) {
    if (base::is_within_any(path, directories)) found.push_back(path);
  }
  // A copy is mounted over each of these, and a whiteout takes no mount.
  if (const PrivateHome* home = confined.private_home()) {
    for (const protocol::FileCopy& copy : home->rules.copies) std::erase(found, copy.path);
  }
  return found;
}

/// False where the policy has rules for all of `directory`, which an overlay would cut across.
bool can_lie_under_overlay(const ConfinedPolicy& confined, const std::string& directory) {
  const Policy& policy = confined.policy();
  if (confined.may_write(directory).by.rule != rules::mode ||
      base::is_within_any(directory, policy.guards.allow_sockets))
    return false;
  // Around an exception only the present entries are hidden by name, and Landlock sees to later ones.
  const auto is_exception = [&](const std::string& path) {
    return base::is_within(path, directory) && hides(policy, path).value_or(true);
  };
  // A path that is revealed whole leaves nothing hidden around it.
  const auto is_revealed_part = [&](const std::string& path) {
    return base::is_within(path, directory) && hides(policy, base::parent_of(path)).value_or(true);
  };
  return std::ranges::none_of(policy.guards.reveal, is_revealed_part) &&
         std::ranges::none_of(confined.writable_roots(), is_exception, &PathRule::path);
}

class CacheFinder {
 public:
  CacheFinder(const ConfinedPolicy& confined, const Texts& argv, const Texts& environment)
      : confined_(confined), argv_(argv), environment_(environment), home_(home_of(environment)) {
    // Whoever can write the layer could pass a namespace of their own for the shared one.
    can_cover_ =
        base::has_overlays && !confined.may_write(entry()).allowed && !confined.may_write(layers()).allowed;
    // A new layer would take the place of one that has yet to be moved there.
    for (const std::string& old : old_layers(base::parent_of(entry())))
      can_cover_ = can_cover_ && !base::is_within(old, entry());
  }

  ToolCaches find() && {
    found_.with_overlay =
        found_.without_overlay = {base::concat(cache_marker, "=", confined_.cache_directory())};
    for (const ToolRow& row : tool_rows()) add(row, locate(row.places));
    for (const std::string& entry : confined_.policy().cache_paths) add_configured(entry);

    protocol::Overlay& overlay = found_.overlay;
    if (overlay.paths.empty()) return std::move(found_);
    for (const Placement& each : with_overlay_) set(found_.with_overlay, each.row, each.host, each.is_moved);
    base::append(found_.with_overlay, unlinked_with_overlay_);
    overlay.paths = base::outermost(std::move(overlay.paths));
    // Also those in caches that are absent, or the layer would change when one appears.
    overlay.masked = hidden_within(confined_, places_);
    overlay.layer = base::child_of(layers(), layer_name(base::name_of(entry()), overlay.masked));
    if (!home_.empty() && !base::is_root(home_)) overlay.base = home_;
    return std::move(found_);
  }

 private:
  struct Placement {
    ToolRow row;
    std::string host;
    bool is_moved;
  };

  [[nodiscard]] std::string entry() const { return base::parent_of(confined_.cache_directory()); }
  [[nodiscard]] std::string layers() const { return layers_in(base::parent_of(entry())); }

  /// Most caches are, and a row asks about the same ones more than once.
  [[nodiscard]] bool is_absent(const std::string& path) const {
    if (base::is_within_any(path, known_absent_)) return true;
    if (base::exists(path)) return false;
    if (base::is_tidy(path)) known_absent_.push_back(path);
    return true;
  }

  [[nodiscard]] bool is_writable(const std::string& path) const {
    const auto holds = [&](const PathRule& root) { return base::is_within(path, root.path); };
    return std::ranges::any_of(confined_.writable_roots(), holds) && confined_.may_write(path).allowed;
  }

  [[nodiscard]] std::string locate(std::string_view places) const {
    std::string usual;
    for (const std::string_view place : base::split(places, ' ')) {
      const std::size_t slash = std::min(place.find('/'), place.size());
      std::string path(place[0] == '~' ? home_ : value_in(environment_, place.substr(1, slash - 1)));
      if (path.empty()) continue;
      // GOPATH is a list.
      if (slash < place.size())
        path = base::child_of(path.substr(0, path.find(base::conventions.list_separator)),
                              place.substr(slash + 1));
      if (place[0] == '$' || !is_absent(path)) return path;
      if (usual.empty()) usual = std::move(path);
    }
    return usual;
  }

  /// Leaves `path` link-free, unless it is plainly absent.
  ToolCache::State examine(std::string& path) const {
    using enum ToolCache::State;
    if (path.empty()) return absent;
    if (base::is_tidy(path) && base::is_within(path, home_) && is_absent(path))
      return is_writable(path) ? writable : absent;
    const Result<base::ResolvedPath> resolved = base::resolve_path(path);
    if (!resolved) return absent;
    path = resolved->path;
    if (confined_.may_write(path).allowed) return writable;
    if (resolved->kind != base::FileKind::directory || !confined_.may_read(path).allowed) return absent;
    const auto holds = [&](const std::string& other) { return base::is_within(other, path); };
    const bool is_a_cache = !holds(home_) && !holds(entry()) && !holds(confined_.policy().workspace) &&
                            !base::is_within(path, base::parent_of(entry())) &&
                            can_lie_under_overlay(confined_, path) &&
                            replaceable_link(*resolved, confined_.writable_roots()) == nullptr;
    return can_cover_ && is_a_cache && base::can_copy_up(path) ? coverable : read_only;
  }

  [[nodiscard]] bool is_wanted(const ToolRow& row) const {
    if (row.needs.empty()) return true;
    const bool must_be_absent = row.needs.starts_with('!');
    const bool is_present =
        !is_absent(base::child_of(confined_.policy().workspace, row.needs.substr(must_be_absent ? 1 : 0)));
    if (must_be_absent) return !is_present;
    return is_present ||
           std::ranges::any_of(argv_, [&](const std::string& word) { return mentions(word, row.programs); });
  }

  void set(Texts& entries, const ToolRow& row, const std::string& host, bool is_moved) const {
    for (const std::string_view pattern : base::split(is_moved ? row.moving : row.staying, ' ')) {
      const std::size_t at = pattern.find('{');
      const std::string path = at != std::string_view::npos && pattern[at + 1] == 'o'
                                   ? base::child_of(confined_.cache_directory(), row.folder)
                                   : host;
      // A list of options is split at spaces, unless the row has put this one in quotes.
      if (at == std::string_view::npos) {
        entries.emplace_back(pattern);
      } else if (!path.contains(' ') || !pattern.contains("+=") || pattern.contains('"')) {
        entries.push_back(base::concat(pattern.substr(0, at), path, pattern.substr(pattern.find('}') + 1)));
      }
    }
  }

  void add(const ToolRow& row, std::string path) {
    using enum ToolCache::State;
    ToolCache::State state = examine(path);
    if (state == coverable) found_.overlay.paths.push_back(path);
    if (state == coverable && !row.installations.empty())
      found_.overlay.installations.push_back(
          row.installations == "." ? path : base::child_of(path, row.installations));
    const bool is_in_another = state == absent && base::is_within_any(path, present_);
    if (state == coverable || state == read_only) present_.push_back(path);
    const bool can_move = !row.moving.empty() && row.fallback != ToolRow::Fallback::stays;
    const bool applies = is_wanted(row);
    if (applies) {
      const bool is_homeless = state == absent && !is_in_another;
      set(found_.without_overlay, row, path, is_homeless || (state != writable && can_move));
      with_overlay_.push_back({row, path, is_homeless || (state == read_only && can_move)});
      // It is the watch that makes links from an overlay.
      const bool can_link = state == coverable && confined_.policy().watch && !confined_.policy().dry_run;
      for (const std::string_view setting : base::split(row.unlinked, ' ')) {
        found_.without_overlay.emplace_back(setting);
        if (!can_link) unlinked_with_overlay_.emplace_back(setting);
      }
    }
    if (!base::is_tidy(path)) return;
    places_.push_back(path);
    if (state == absent) return;
    Texts grants;
    for (const std::string_view part : base::split(row.parts, ' '))
      grants.push_back(base::child_of(path, part));
    if (grants.empty()) grants.push_back(path);
    ToolCache cache{std::string(row.programs), std::move(path), state, std::move(grants)};
    if (applies && can_move && row.fallback == ToolRow::Fallback::moves &&
        (state == coverable || state == read_only)) {
      cache.cold_directory = base::child_of(confined_.cache_directory(), row.folder);
      cache.was_unused = !base::exists(cache.cold_directory);
    }
    found_.caches.push_back(std::move(cache));
  }

  void add_configured(const std::string& entry) {
    const auto [variable, path] = split_cache_entry(entry);
    const std::string_view chosen = variable.empty() ? "" : value_in(environment_, variable);
    const std::string& moving =
        configured_settings_.emplace_back(variable.empty() ? "" : base::concat(variable, "={own}"));
    add({.programs = base::name_of(path), .moving = moving, .folder = variable},
        std::string(chosen.empty() ? path : chosen));
  }

  const ConfinedPolicy& confined_;
  const Texts& argv_;
  const Texts& environment_;
  std::string home_;
  bool can_cover_ = false;
  mutable Texts known_absent_;
  std::vector<Placement> with_overlay_;
  Texts unlinked_with_overlay_;
  /// What the rows made from the config refer to.
  std::list<std::string> configured_settings_;
  Texts places_;
  Texts present_;
  ToolCaches found_;
};

}  // namespace

ToolCaches ToolCaches::find(const ConfinedPolicy& confined, const Texts& argv, const Texts& environment) {
  return confined.cache_directory().empty() ? ToolCaches{} : CacheFinder(confined, argv, environment).find();
}

std::optional<protocol::Overlay> overlay_over(const ConfinedPolicy& confined, const std::string& path) {
  if (confined.may_write(path).by.rule != rules::mode) return std::nullopt;
  for (const protocol::Overlay& overlay :
       {ToolCaches::find(confined, {}, base::environment()).overlay, temp_overlay(confined)}) {
    if (base::is_absolute(overlay.layer) && base::is_within_any(path, overlay.paths)) return overlay;
  }
  return std::nullopt;
}

protocol::Overlay temp_overlay(const ConfinedPolicy& confined) {
  const Policy& policy = confined.policy();
  if (!base::has_overlays || policy.mode != Mode::workspace_write ||
      policy.temp != TempArea::private_directory || !base::is_directory("/tmp") ||
      !can_lie_under_overlay(confined, "/tmp"))
    return {};
  // The host's sockets there could not be reached through it.
  if (policy.guards.sockets == Demand::off) return {};
  protocol::Overlay overlay{.paths = {"/tmp"}, .masked = hidden_within(confined, {"/tmp"})};
  overlay.layer = layer_name(".tmp", overlay.masked);
  if (!policy.temp_directory.empty()) overlay.layer = base::child_of(policy.temp_directory, overlay.layer);
  return overlay;
}

std::pair<std::string_view, std::string_view> split_cache_entry(std::string_view entry) {
  const std::size_t equals = entry.find('=');
  const auto is_name_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (equals == std::string_view::npos || !std::ranges::all_of(entry.substr(0, equals), is_name_letter))
    return {"", entry};
  return {entry.substr(0, equals), entry.substr(equals + 1)};
}

bool mentions(std::string_view text, std::string_view programs) {
  const auto is_edge = [&](std::size_t at) {
    return at >= text.size() || (std::isalnum(static_cast<unsigned char>(text[at])) == 0 && text[at] != '_');
  };
  for (const std::string_view program : base::split(programs, ' ')) {
    for (std::size_t at = 0; (at = text.find(program, at)) != std::string_view::npos; ++at) {
      if (is_edge(at - 1) && is_edge(at + program.size())) return true;
    }
  }
  return false;
}

std::string home_of(const Texts& environment) {
  std::string home(value_in(environment, "HOME"));
  if (!base::is_absolute(home)) home = base::home_directory().value_or("");
  return base::resolve_path(home).value_or(base::ResolvedPath{}).path;
}

std::string_view value_in(const Texts& environment, std::string_view name) {
  for (const std::string_view entry : environment) {
    if (entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name))
      return entry.substr(name.size() + 1);
  }
  return {};
}

}  // namespace cordon::policy
