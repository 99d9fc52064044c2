#include "execution/sandbox/call_records.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/status/status.hpp"
#include "launcher/protocol/linux/session_files.hpp"

namespace cordon::sandbox {
namespace {

constexpr std::size_t max_record_bytes = std::size_t{64} << 20;
constexpr std::size_t max_shown_command_line = 4096;
constexpr int tidying_ms = 3000;

bool exits_within(const base::Descriptor& process, int milliseconds) {
  pollfd gone{process.get(), POLLIN, 0};
  int ready = 1;
  while (process && (ready = poll(&gone, 1, milliseconds)) < 0 && errno == EINTR) {
  }
  return ready > 0;
}

base::Descriptor open_record(const std::string& path) {
  return base::Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::string_view take_line(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  return line;
}

CallRecord parse_record(std::string path, std::string_view rest) {
  CallRecord record{std::move(path), std::string(take_line(rest))};
  if (const std::vector<std::string_view> numbers = base::split(take_line(rest), ' '); numbers.size() == 2) {
    record.keeper = base::parse_number<int>(numbers[0]).value_or(0);
    record.grace_ms = base::parse_number<int>(numbers[1]).value_or(0);
  }
  protocol::MessageReader<protocol::Report> reader;
  reader.add(rest);
  protocol::Status status;
  while (const std::optional<protocol::Report> report = reader.next()) status.apply(*report);
  for (const protocol::Refusal& each : status.refusals)
    record.denials.push_back(
        {each.operation, each.path, each.program, each.count, status.is_benign(each), each.rule});
  if (status.ending && status.ending->exceeded != protocol::Limit::none) {
    const bool is_memory = status.ending->exceeded == protocol::Limit::memory;
    record.exceeded = {is_memory ? ExceededLimit::Kind::memory : ExceededLimit::Kind::processes, 0,
                       status.ending->peak};
  }
  return record;
}

std::string read_of_process(int id, std::string_view file) {
  const base::Descriptor opened = open_record(base::concat("/proc/", std::to_string(id), "/", file));
  return base::read_all(opened.get(), max_shown_command_line).value_or("");
}

std::vector<std::string_view> values_in(std::string_view status, std::string_view name) {
  status.remove_prefix(std::min(status.find(base::concat("\n", name, ":")), status.size() - 1) + 1);
  std::vector<std::string_view> words = base::split(take_line(status), '\t');
  if (!words.empty()) words.erase(words.begin());
  return words;
}

}  // namespace

const bool can_keep_running = true;

std::vector<CallRecord> live_records(const std::string& directory) {
  std::vector<CallRecord> records;
  for (const std::string& name : base::list_directory(directory)) {
    std::string path = base::child_of(directory, name);
    const base::Descriptor file =
        name.ends_with(protocol::record_suffix) ? open_record(path) : base::Descriptor();
    if (!file) continue;
    const bool is_live = !base::lock_holders(file.get(), {0}).empty();
    CallRecord record =
        parse_record(std::move(path), base::read_all(file.get(), max_record_bytes).value_or(""));
    record.is_left_running = !base::lock_holders(file.get(), protocol::left_running_lock).empty();
    if (is_live || record.exceeded) {
      records.push_back(std::move(record));
    } else {
      unlink(record.path.c_str());
    }
  }
  return records;
}

std::vector<RecordedProcess> processes_of(const CallRecord& record) {
  std::multimap<int, int> children;
  std::map<int, std::string> statuses;
  for (const std::string& name : base::list_directory("/proc")) {
    const int id = base::parse_number<int>(name).value_or(0);
    std::string status = id > 0 ? read_of_process(id, "status") : "";
    const std::vector<std::string_view> parent =
        status.empty() ? std::vector<std::string_view>{} : values_in(status, "PPid");
    if (parent.empty()) continue;
    children.emplace(base::parse_number<int>(parent[0]).value_or(0), id);
    statuses[id] = std::move(status);
  }
  if (record.exceeded || !statuses.contains(record.keeper)) return {};
  int keeper = record.keeper;
  if (statuses[keeper].starts_with("Name:\tbwrap\n") && children.contains(keeper))
    keeper = children.find(keeper)->second;
  const std::size_t depth = values_in(statuses[keeper], "NSpid").size();

  std::vector<RecordedProcess> processes;
  for (std::vector<int> parents{keeper}; !parents.empty();) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      const int id = child->second;
      parents.push_back(id);
      const std::vector<std::string_view> ids = values_in(statuses[id], "NSpid");
      const std::string line = read_of_process(id, "cmdline").substr(0, max_shown_command_line);
      const std::vector<std::string_view> words = base::split(line, '\0');
      processes.push_back(
          {depth > 0 && depth <= ids.size() ? base::parse_number<int>(ids[depth - 1]).value_or(id) : id, id,
           base::join({words.begin(), words.end()}, " ")});
    }
  }
  std::ranges::sort(processes, {}, &RecordedProcess::id);
  return processes;
}

Result<> end_calls(const std::vector<CallRecord>& records) {
  std::vector<std::pair<base::Descriptor, base::Descriptor>> fronts;
  int patience_ms = 0;
  Result<> done;
  for (const CallRecord& record : records) {
    const base::Descriptor file = open_record(record.path);
    const std::vector<pid_t> holders = base::lock_holders(file.get(), {0});
    if (record.exceeded) unlink(record.path.c_str());
    if (holders.empty()) continue;
    base::Descriptor front(syscall(SYS_pidfd_open, holders[0], 0));
    // Its id may have passed to another process meanwhile.
    if (base::lock_holders(file.get(), {0}) != holders) continue;
    const auto send = [&](int number) {
      return syscall(SYS_pidfd_send_signal, front.get(), number, nullptr, 0) == 0 || errno == ESRCH;
    };
    if (front && send(SIGTERM) && send(SIGCONT)) {
      fronts.emplace_back(std::move(front), base::Descriptor(syscall(SYS_pidfd_open, record.keeper, 0)));
      patience_ms = std::max(patience_ms, record.grace_ms + tidying_ms);
    } else {
      done = fail(codes::io_error,
                  "some of the session's processes cannot be signalled from here, and still run");
    }
  }
  for (const auto& [front, keeper] : fronts) {
    if (exits_within(front, patience_ms)) continue;
    // It is stuck, as when nobody reads the command's output. Its keeper then ends the rest.
    syscall(SYS_pidfd_send_signal, front.get(), SIGKILL, nullptr, 0);
    if (!exits_within(keeper, tidying_ms))
      done = fail(codes::io_error, "some of the session's processes did not end");
    patience_ms = 0;
  }
  return done;
}

base::Descriptor make_nameless_space() {
  return base::Descriptor(memfd_create("cordon-space", MFD_CLOEXEC));
}

bool claim_directory(const std::string& path) {
  struct stat status{};
  if (mkdir(path.c_str(), 0700) == 0) return true;
  // It may be just going, and the launcher makes it again.
  if (lstat(path.c_str(), &status) != 0) return errno == ENOENT && base::can_create_in(base::parent_of(path));
  return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & 077) == 0;
}

bool is_space_in_use(const std::string& directory, const std::string& space) {
  const std::string path = base::child_of(directory, base::concat(space, protocol::space_suffix));
  const base::Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file && !base::lock_holders(file.get(), protocol::space_locks::fronts).empty();
}

}  // namespace cordon::sandbox
