#include "policy/config/choice.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/config/other_home.hpp"
#include "policy/config/toml_table.hpp"
#include "policy/patterns.hpp"

namespace cordon::config {
namespace {

Result<std::string> read_path(const Setting& setting, Source source, const std::string& text) {
  if (text.empty()) return fail(codes::usage, base::concat("the path given to ", setting.flag, " is empty"));
  if (setting.takes_patterns && policy::is_matched_in_workspace(text) &&
      (source != Source::flag || text == policy::dotenv_list))
    return text;
  if (setting.expand_name != nullptr && text.starts_with('@')) {
    CORDON_TRY(setting.expand_name(text));
    return text;
  }
  if (source == Source::as_given) return text;
  if (setting.paths == Setting::Paths::in_workspace && source != Source::flag && !text.starts_with('~'))
    return text;
  return source == Source::config ? absolute_path(text) : base::anchor_path(text);
}

Result<Texts> with_variables(const Texts& texts) {
  Texts paths;
  for (const std::string& text : texts) {
    if (!text.starts_with('$')) {
      paths.push_back(text);
      continue;
    }
    const std::size_t end = std::min(text.find('/'), text.size());
    std::string name = text.substr(1, end - 1);
    if (name.starts_with('{') && name.ends_with('}')) name = name.substr(1, name.size() - 2);
    if (!base::has_only(name, "_")) return fail(codes::usage, base::quote(text) + " names no variable");
    const std::optional<std::string> value = base::variable(name.c_str());
    if (value && !base::is_absolute(*value))
      return fail(codes::usage, base::concat("$", name, " is not an absolute path"));
    if (value) paths.push_back(*value + text.substr(end));
  }
  return paths;
}

/// A target has no current directory but the workspace.
Result<> anchor_in_target(const Setting& setting, Texts& texts, const std::string& home,
                          const std::string& workspace) {
  for (std::string& text : texts) {
    text = CORDON_TRY(with_home(text, home));
    const bool is_name = (setting.expand_name != nullptr && text.starts_with('@')) ||
                         (setting.takes_patterns && policy::is_matched_in_workspace(text));
    if (setting.paths != Setting::Paths::none && !is_name && !text.empty() && !base::is_absolute(text))
      text = base::child_of(workspace, text);
  }
  return {};
}

}  // namespace

Result<> read_setting(const Setting& setting, Source source, Texts texts, PolicyOverlay& overlay) {
  if (setting.takes_variables && source != Source::as_given) texts = CORDON_TRY(with_variables(texts));
  if (setting.paths != Setting::Paths::none) {
    for (std::string& text : texts) text = CORDON_TRY(read_path(setting, source, text));
  }
  return setting.store(overlay, texts);
}

Result<std::string> choose_workspace(const std::optional<std::string>& named) {
  if (named) return resolve_workspace(CORDON_TRY(base::expand_home(*named)));
  std::string here = CORDON_TRY(base::current_directory());
  const Result<base::ResolvedPath> home = base::resolve_path(base::home_directory().value_or("/"));
  if (base::is_root(here) || (home && base::is_within(home->path, here))) {
    return fail(codes::usage,
                base::concat("refusing ", base::quote(here), " as the workspace, since it ",
                             base::is_root(here) ? "is the root directory" : "holds the whole home directory",
                             "; go to a project directory, or name one with --workspace"));
  }
  return here;
}

Result<std::string> resolve_unplanted(const std::string& path, const std::string& workspace) {
  base::ResolvedPath resolved = CORDON_TRY(base::resolve_path(path));
  if (resolved.links.empty()) return std::move(resolved.path);
  Texts writable = base::host_temp_directories();
  writable.insert(writable.end(), {workspace, base::temp_area(), "/dev/shm"});
  for (const std::string& link : resolved.links) {
    if (!base::is_within_any(link, writable) || base::is_within_any(resolved.path, writable)) continue;
    return fail(codes::usage,
                base::concat(base::quote(path), " leads through the symbolic link ", base::quote(link),
                             ", which a command could have planted; if you mean it, name ",
                             base::quote(resolved.path)));
  }
  return std::move(resolved.path);
}

Result<Choice> Choice::make(const Config& config, const std::optional<std::string>& preset,
                            PolicyOverlay settings, const std::string& workspace,
                            const std::optional<TargetPaths>& target) {
  for (const Setting& setting : config::settings()) {
    if (setting.list_in == nullptr || setting.list_in(settings).empty()) continue;
    if (target) CORDON_TRY(anchor_in_target(setting, setting.list_in(settings), target->home, workspace));
    CORDON_TRY(read_setting(setting, target ? Source::as_given : Source::library,
                            std::exchange(setting.list_in(settings), {}), settings));
    if (setting.paths != Setting::Paths::granted) continue;
    for (std::string& path : setting.list_in(settings)) {
      if (base::is_absolute(path))
        path = CORDON_TRY(target ? target->resolve_unplanted(path) : resolve_unplanted(path, workspace));
    }
  }
  Choice choice{.settings = std::move(settings)};
  if (preset) choice.preset = CORDON_TRY(config.preset(*preset));
  return choice;
}

Result<Policy> Choice::over(Policy policy) const {
  if (preset) policy = overlaid(std::move(policy), preset->settings);
  policy = agent.over(overlaid(std::move(policy), settings));
  if (policy.mode != Mode::danger_full_access) return policy;
  if (!agent.must_confine.empty()) {
    return fail(codes::usage, base::concat("danger-full-access would not confine ", agent.must_confine,
                                           "; pass --mode workspace-write, or start it without cordon"));
  }
  const Policy asked = overlaid({}, settings);
  for (const Setting& setting : config::settings()) {
    if (!setting.is_guard || !setting.widens(asked, {})) continue;
    return fail(codes::usage, base::concat("danger-full-access applies no guard, so the ", setting.key,
                                           " guard cannot be given with it"));
  }
  return policy;
}

std::optional<ApprovalPolicy> Choice::approval() const {
  return settings.approval || !preset ? settings.approval : preset->settings.approval;
}

}  // namespace cordon::config
