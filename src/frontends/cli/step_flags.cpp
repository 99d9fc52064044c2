#include "frontends/cli/step_flags.hpp"

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/runner/steps.hpp"
#include "execution/remote/target.hpp"
#include "execution/undo/summary.hpp"
#include "execution/undo/undo.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"

namespace cordon::cli {

void ProjectFlags::declare(Parser& parser, std::string_view help) {
  parser.option("--workspace", "DIR", workspace, help);
  declare_target(parser, target);
  parser.option("--config", "FILE", config_path, "The config file");
}

Result<Runner> ProjectFlags::runner() {
  RunnerSetup setup{.config = CORDON_TRY(load_config(config_path)), .workspace = workspace};
  setup.target = CORDON_TRY(checked_target(target));
  if (!workspace && !target)
    setup.workspace =
        undo::workspace_with_steps(setup.config->policy("").history, CORDON_TRY(base::current_directory()));
  Runner made = CORDON_TRY(runner::for_steps(std::move(setup)));
  workspace = CORDON_TRY(made.policy()).policy.workspace;
  return made;
}

Result<> ProjectFlags::resolve(const Runner& runner, std::vector<std::string>& paths) const {
  return runner::resolve_step_paths(runner, paths, target ? "" : ".");
}

std::string ProjectFlags::shown(const std::string& path) const {
  return base::inert(undo::shown_path(path, *workspace));
}

std::string ProjectFlags::typed(const std::string& path) const {
  const std::string_view relative =
      undo::shown_path(path, target ? *workspace : base::current_directory().value_or("/"));
  return base::shell_word(
      base::concat(relative.starts_with('-') || relative.starts_with('~') ? "./" : "", relative));
}

void ProjectFlags::advise(std::string line) const {
  tell(remote::advice_for(std::move(line), target.value_or(""), *workspace));
}

void ChoiceFlags::declare(Parser& parser) {
  parser.positional("STEP", steps,
                    "A number, or a range such as 3..5. Default: the newest step that is not undone");
  parser.option("--since", "STEP", since, "This step and every later one");
  parser.option("--session", "ID", session,
                "Only this session's steps; all of them, unless others are named");
  parser.flag("--prompt", prompt, "The steps of an agent's last prompt that is not undone");
}

Result<StepChoice> ChoiceFlags::choice() const {
  StepChoice chosen{.prompt = prompt};
  chosen.ranges = CORDON_TRY(runner::parse_ranges(steps));
  chosen.session = CORDON_TRY(session_of_steps(session));
  if (since) chosen.ranges.push_back({CORDON_TRY(runner::parse_step(*since)), UINT64_MAX});
  CORDON_TRY(runner::check_choice(chosen));
  return chosen;
}

bool ChoiceFlags::names_one_step() const {
  return !since && !session && !prompt && (steps.empty() || (steps.size() == 1 && !steps[0].contains("..")));
}

Result<std::string> session_of_steps(const std::optional<std::string>& flag) {
  if (flag == "") return fail(codes::usage, "the id given to --session is empty");
  return flag.value_or("");
}

}  // namespace cordon::cli
