#include "launcher/windows/supervise.hpp"

#include <tuple>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "base/windows/child.hpp"
#include "base/windows/pipes.hpp"
#include "launcher/windows/find_program.hpp"

// After windows.h.
#include <winternl.h>

namespace cordon::launcher {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int exit_not_a_program = 126;
constexpr int exit_not_found = 127;
constexpr auto time_to_vanish = std::chrono::seconds(10);

/// Also the descriptors of those streams.
constexpr int output_source = 1;
constexpr int error_source = 2;

Result<std::uint64_t> started_at(HANDLE process) {
  std::array<FILETIME, 4> times{};
  CORDON_TRY(
      win::check(GetProcessTimes(process, &times[0], &times[1], &times[2], &times[3]), "examine a process"));
  return std::uint64_t{times[0].dwHighDateTime} << 32 | times[0].dwLowDateTime;
}

/// Empty if it has gone already, which on Windows is how many a wrapper starts a program.
base::Descriptor open_parent() {
  PROCESS_BASIC_INFORMATION own{};
  if (NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation, &own, sizeof own, nullptr) != 0)
    return {};
  base::Descriptor parent = win::adopt(
      OpenProcess(SYNCHRONIZE | PROCESS_QUERY_LIMITED_INFORMATION, FALSE, own.InheritedFromUniqueProcessId));
  // A younger process has only been given the parent's id.
  if (started_at(win::handle_of(parent)).value_or(UINT64_MAX) > started_at(GetCurrentProcess()).value_or(0))
    return {};
  return parent;
}

/// Those that are still running, of the first few thousand.
Result<std::vector<base::Descriptor>> members_of(const base::Descriptor& job) {
  std::vector<ULONG_PTR> storage(4096);
  auto* const list = reinterpret_cast<JOBOBJECT_BASIC_PROCESS_ID_LIST*>(storage.data());
  if (QueryInformationJobObject(win::handle_of(job), JobObjectBasicProcessIdList, list,
                                storage.size() * sizeof(ULONG_PTR), nullptr) == FALSE &&
      GetLastError() != ERROR_MORE_DATA) {
    return win::failure("list the command's processes");
  }
  std::vector<base::Descriptor> members;
  for (const ULONG_PTR id : std::span(&list->ProcessIdList[0], list->NumberOfProcessIdsInList)) {
    base::Descriptor member = win::adopt(OpenProcess(SYNCHRONIZE, FALSE, id));
    if (member && WaitForSingleObject(win::handle_of(member), 0) == WAIT_TIMEOUT)
      members.push_back(std::move(member));
  }
  return members;
}

DWORD milliseconds_until(Clock::time_point moment) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(moment - Clock::now());
  return std::clamp<std::int64_t>(left.count(), 0, INFINITE - 1);
}

/// Says how many there were. Ending takes a moment, in which their files are still open.
Result<int> end_job(const base::Descriptor& job, DWORD code) {
  const std::vector<base::Descriptor> members = CORDON_TRY(members_of(job));
  CORDON_TRY(win::check(TerminateJobObject(win::handle_of(job), code), "end the command's processes"));
  const Clock::time_point deadline = Clock::now() + time_to_vanish;
  for (const base::Descriptor& member : members) {
    if (WaitForSingleObject(win::handle_of(member), milliseconds_until(deadline)) != WAIT_OBJECT_0)
      return fail(codes::io_error, "a process of the command would not end");
  }
  return static_cast<int>(members.size());
}

/// Not ERROR_ACCESS_DENIED, which may be about the token and would read as a refused write.
bool is_about_the_program(DWORD error) {
  constexpr DWORD elevation_required = 740;
  constexpr DWORD errors[] = {ERROR_BAD_EXE_FORMAT, ERROR_BAD_FORMAT,        ERROR_EXE_MACHINE_TYPE_MISMATCH,
                              elevation_required,   ERROR_SHARING_VIOLATION, ERROR_FILENAME_EXCED_RANGE};
  return win::means_absent(error) || base::contains(errors, error);
}

class Supervisor {
 public:
  Supervisor(const protocol::Plan& plan, const Hooks& hooks, win::Inbox streams)
      : plan_(plan), hooks_(hooks), streams_(std::move(streams)) {}

  Result<protocol::Ending> run(const base::Descriptor& token, const std::function<void()>& on_start) {
    const std::optional<std::string> program = find_program(plan_.argv[0]);
    if (!program)
      return never_ran(exit_not_found, base::inert(plan_.argv[0]) + ": command not found", on_start);
    const Result<win::Child> child = start(*program, token);
    if (!child && (child.error().code == codes::usage || !is_about_the_program(GetLastError())))
      return std::unexpected(child.error());
    if (!child) return never_ran(exit_not_a_program, child.error().message, on_start);
    on_start();

    protocol::Ending ending = CORDON_TRY(wait_for(*child));
    const bool was_cut_short = ending.timed_out || ending.cancelled;
    const int members =
        CORDON_TRY(end_job(child->job, ending.timed_out ? protocol::exit_timed_out : CONTROL_C_EXIT));
    ending.leftovers = was_cut_short ? 0 : members;
    DWORD code = 0;
    CORDON_TRY(
        win::check(GetExitCodeProcess(win::handle_of(child->process), &code), "get the command's exit code"));
    ending.wait_status = static_cast<int>(code);
    while (const std::optional<win::Inbox::Piece> piece = streams_.take_rest()) deliver(*piece);
    return ending;
  }

 private:
  [[nodiscard]] const std::function<void(std::string_view)>& hook_for(int source) const {
    return source == output_source ? hooks_.on_output : hooks_.on_error;
  }

  void deliver(const win::Inbox::Piece& piece) const {
    if (hook_for(piece.source)) return hook_for(piece.source)(piece.bytes);
    std::ignore = base::write_all(piece.source, piece.bytes);
  }

  protocol::Ending never_ran(int code, const std::string& why, const std::function<void()>& on_start) const {
    on_start();
    deliver({error_source, base::concat("cordon: ", why, "\n")});
    return {.wait_status = code};
  }

  Result<win::Child> start(const std::string& program, const base::Descriptor& token) {
    base::SpawnRequest request{
        .argv = plan_.argv, .environment = base::environment(), .descriptors = {0, 1, 2}};
    request.argv[0] = program;
    for (const std::string& change : protocol::changes_of(plan_.environment))
      request.environment->push_back(protocol::settle_change(change));
    std::vector<base::Descriptor> commands_ends;
    for (const int source : {output_source, error_source}) {
      if (!hook_for(source)) continue;
      base::Pipe pipe = CORDON_TRY(base::make_pipe());
      request.descriptors[source] = pipe.write.get();
      commands_ends.push_back(std::move(pipe.write));
      streams_.add(source, std::move(pipe.read));
    }
    return win::start_child(request, win::handle_of(token), 0);
  }

  bool asks_to_cancel(win::Inbox& host) {
    const std::optional<win::Inbox::Piece> piece = host.take(0);
    if (!piece) return false;
    from_host_.add(piece->bytes);
    while (const std::optional<protocol::Instruction> instruction = from_host_.next()) {
      if (std::holds_alternative<protocol::Cancel>(*instruction)) return true;
    }
    return piece->bytes.empty();
  }

  /// Until the command exits or has to be ended.
  Result<protocol::Ending> wait_for(const win::Child& child) {
    win::Inbox host = CORDON_TRY(win::Inbox::open());
    if (plan_.host.instruction_descriptor >= 0)
      host.add(0, CORDON_TRY(win::duplicate(plan_.host.instruction_descriptor, false)));
    const base::Descriptor parent = hooks_.die_with_parent ? open_parent() : base::Descriptor();
    // The first that is set wins, so a flood of output hides nothing.
    std::vector<HANDLE> awaited{win::handle_of(child.process), host.ready()};
    if (parent) awaited.push_back(win::handle_of(parent));
    awaited.push_back(streams_.ready());

    const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(plan_.lifetime.timeout_ms);
    for (;;) {
      const DWORD patience = plan_.lifetime.timeout_ms > 0 ? milliseconds_until(deadline) : INFINITE;
      const DWORD woken = WaitForMultipleObjects(awaited.size(), awaited.data(), FALSE, patience);
      if (woken == WAIT_FAILED) return win::failure("wait for the command");
      if (woken == WAIT_OBJECT_0) return protocol::Ending{};
      const bool is_cancelled =
          woken == WAIT_OBJECT_0 + 1 ? asks_to_cancel(host) : woken < awaited.size() - 1;
      if (is_cancelled) return protocol::Ending{.cancelled = true};
      if (patience == 0) return protocol::Ending{.timed_out = true};
      if (const std::optional<win::Inbox::Piece> piece = streams_.take(0)) deliver(*piece);
    }
  }

  const protocol::Plan& plan_;
  const Hooks& hooks_;
  win::Inbox streams_;
  protocol::MessageReader<protocol::Instruction> from_host_;
};

}  // namespace

Result<protocol::Ending> supervise(const protocol::Plan& plan, const base::Descriptor& token,
                                   const Hooks& hooks, const std::function<void()>& on_start) {
  return Supervisor(plan, hooks, CORDON_TRY(win::Inbox::open())).run(token, on_start);
}

}  // namespace cordon::launcher
