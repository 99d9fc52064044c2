#include "execution/environment/machine.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/call_records.hpp"
#include "policy/config/choice.hpp"
#include "policy/named_paths.hpp"

namespace cordon {
namespace {

class LocalMachine final : public Machine {
 public:
  [[nodiscard]] bool is_local() const override { return true; }

  Result<MachineFacts> facts() override {
    return MachineFacts{.home = base::home_directory().value_or(""), .environment = base::environment()};
  }

  Result<base::ResolvedPath> resolve(const std::string& given, const std::string& directory) override {
    const std::string path = CORDON_TRY(base::expand_home(given));
    return base::resolve_path(base::is_absolute(path) ? path : base::child_of(directory, path));
  }

  Result<std::string> working_directory(const std::string& given, const std::string& directory) override {
    std::string path = CORDON_TRY(resolve(given, directory)).path;
    if (base::can_enter_directory(path)) return path;
    return fail(codes::usage, base::concat("the working directory ", base::quote(path),
                                           " does not exist or cannot be entered"));
  }

  Result<std::string> anchor(const std::string& path, const std::string& /*workspace*/) override {
    return base::anchor_path(path);
  }

  Result<std::string> choose_workspace(const std::optional<std::string>& named) override {
    return config::choose_workspace(named);
  }

  Result<std::string> resolve_unplanted(const std::string& path, const std::string& workspace) override {
    return config::resolve_unplanted(path, workspace);
  }

  Result<Paths> redirected_among(const Paths& paths) override {
    Paths redirected;
    for (const std::string& path : paths) {
      const Result<base::ResolvedPath> now = base::resolve_path(path);
      if (!now || !now->links.empty()) redirected.push_back(path);
    }
    return redirected;
  }

  Result<Paths> unmakeable_among(const Paths& paths) override {
    Paths unmakeable;
    for (const std::string& path : paths) {
      const std::string nearest = base::nearest_existing(path);
      if (nearest != path && !base::can_create_in(nearest)) unmakeable.push_back(path);
    }
    return unmakeable;
  }

  Result<PolicySurvey> survey(const Policy& policy, const Paths& paths) override {
    const ConfinedPolicy confined = CORDON_TRY(ConfinedPolicy::from(policy));
    PolicySurvey found{.writable_roots = confined.writable_roots(),
                       .hidden_paths = confined.hidden_paths(),
                       .open_sockets = confined.policy().guards.allow_sockets};
    found.open_sockets.push_back(confined.policy().workspace);
    for (const std::string& path : paths) {
      found.reading[path] = confined.may_read(path);
      found.writing[path] = confined.may_write(path);
    }
    return found;
  }

  Result<std::vector<policy::LiftedGuard>> guards_lifted_by(const Policy& policy,
                                                            const Widening& widening) override {
    return policy::guards_lifted_by(policy, widening);
  }

  Result<Paths> asked_guards(const Policy& policy) override { return policy::guarded_paths(policy); }

  Result<std::vector<policy::FoundProjectFile>> project_files(const std::string& workspace) override {
    return policy::find_project_files(workspace);
  }

  Result<std::vector<sandbox::CallRecord>> live_records(const std::string& directory) override {
    return sandbox::live_records(directory);
  }

  Result<std::vector<sandbox::RecordedProcess>> processes_of(const sandbox::CallRecord& record) override {
    return sandbox::processes_of(record);
  }

  Result<> end_calls(const std::vector<sandbox::CallRecord>& records) override {
    return sandbox::end_calls(records);
  }

  Result<bool> is_space_in_use(const SessionPlace& place) override {
    return sandbox::is_space_in_use(place.directory, place.space);
  }

  // Only a space in use holds its directory. Afterwards anyone could have taken the name.
  Result<std::string> temp_directory_of(const SessionPlace& place, bool is_in_use) override {
    constexpr std::size_t max_path_bytes = 4096;
    const std::string note = base::child_of(place.directory, place.space + ".temp");
    std::string path = is_in_use ? base::read_file(note, max_path_bytes).value_or("") : "";
    if (base::is_directory(path)) return path;
    // Calls that start together both find the space unused, so each must come to the same name by itself.
    const std::string prefix = base::child_of(base::temp_area(), "cordon-");
    path = prefix + base::stable_digest(note);
    if (!sandbox::claim_directory(path)) path = CORDON_TRY(base::make_unique_directory(prefix));
    CORDON_TRY(base::make_directories(place.directory, 0700));
    CORDON_TRY(base::write_file(note, path));
    return path;
  }
};

}  // namespace

std::shared_ptr<Machine> this_machine() {
  return std::make_shared<LocalMachine>();
}

}  // namespace cordon
