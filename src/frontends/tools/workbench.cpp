#include "frontends/tools/workbench.hpp"

#include <tuple>
#include <utility>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/effective.hpp"
#include "execution/shell/system.hpp"

namespace cordon::tools {
namespace {

constexpr std::size_t max_label_bytes = 200;

bool is_link_free(const std::string& path) {
  const Result<base::ResolvedPath> resolved = base::resolve_path(path);
  return resolved && resolved->links.empty();
}

/// Grants are link-free when given. One that a command has turned into a link since would grant its target.
Result<> check_grants(const Policy& policy) {
  for (const std::string& path : policy.write) {
    if (policy.mode == Mode::danger_full_access || is_link_free(path)) continue;
    return fail(codes::fs_changed, base::concat("the granted path ", base::quote(path),
                                                " has become a link, so nothing was done"));
  }
  return {};
}

}  // namespace

PrivateTemp::~PrivateTemp() {
  if (!path_.empty() && is_link_free(path_)) std::ignore = base::remove_tree(path_);
}

Result<std::string> PrivateTemp::path() {
  const std::scoped_lock lock(mutex_);
  if (path_.empty() || !is_link_free(path_) || base::kind_of(path_) != base::FileKind::directory)
    path_ = CORDON_TRY(base::make_unique_directory(base::child_of(shell::temp_area(), "cordon-temp-")));
  return path_;
}

void PendingNotices::add(std::string notice) {
  const std::scoped_lock lock(mutex_);
  notices_.push_back(std::move(notice));
}

std::vector<std::string> PendingNotices::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(notices_, {});
}

Workbench::Workbench(ToolboxSetup given)
    : setup(std::move(given)),
      tools(catalog(setup.config.tools.shell)),
      provider(setup.config.provider),
      shell(provider, setup.config.tools.shell),
      jobs("job", shell.settings().max_jobs),
      terminals("terminal", shell.settings().max_jobs) {}

Result<CallPolicy> Workbench::policy() {
  CallPolicy current =
      CORDON_TRY(setup.policy ? setup.policy() : setup.session.policy(setup.config, setup.config.policy("")));
  if (current.policy.temp == TempArea::private_directory && current.policy.temp_directory.empty())
    current.policy.temp_directory = CORDON_TRY(temp.path());
  return current;
}

Result<Invocation::Begun> Invocation::begin(const Call& call) const {
  const EscalationFields fields{.mode = arguments.text("sandbox_permissions"),
                                .write = arguments.texts("writable_paths"),
                                .read = arguments.texts("readable_paths"),
                                .sockets = arguments.texts("sockets"),
                                .hosts = arguments.texts("hosts"),
                                .justification = arguments.text("justification")};
  const ToolboxSetup& setup = bench.setup;
  CallPolicy granted = policy;
  if (const std::optional<Escalation> escalation = CORDON_TRY(check_escalation(fields, call, policy))) {
    const EscalationSettings* service =
        setup.config.tools.approval_service ? &setup.config.escalation : nullptr;
    granted = CORDON_TRY(approve(service, &setup.session, *escalation, request.asking));
  }
  if (stop().stop_requested())
    return fail(codes::approval_cancelled, "the call was cancelled before it began");
  CORDON_TRY(check_grants(granted.policy));
  const EventNumber number = CORDON_TRY(setup.session.begin_call(call, granted));
  return Begun{number, std::move(granted.policy)};
}

bool Invocation::covers(const Job& job) const {
  const Policy& now = policy.policy;
  return now.mode == Mode::danger_full_access ||
         (now.mode >= job.policy().mode && !session::what_widens(now, job.policy()));
}

Result<ShellResult> Invocation::run(const Begun& begun, Command command, std::string_view input) {
  command.stop = stop();
  Result<ShellResult> result = bench.shell.run(begun.policy, std::move(command), input);
  end(begun, result ? Result<Outcome>(result->outcome) : std::unexpected(result.error()));
  return result;
}

Result<JobTable::Entry> Invocation::start(JobTable& table, const Begun& begun, std::string_view label,
                                          const Command& command) {
  const std::string name = base::inert(label.substr(0, max_label_bytes));
  const auto log_end = [&shared = bench, name, number = begun.number](const Result<Outcome>& outcome) {
    if (const Result<> logged = shared.setup.session.end_call(number, outcome); !logged)
      shared.pending.add(
          base::concat("the end of '", name, "' could not be logged: ", logged.error().message));
  };
  const JobOptions options{.terminal = &table == &bench.terminals, .on_end = log_end};
  bool tried = false;
  Result<JobTable::Entry> entry = table.add(name, [&] {
    tried = true;
    return bench.shell.start(begun.policy, command, options);
  });
  if (!tried) end(begun, Result<Outcome>(std::unexpected(entry.error())));
  // A cancelled call has no result, so nobody would know of its job.
  if (entry && stop().stop_requested()) entry->job->request_stop();
  return entry;
}

}  // namespace cordon::tools
