#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/call_records.hpp"
#include "frontends/tools/handlers.hpp"
#include "frontends/tools/wording.hpp"

namespace cordon::tools {
namespace {

using base::concat;
using std::chrono::milliseconds;

constexpr std::int64_t default_wait_ms = 30'000;

Result<> start_job(Invocation& call, const std::string& script, Command command) {
  command.timeout = milliseconds(call.arguments.count("timeoutMs"));
  command.keep_running = sandbox::can_keep_running && !CORDON_TRY(call.runner().policy()).policy.dry_run;
  const JobTable::Entry entry =
      CORDON_TRY(call.start(call.shared.jobs, command,
                            call.options(script,
                                         "It runs in the background, and keeps this access until it ends. If "
                                         "you keep the grant, so does what it leaves running.")));
  call.reply.fields["job_id"] = entry.id;
  call.reply.notices.push_back(concat("started ", entry.id, "; get its output with job_output"));
  return {};
}

std::string status_of(const Job& job) {
  const std::optional<Result<Outcome>> end = job.end();
  if (!end || !*end) return end ? "the sandbox failed" : "running";
  return describe_ending(**end) + ((*end)->kept_processes > 0 ? "; left processes running" : "");
}

}  // namespace

Result<> run_bash(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const std::string script = arguments.text("command");
  Command command = CORDON_TRY(call.runner().shell_command(script, arguments.text("workdir")));
  if (arguments.flag("run_in_background")) return start_job(call, script, std::move(command));

  const milliseconds asked(arguments.count("timeoutMs"));
  if (asked.count() > 0) command.timeout = std::min(asked, call.runner().shell_settings().max_timeout);
  const milliseconds timeout = command.timeout;
  if (const auto& observe = call.request.on_output)
    command.on_output = [&observe](Stream /*stream*/, std::string_view bytes) { observe(bytes); };

  CommandResult result = CORDON_TRY(call.runner().run(std::move(command), call.options(script)));
  show_streams(call, std::move(result.output), std::move(result.error));
  show_ending(call, result.outcome);
  if (result.outcome.timed_out) {
    call.reply.notices.push_back(
        concat("the time limit was ", std::to_string(timeout.count()), " ms; run_in_background has none"));
  }
  show_sandbox(call, result.outcome.sandbox, result.policy);
  return {};
}

Result<> run_job_output(Invocation& call) {
  const JobTable::Entry entry = CORDON_TRY(call.shared.jobs.find(call.arguments.text("job_id")));
  const std::string wanted = call.arguments.text("wait_for");
  if (call.arguments.flag("wait") || !wanted.empty()) {
    const milliseconds asked(call.arguments.count("timeout_ms", default_wait_ms));
    entry.job->wait({std::min(asked, call.runner().shell_settings().max_timeout), call.stop(), wanted});
  }
  // A cancelled call has no result, so it must leave the output for the next one.
  if (!call.stop().stop_requested()) show_job(call, "job_id", entry, entry.job->take_report());
  return {};
}

Result<> run_job_kill(Invocation& call) {
  const JobTable::Entry entry = CORDON_TRY(call.shared.jobs.find(call.arguments.text("job_id")));
  entry.job->stop();
  show_job(call, "job_id", entry, entry.job->take_report());
  return {};
}

Result<> run_job_list(Invocation& call) {
  std::vector<JobTable::Entry> entries = call.shared.jobs.list();
  base::append(entries, call.shared.terminals.list());
  Reply& reply = call.reply;
  report::Json& jobs = reply.fields["jobs"] = report::Json::array();
  for (const JobTable::Entry& entry : entries) {
    const std::string status = status_of(*entry.job);
    const std::string mode(to_string(entry.job->policy().mode));
    reply.body += concat(entry.id, " (", status, "; ", mode, "): ", entry.label, "\n");
    jobs.push_back({{"id", entry.id},
                    {"running", status == "running"},
                    {"status", status},
                    {"mode", mode},
                    {"command", entry.label}});
  }
  if (entries.empty()) reply.body = "(no jobs)";
  return {};
}

}  // namespace cordon::tools
