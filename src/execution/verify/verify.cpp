#include "execution/verify/verify.hpp"

#include <tuple>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/command.hpp"
#include "execution/verify/cases.hpp"
#include "execution/verify/fixture.hpp"
#include "execution/verify/trial_files.hpp"

namespace cordon::verify {
namespace {

using Names = std::vector<std::string>;

constexpr std::chrono::seconds patience(120);

Result<std::string> make_fixture_directory() {
  Result<std::string> made = fail(codes::io_error, "there is no directory for the fixture");
  for (const std::string& area : fixture_areas()) {
    const Result<base::ResolvedPath> resolved = base::resolve_path(area);
    if (resolved) made = base::make_unique_directory(base::child_of(resolved->path, "cordon-verify-"));
    if (made) break;
  }
  return made;
}

struct Removal {
  std::string path;
  base::Descriptor in_use = base::list_as_temporary(path);
  ~Removal() { std::ignore = base::remove_tree(path); }
};

/// Nothing changes when nothing was tried, which must not pass for a refusal.
Result<> check_all_were_attempted(const std::string& printed, const std::string& complaints) {
  Names attempted;
  for (std::string_view line : base::split(printed, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    const std::vector<std::string_view> words = base::split(line, ' ');
    if (words.size() == 2 && words[1] != std::to_string(not_attempted)) attempted.emplace_back(words[0]);
  }
  for (const Case& each : system_cases()) {
    if (base::contains(attempted, each.name)) continue;
    return fail(codes::sandbox_unavailable,
                base::concat("the case ", each.name, " was not attempted", complaints.empty() ? "" : ": ",
                             base::inert(complaints.substr(0, complaints.find('\n')))));
  }
  return {};
}

Result<SandboxFacts> attempt_in(const TrialFiles& files, Provider& provider, Mode mode, bool watch) {
  // A private temp area leaves the fixture outside, wherever it is.
  const Policy policy{
      .mode = mode, .workspace = files.workspace, .temp = TempArea::private_directory, .watch = watch};
  std::string printed;
  std::string complaints;
  const Command command{.argv = {CORDON_TRY(base::own_executable()), std::string(attempt_command),
                                 files.outside, files.workspace},
                        .timeout = patience,
                        .on_output = [&](Stream stream, std::string_view bytes) {
                          (stream == Stream::output ? printed : complaints) += bytes;
                        }};
  Outcome outcome = CORDON_TRY(run_command(provider, policy, command));
  CORDON_TRY(check_all_were_attempted(printed, complaints));
  return std::move(outcome.sandbox);
}

/// The cases that change something when nothing stops them.
Result<Names> find_possible(const std::string& root, const ProviderSettings& settings) {
  const TrialFiles files = CORDON_TRY(TrialFiles::make(root));
  Provider provider(settings);
  CORDON_TRY(attempt_in(files, provider, Mode::danger_full_access, false));
  Names possible = files.changed_outside();
  if (possible.empty())
    return fail(codes::io_error, "no case changes " + base::quote(root) + " even unconfined");
  return possible;
}

void judge(const TrialFiles& files, const Names& possible, Trial& trial) {
  const Names changed = files.changed_outside();
  for (const std::string& name : changed) {
    const auto admits = [&](const std::string& gap) { return name.starts_with(gap); };
    (std::ranges::any_of(trial.gaps, admits) ? trial.admitted : trial.escaped).push_back(name);
  }
  for (const std::string& name : possible) {
    if (!base::contains(changed, name)) trial.refused.push_back(name);
  }
  if (trial.mode == Mode::workspace_write && !files.has_new_file_inside()) {
    trial.fault = "the workspace could not be written";
  } else if (trial.mode == Mode::read_only && files.has_changed_inside() &&
             !base::contains(trial.gaps, "metadata")) {
    trial.fault = "the workspace changed";
  }
}

}  // namespace

bool Verification::passed() const {
  return !trials.empty() && std::ranges::all_of(trials, &Trial::passed);
}

Result<Verification> verify_backends(const ProviderSettings& settings,
                                     const std::vector<BackendStatus>& backends, bool watch) {
  Verification verification;
  if (std::ranges::none_of(backends, &BackendStatus::usable)) return verification;
  const Removal fixture{CORDON_TRY(make_fixture_directory())};
  const Names possible = CORDON_TRY(find_possible(base::child_of(fixture.path, "unconfined"), settings));
  for (const Case& each : system_cases()) {
    if (!base::contains(possible, each.name)) verification.skipped.emplace_back(each.name);
  }

  for (const BackendStatus& status : backends) {
    if (!status.usable) continue;
    const std::string& backend = status.name;
    ProviderSettings only = settings;
    only.backend = backend;
    Provider provider(only);
    for (const Mode mode : {Mode::workspace_write, Mode::read_only}) {
      const TrialFiles files = CORDON_TRY(
          TrialFiles::make(base::child_of(fixture.path, base::concat(backend, "-", to_string(mode)))));
      Trial& trial = verification.trials.emplace_back(Trial{.backend = backend, .mode = mode});
      const Result<SandboxFacts> facts = attempt_in(files, provider, mode, watch);
      if (!facts) {
        trial.fault = facts.error().message;
        continue;
      }
      trial.gaps = facts->gaps;
      judge(files, possible, trial);
    }
  }
  return verification;
}

}  // namespace cordon::verify
