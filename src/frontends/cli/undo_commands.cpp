#include <set>

#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/exchanges.hpp"
#include "calls/report/json.hpp"
#include "calls/runner/steps.hpp"
#include "execution/undo/summary.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/step_flags.hpp"

namespace cordon::cli {
namespace {

using base::concat;

constexpr int exit_not_restored = 1;
constexpr std::size_t max_named_steps = 10;

/// What `undo` and `redo` share.
class Restore {
 public:
  void declare(Parser& parser) {
    parser.flag("--preview", request.preview, "Show what would change, and change nothing");
    parser.flag("--force", request.force, "Also overwrite later changes that are in the way; they are saved");
    parser.flag("--json", json_, "Print the result as JSON");
    project_.declare(parser);
  }

  Result<int> run() {
    const Runner runner = CORDON_TRY(project_.runner());
    CORDON_TRY(project_.resolve(runner, request.paths));
    CORDON_TRY(project_.resolve(runner, request.except));
    request.preview_if_scanned = !request.preview && !json_;
    UndoResult result = CORDON_TRY(runner.undo(request));
    if (std::exchange(request.preview_if_scanned, false) && result.changes.scanned) {
      if (!CORDON_TRY(show_plan(result))) {
        tell("nothing was done; --except PATH leaves a file as it is");
        return exit_not_restored;
      }
      // Another step may have come since.
      request.steps = {};
      for (const Step& step : result.steps) request.steps.ranges.push_back({step.number, step.number});
      result = CORDON_TRY(runner.undo(request));
      std::erase(result.changes.notes, undo::scan_caveat);
    }
    if (json_) {
      print_json(report::to_json(result));
    } else if (result.conflicts.empty() || request.preview) {
      print_steps(result);
    }
    if (!result.conflicts.empty()) {
      tell_conflicts(result);
      return exit_not_restored;
    }
    tell_later_changes(result);
    tell_gaps(result);
    return result.not_restored.empty() ? 0 : exit_not_restored;
  }

  UndoRequest request;
  bool is_agreed = false;

 private:
  /// False if the person at the terminal does not want it.
  [[nodiscard]] Result<bool> show_plan(const UndoResult& plan) const {
    tell(undo::scan_caveat);
    print("the plan:\n" + undo::list_changes(plan.changes, *project_.workspace));
    if (is_agreed || !approval::is_interactive()) return true;
    return confirm("Go ahead? [y/N] ");
  }

  void print_steps(const UndoResult& result) const {
    const bool is_partial = !request.paths.empty() || !request.except.empty();
    const std::string verb = concat(request.preview ? (request.redo ? "would redo " : "would undo ")
                                                    : (request.redo ? "redid " : "undid "),
                                    is_partial ? "part of " : "");
    const std::vector<Step>& steps = result.steps;
    const std::string effect =
        request.preview ? "" : concat("  (now ", undo::describe_counts(result.changes), ")");
    if (steps.size() > max_named_steps) {
      print(concat(verb, base::counted(steps.size(), "step"), ", from ", std::to_string(steps.back().number),
                   " to ", std::to_string(steps.front().number), effect, "\n"));
    } else {
      for (const Step& step : steps) {
        print(concat(verb, "step ", std::to_string(step.number), ": ", base::inert(step.label),
                     !is_partial         ? concat("  (", undo::describe_counts(step.changes), ")")
                     : steps.size() == 1 ? effect
                                         : "",
                     "\n"));
      }
    }
    if (!request.preview) return;
    if (const std::string paths = undo::list_changes(result.changes, *project_.workspace); !paths.empty())
      print("with this effect:\n" + paths);
  }

  void tell_conflicts(const UndoResult& result) const {
    constexpr std::size_t max_spelled_out = 3;
    const std::vector<std::string>& paths = result.conflicts;
    const bool is_one = paths.size() == 1;
    tell(concat(request.preview ? "nothing would be done" : "nothing was done", ", because ",
                is_one ? "a later change is" : "later changes are", " in the way:"));
    for (std::size_t at = 0; at < paths.size(); ++at)
      tell(concat("  ", project_.shown(paths[at]), " ", result.conflict_reasons.at(at)));
    if (!request.redo) {
      // A part of what git did would leave the repository at odds with itself.
      std::set<std::string> left;
      for (const std::string& path : paths)
        left.insert(undo::is_in_git(path) ? path.substr(0, path.find("/.git/")) + "/.git" : path);
      std::string flags;
      for (const std::string& path : left) flags += concat("--except ", project_.typed(path), " ");
      tell(concat(left.size() > max_spelled_out ? "--except PATH " : flags, "leaves ",
                  is_one ? "that" : "those", " alone, and --path PATH restores only that path"));
    }
    if (result.can_force) {
      project_.advise(concat("--force overwrites the later changes, and 'cordon ",
                             request.redo ? "undo" : "redo", "' brings them back"));
    }
  }

  void tell_later_changes(const UndoResult& result) const {
    constexpr std::size_t max_merged = 20;
    if (!result.merged.empty())
      tell(request.preview ? "would keep the later edits in:" : "kept the later edits in:");
    for (std::size_t at = 0; at < std::min(result.merged.size(), max_merged); ++at)
      tell("  " + project_.shown(result.merged[at]));
    if (result.merged.size() > max_merged)
      tell(concat("  and ", std::to_string(result.merged.size() - max_merged), " more"));

    if (result.overwritten.empty()) return;
    tell(request.preview ? "would overwrite the later changes in:" : "overwrote the later changes in:");
    for (const std::string& path : result.overwritten) tell("  " + project_.shown(path));
    if (request.preview || !result.changes.step) return;
    if (!result.changes.complete) return tell("not all of them could be saved: " + result.changes.reason);
    project_.advise(request.redo
                        ? concat("'cordon undo ", std::to_string(*result.changes.step), "' brings them back")
                        : "'cordon redo' brings them back");
  }

  static void tell_gaps(const UndoResult& result) {
    std::size_t incomplete = 0;
    for (const Step& step : result.steps) {
      if (!step.changes.complete && ++incomplete <= max_named_steps)
        tell(concat("step ", std::to_string(step.number), " was incomplete: ", step.changes.reason));
    }
    if (incomplete > max_named_steps)
      tell(concat("and so were ", std::to_string(incomplete - max_named_steps), " more"));
    std::ranges::for_each(result.changes.notes, tell);
    std::ranges::for_each(result.not_restored, tell);
  }

  ProjectFlags project_;
  bool json_ = false;
};

}  // namespace

Result<int> undo_main(Arguments arguments) {
  Restore restore;
  ChoiceFlags which;
  Parser parser("cordon undo", "Takes back what commands did to files, and keeps later edits.",
                "Examples:\n  cordon undo\n  cordon undo --prompt\n  cordon undo 12 --path notes\n"
                "  cordon undo 9..14 --except README.md --preview");
  which.declare(parser);
  parser.option("--path", "PATH", restore.request.paths, "Restore only this file or directory; repeatable");
  parser.option("--except", "PATH", restore.request.except,
                "Leave this file or directory as it is; repeatable");
  parser.flag("--yes", restore.is_agreed, "Do not ask before taking back a step that comes from a scan");
  restore.declare(parser);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (base::contains(restore.request.paths, ""))
    return fail(codes::usage, "the path given to --path is empty");
  if (base::contains(restore.request.except, ""))
    return fail(codes::usage, "the path given to --except is empty");
  restore.request.steps = CORDON_TRY(which.choice());
  return restore.run();
}

Result<int> redo_main(Arguments arguments) {
  Restore restore;
  std::optional<std::string> named;
  Parser parser("cordon redo", "Takes back the whole of an undo.", "Examples:\n  cordon redo");
  parser.positional("STEP", named, "One of the steps that it took back. Default: the undo that came last");
  restore.declare(parser);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  restore.request.redo = true;
  if (named) restore.request.step = CORDON_TRY(runner::parse_step(*named));
  return restore.run();
}

}  // namespace cordon::cli
