#include "launcher/linux/proc_files.hpp"

#include <fcntl.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_proc_file_bytes = std::size_t{16} << 20;
constexpr std::size_t max_command_line_bytes = 4096;

std::string read_noting_failure(const std::string& path, std::size_t limit) {
  const base::Descriptor opened = looked_up(base::Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  return opened ? looked_up(base::read_all(opened.get(), limit)).value_or("") : "";
}

}  // namespace

std::string proc_path(pid_t thread, std::string_view file) {
  return base::concat("/proc/", thread == own_process ? "self" : std::to_string(thread), "/", file);
}

std::string read_proc_file(pid_t thread, std::string_view file) {
  return base::read_file(proc_path(thread, file), max_proc_file_bytes).value_or("");
}

ProcFields::ProcFields(std::string_view text) : text_(base::concat("\n", text)) {
  std::ranges::replace_if(text_, [](char letter) { return letter == ':' || letter == '\t'; }, ' ');
}

ProcFields::ProcFields(pid_t thread, std::string_view file)
    : ProcFields(read_noting_failure(proc_path(thread, file), max_proc_file_bytes)) {}

std::vector<std::uint64_t> ProcFields::numbers(std::string_view name, int radix) const {
  const std::size_t start = text_.find(base::concat("\n", name, " "));
  if (start == std::string::npos) return {};
  const std::string_view rest = std::string_view(text_).substr(start + name.size() + 1);
  std::vector<std::uint64_t> found;
  for (const std::string_view word : base::split(rest.substr(0, rest.find('\n')), ' '))
    found.push_back(base::parse_number<std::uint64_t>(word, radix).value_or(UINT64_MAX));
  return found;
}

std::optional<std::uint64_t> ProcFields::first(std::string_view name, int radix) const {
  const std::vector<std::uint64_t> all = numbers(name, radix);
  return all.empty() || all[0] == UINT64_MAX ? std::nullopt : std::optional(all[0]);
}

std::vector<std::string> first_arguments_of(pid_t thread) {
  const std::string line = read_noting_failure(proc_path(thread, "cmdline"), max_command_line_bytes);
  const std::vector<std::string_view> words = base::split(line, '\0');
  return {words.begin(), words.end()};
}

Lineage lineage_of(pid_t process) {
  const std::string line = read_proc_file(process, "stat");
  const std::vector<std::string_view> fields =
      base::split(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  if (fields.size() < 20 || fields[0] == "Z") return {};
  return {base::parse_number<pid_t>(fields[1]).value_or(0),
          base::parse_number<std::uint64_t>(fields[19]).value_or(0)};
}

}  // namespace cordon::launcher
