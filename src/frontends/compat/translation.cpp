#include "frontends/compat/translation.hpp"

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/planning.hpp"

namespace cordon::compat {

Result<CommandLine> CommandLine::parse(std::span<const std::string> words, std::span<const Syntax> known) {
  CommandLine line;
  while (!words.empty() && words[0] != "--") {
    const auto syntax = std::ranges::find(known, words[0], &Syntax::name);
    if (syntax == known.end()) {
      return fail(codes::usage, base::concat("unsupported argument ", base::quote(words[0]),
                                             words[0].starts_with('-') ? "" : "; the command follows '--'"));
    }
    if (words.size() <= syntax->values)
      return fail(codes::usage,
                  base::concat(words[0], syntax->values == 1 ? " needs a path" : " needs two paths"));
    const std::span<const std::string> values = words.subspan(1, syntax->values);
    line.flags.push_back({words[0], {values.begin(), values.end()}});
    words = words.subspan(1 + values.size());
  }
  if (words.size() < 2) return fail(codes::usage, "no command follows '--'");
  line.argv.assign(words.begin() + 1, words.end());
  return line;
}

Result<std::string> existing_path(const std::string& given) {
  base::ResolvedPath resolved = CORDON_TRY(base::resolve_path(given));
  // Asking for the path as given keeps `absent/..` from passing as its tidied form.
  if (resolved.kind == base::FileKind::absent || !base::exists(given))
    return fail(codes::usage, base::quote(given) + " does not exist or cannot be reached");
  return std::move(resolved.path);
}

Result<protocol::Plan> plan_exactly(const std::vector<std::string>& argv, std::vector<std::string> write,
                                    std::vector<std::string> hide, const Config& config) {
  Policy configured = config.policy("/");
  const ConfinedPolicy policy = CORDON_TRY(ConfinedPolicy::from(
      {.mode = Mode::read_only,
       .workspace = "/",
       .write = std::move(write),
       .trusted = std::move(configured.trusted),
       .programs = std::move(configured.programs),
       .guards = {.protect_git = Demand::off, .hide = std::move(hide), .sockets = Demand::off}}));
  // The configured runner may be this very command.
  ProviderSettings settings = config.provider;
  settings.runner_command.clear();
  if (settings.backend == protocol::to_string(protocol::Backend::custom)) settings.backend.clear();

  protocol::Plan plan = CORDON_TRY(sandbox::make_plan(argv, policy, settings, {}));
  plan.files.create.clear();
  plan.lifetime.grace_ms = config.grace.count();
  for (const std::string& root : plan.files.write) {
    if (base::is_within(root, "/dev/shm")) plan.files.private_shared_memory = false;
  }
  return plan;
}

}  // namespace cordon::compat
