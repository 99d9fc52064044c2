// usage: harness calls OUTSIDE_DIRECTORY | harness sessions
// A harness as one was written against version 0.1.0. It prints one line for each thing that it finds.
#include <cordon/approval.hpp>
#include <cordon/command.hpp>
#include <cordon/files.hpp>
#include <cordon/shell.hpp>
#include <cordon/tools.hpp>
#include <iostream>
#include <stdexcept>

namespace {

using namespace cordon;

template <class Value>
Value must(Result<Value> result) {
  if (!result) throw std::runtime_error(result.error().code + ": " + result.error().message);
  return std::move(result).value();
}

Asking answering(Answer answer) {
  return {.answerer = [answer](const Escalation&, const std::stop_token&) { return answer; }};
}

struct Harness {
  Config config = must(load_config());
  Provider provider{config.provider};
  Session session = must(Session::create(config, {.workspace = "."}));

  /// The five calls at the top of approval.hpp.
  std::string run(const std::string& script, const EscalationFields& fields, Answer answer) {
    const Call call{.tool = "bash", .command = script};
    CallPolicy policy = must(session.policy(config, config.policy("")));
    if (const auto escalation = must(check_escalation(fields, call, policy))) {
      const Result<CallPolicy> granted =
          approve(&config.escalation, &session, *escalation, answering(answer));
      if (!granted) return granted.error().code;
      policy = *granted;
    }
    const EventNumber number = must(session.begin_call(call, policy));
    const Result<Outcome> outcome = run_command(provider, policy.policy, {.argv = {"sh", "-c", script}});
    must(session.end_call(number, outcome));
    return must(outcome).sandbox.denied ? "denied" : "ran";
  }

  void use_commands(const std::string& outside) {
    const EscalationFields wider{.write = {outside}, .justification = "needed"};
    std::cout << "plain: " << run("touch " + outside + "/plain", {}, Answer::reject) << "\n";
    std::cout << "no: " << run("touch " + outside + "/no", wider, Answer::reject) << "\n";
    std::cout << "yes: " << run("touch " + outside + "/yes", wider, Answer::allow_once) << "\n";
  }

  void use_shell(const std::string& outside) {
    const Policy policy = must(session.policy(config, config.policy(""))).policy;
    ShellExecutor shell(provider, config.tools.shell);
    const ShellResult result =
        must(shell.run(policy, must(shell.prepare(policy, "cat; touch " + outside + "/shell")), "input"));
    std::cout << "shell: " << result.output.text << " " << result.outcome.sandbox.denials.at(0).path << "\n";

    const std::shared_ptr<Job> job = must(shell.start(policy, must(shell.prepare(policy, "printf done"))));
    job->wait({.timeout = std::chrono::seconds(50)});
    std::cout << "job: " << job->take_report().output.text << "\n";
  }

  void use_editor(const std::string& outside) const {
    FileFence fence = must(FileFence::from(must(session.policy(config, config.policy(""))).policy));
    FileEditor editor;
    must(editor.write(fence, "edited", "one two"));
    must(editor.edit(fence, "edited", {.old_text = "two", .new_text = "three"}));
    std::cout << "editor: " << must(editor.read(fence, "edited")).text << "\n";
    const Result<FileChange> refused = editor.write(fence, outside + "/editor", "text");
    std::cout << "fence: " << (refused ? "wrote" : refused.error().code) << "\n";
  }

  void use_tools(const std::string& outside) const {
    const std::unique_ptr<Toolbox> tools = must(Toolbox::create({config, session}));
    const std::string write = R"({"content": "text", "file_path": ")" + outside + "/tool\"";
    const std::string wider = R"(, "justification": "needed", "writable_paths": [")" + outside + "\"]";
    const auto outcome = [&](const ToolCall& call) {
      const Result<ToolResult> result = tools->call(call);
      if (!result) return result.error().code;
      return std::string(result->is_error ? "failed" : "worked");
    };
    std::cout << "tool: " << outcome({"write", write + "}"}) << "\n";
    std::cout << "tool with a yes: " << outcome({"write", write + wider + "}", answering(Answer::allow_once)})
              << "\n";
    std::cout << "tool without arguments: " << outcome({"bash"}) << "\n";
    std::cout << "unknown tool: " << outcome({"nothing"}) << "\n";
  }
};

void show_sessions() {
  const Config config = must(load_config());
  for (const std::string& id : must(Session::list(config))) {
    const Session session = must(Session::open(config, id));
    const SessionStatus status = must(session.status(config));
    std::size_t events = 0;
    must(session.read_events([&](const SessionEvent& event) { events += !describe(event).empty(); }));
    std::cout << id << " " << to_string(status.mode) << " " << to_string(status.approval) << " " << events;
    for (const KeptGrant& grant : status.grants) std::cout << " " << grant.widening.write.at(0);
    std::cout << "\n";
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) {
    show_sessions();
    return 0;
  }
  Harness harness;
  std::cout << "session: " << harness.session.id() << "\n";
  harness.use_commands(argv[2]);
  harness.use_shell(argv[2]);
  harness.use_editor(argv[2]);
  harness.use_tools(argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
