#include "calls/runner/steps.hpp"

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/runner/state.hpp"
#include "execution/remote/remote.hpp"
#include "execution/undo/summary.hpp"

namespace cordon::runner {
namespace {

Result<std::string> resolve_all_but_name(Machine& machine, const std::string& given,
                                         const std::string& start) {
  if (given.empty()) return fail(codes::usage, "a path is empty");
  const std::size_t name_at = given.rfind('/') + 1;
  const std::string name = given.substr(name_at);
  if (name.empty() || name == "." || name == ".." || given == "~")
    return CORDON_TRY(machine.resolve(given, start)).path;
  return base::child_of(CORDON_TRY(machine.resolve(given.substr(0, name_at) + ".", start)).path, name);
}

std::string spell_range(StepRange range) {
  const std::string first = std::to_string(range.first);
  if (range.last == UINT64_MAX) return "--since " + first;
  return range.first == range.last ? first : base::concat(first, "..", std::to_string(range.last));
}

}  // namespace

Result<Runner> for_steps(RunnerSetup setup) {
  const std::string named = setup.workspace.value_or(".");
  if (named.empty()) return fail(codes::usage, "the workspace's path is empty");
  auto state = std::make_shared<Runner::State>();
  state->setup = std::move(setup);
  CORDON_TRY(state->choose_environment());
  Policy policy =
      state->setup.config->policy(CORDON_TRY(state->setup.environment->machine()->resolve(named, ".")).path);
  policy.guards.credentials.clear();
  state->chosen_policy = [policy]() -> Result<CallPolicy> { return CallPolicy{.policy = policy}; };
  return Runner(std::move(state));
}

Result<> resolve_step_paths(const Runner& runner, std::vector<std::string>& paths,
                            const std::string& directory) {
  const Policy policy = CORDON_TRY(runner.policy()).policy;
  const std::shared_ptr<Machine> machine = remote::machine_of(policy.target);
  for (std::string& path : paths)
    path = CORDON_TRY(resolve_all_but_name(*machine, path, directory.empty() ? policy.workspace : directory));
  return {};
}

Result<std::uint64_t> parse_step(std::string_view text) {
  if (const std::optional<std::uint64_t> number = base::parse_number<std::uint64_t>(text)) return *number;
  return fail(codes::usage, "a step is a number from the history, not " + base::quote(text));
}

Result<std::vector<StepRange>> parse_ranges(const std::vector<std::string>& texts) {
  std::vector<StepRange> ranges;
  for (const std::string_view text : texts) {
    const std::size_t dots = text.find("..");
    const Result<std::uint64_t> first = parse_step(text.substr(0, dots));
    const Result<std::uint64_t> last =
        dots == std::string_view::npos ? first : parse_step(text.substr(dots + 2));
    if (!first || !last)
      return fail(codes::usage,
                  "a step is a number from the history, or a range such as 3..5, not " + base::quote(text));
    ranges.push_back({*first, *last});
  }
  return ranges;
}

Result<> check_choice(const StepChoice& choice) {
  for (const StepRange range : choice.ranges) {
    if (range.first > range.last)
      return fail(codes::usage, base::concat("the range ", spell_range(range), " runs backwards; write ",
                                             spell_range({range.last, range.first})));
  }
  if (choice.prompt && !choice.ranges.empty())
    return fail(codes::usage, "choose steps by their numbers or by the last prompt, not both");
  return {};
}

Result<> check_request(const UndoRequest& request) {
  StepChoice choice = request.steps;
  if (request.redo && (choice.prompt || !choice.ranges.empty() || !choice.session.empty()))
    return fail(codes::usage, "a redo takes back one whole undo, so it takes at most one step's number");
  if (request.step) choice.ranges.push_back({*request.step, *request.step});
  return check_choice(choice);
}

std::string as_command(const UndoRequest& request, std::string_view workspace) {
  std::vector<std::string> words{request.redo ? "redo" : "undo"};
  if (request.step) words.push_back(std::to_string(*request.step));
  for (const StepRange range : request.steps.ranges) words.push_back(spell_range(range));
  if (!request.steps.session.empty()) words.push_back("--session " + base::shell_word(request.steps.session));
  if (request.steps.prompt) words.emplace_back("--prompt");
  for (const auto& [flag, paths] :
       {std::pair("--path ", &request.paths), std::pair("--except ", &request.except)}) {
    for (const std::string& path : *paths)
      words.push_back(flag + base::shell_word(undo::shown_path(path, workspace)));
  }
  if (request.force) words.emplace_back("--force");
  if (request.preview) words.emplace_back("--preview");
  return base::join(words, " ");
}

}  // namespace cordon::runner
