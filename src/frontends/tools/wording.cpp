#include "frontends/tools/wording.hpp"

#include "base/process.hpp"
#include "base/text.hpp"

namespace cordon::tools {
namespace {

using base::concat;

void show_stream(Reply& reply, const std::string& name, CapturedOutput stream) {
  if (stream.omitted > 0) {
    std::string notice = concat(name, ": ", std::to_string(stream.omitted), " earlier bytes are left out");
    if (!stream.spill_path.empty())
      notice += "; it is saved from its start in " + base::quote(stream.spill_path);
    if (!stream.spill_problem.empty())
      notice += concat(stream.spill_path.empty() ? " and not saved: " : ", but: ", stream.spill_problem);
    reply.notices.push_back(std::move(notice));
    reply.fields[name + "_omitted"] = stream.omitted;
    if (!stream.spill_path.empty()) reply.fields[name + "_file"] = stream.spill_path;
  }
  if (!base::is_utf8(stream.text))
    reply.notices.push_back(name + ": bytes that are not UTF-8 show as U+FFFD; use od or base64 to see them");
  reply.fields[name] = std::move(stream.text);
}

}  // namespace

std::string describe_ending(const Outcome& outcome) {
  return concat(outcome.timed_out   ? "timed out; "
                : outcome.cancelled ? "stopped; "
                                    : "",
                outcome.signal ? "killed by " + base::signal_name(*outcome.signal)
                               : "exit code: " + std::to_string(outcome.exit_code.value_or(-1)));
}

void show_streams(Invocation& call, CapturedOutput output, CapturedOutput error) {
  std::string& body = call.reply.body = output.text;
  if (!error.text.empty())
    body += concat(body.empty() || body.ends_with('\n') ? "" : "\n", "[stderr]\n", error.text);
  if (body.empty()) body = "(no output)";
  show_stream(call.reply, "stdout", std::move(output));
  show_stream(call.reply, "stderr", std::move(error));
}

void show_changes(Invocation& call, const std::optional<Changes>& changes) {
  call.reply.changes = changes;
  if (!changes) return;
  for (std::string text : changes->notes) {
    // A model has a tool in place of the command.
    if (const std::size_t advice = text.rfind("; 'cordon undo ");
        advice != std::string::npos && changes->step) {
      text.replace(advice, std::string::npos,
                   concat("; if that was a mistake, the undo tool restores step ",
                          changes->first_step ? std::to_string(*changes->first_step) + " to " : "",
                          std::to_string(*changes->step)));
    }
    call.reply.notices.push_back("sandbox: " + text);
  }
}

void show_ending(Invocation& call, const Outcome& outcome) {
  Reply& reply = call.reply;
  report::add_ending(reply.fields, outcome);
  if (outcome.exit_code != 0 || outcome.timed_out) reply.notices.push_back(describe_ending(outcome));
  if (outcome.leftover_processes > 0 && !outcome.timed_out && !outcome.cancelled) {
    reply.notices.push_back(
        concat("processes left behind and ended: ", std::to_string(outcome.leftover_processes),
               call.request.name == "bash" ? "; use run_in_background to keep one running" : ""));
  }
  if (outcome.kept_processes > 0) {
    reply.fields["kept_processes"] = outcome.kept_processes;
    reply.notices.push_back(concat("processes left running: ", std::to_string(outcome.kept_processes),
                                   "; their output is discarded, and job_kill ends them"));
  }
  if (outcome.limit_exceeded) report::add_exceeded_limit(reply.fields, *outcome.limit_exceeded);
  show_changes(call, outcome.changes);
}

void show_job(Invocation& call, std::string_view id_field, const JobTable::Entry& entry, JobReport report) {
  call.reply.fields[id_field] = entry.id;
  call.reply.fields["running"] = !report.end;
  show_streams(call, std::move(report.output), std::move(report.error));
  call.reply.notices.push_back(entry.id + (report.end ? " has ended" : " is running"));
  if (report.end && !*report.end) return show_error(call, report.end->error());
  if (report.end) show_ending(call, **report.end);
  show_sandbox(call, report.sandbox, entry.job->policy());
}

void show_error(Invocation& call, Error error) {
  if (error.code == codes::sandbox_unavailable || error.code == codes::enforcement_partial) {
    call.reply.notices.emplace_back(
        "sandbox: the sandbox itself failed, not the command. Nothing ran unconfined. Changing the "
        "command will not help; tell the user, who can run `cordon doctor`");
  }
  call.reply.error = std::move(error);
}

}  // namespace cordon::tools
