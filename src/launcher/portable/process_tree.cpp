#include "launcher/portable/process_tree.hpp"

#include <csignal>

#include "base/process.hpp"
#include "base/text.hpp"

namespace cordon::launcher {
namespace {

struct ListedProcess {
  pid_t id;
  pid_t parent;
  pid_t group;
};

/// From ps, the one view of the process table that these systems share. Empty if it cannot be run.
std::vector<ListedProcess> living_processes() {
  Result<base::Pipe> table = base::make_pipe();
  if (!table) return {};
  const auto lister = base::Process::spawn(
      {.argv = {"/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat="},
       .directory = "/",
       .environment = std::vector<std::string>{},
       .descriptors = {-1, table->write.get()}});
  table->write.reset();
  const std::string text = lister ? base::read_all(table->read.get(), 64 << 20).value_or("") : "";
  std::vector<ListedProcess> processes;
  for (const std::string_view line : base::split(text, '\n')) {
    const std::vector<std::string_view> fields = base::split(line, ' ');
    if (fields.size() != 4 || fields[3].starts_with('Z')) continue;
    const auto field = [&](int index) { return base::parse_number<pid_t>(fields[index]).value_or(0); };
    if (field(0) > 1) processes.push_back({field(0), field(1), field(2)});
  }
  return processes;
}

}  // namespace

int ProcessTree::survey() {
  const std::vector<ListedProcess> processes = living_processes();
  if (processes.empty()) return 1;
  std::vector<pid_t> found;
  for (bool grew = true; std::exchange(grew, false);) {
    for (const auto& [id, parent, group] : processes) {
      const bool is_known = group == group_ || base::contains(strays_, id);
      if (base::contains(found, id) || !(is_known || id == group_ || base::contains(found, parent))) continue;
      found.push_back(id);
      if (!is_known) strays_.push_back(id);
      grew = true;
    }
  }
  return static_cast<int>(found.size());
}

int ProcessTree::send(int signal) {
  if (has_gone()) return 0;
  const int count = survey();
  const auto send_to = [&](pid_t target) {
    kill(target, signal);
    kill(target, SIGCONT);
  };
  send_to(-group_);
  for (const pid_t stray : strays_) send_to(stray);
  return count;
}

bool ProcessTree::has_gone() {
  std::erase_if(strays_, [](pid_t stray) { return kill(stray, 0) != 0; });
  // The command itself may have joined another group.
  return strays_.empty() && kill(-group_, 0) != 0 && kill(group_, 0) != 0;
}

}  // namespace cordon::launcher
