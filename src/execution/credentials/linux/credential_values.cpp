#include "execution/credentials/linux/credential_values.hpp"

#include <fcntl.h>
#include <poll.h>

#include <chrono>
#include <ranges>

#include "base/conventions.hpp"
#include "base/encoding.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::credentials {
namespace {

/// A shorter one would turn up by chance in other variables and in arguments.
constexpr std::size_t min_value_bytes = 8;
constexpr std::size_t max_value_bytes = 16 << 10;
constexpr std::size_t max_source_bytes = 1 << 20;

/// What follows a key's `=`, less its quotes and any comment. Absent if it is unclear where it ends.
std::optional<std::string_view> unquoted(std::string_view rest) {
  const std::string_view text = base::trimmed(rest);
  if (text.starts_with('"') || text.starts_with('\'')) {
    const std::size_t end = text.find(text[0], 1);
    if (end == std::string_view::npos) return std::nullopt;
    const bool goes_on = end + 1 < text.size() && !std::string_view(" \t#;").contains(text[end + 1]);
    return goes_on ? std::nullopt : std::optional(text.substr(1, end - 1));
  }
  for (const char* comment : {" #", "\t#", " ;", "\t;"}) rest = rest.substr(0, rest.find(comment));
  return base::trimmed(rest);
}

Result<std::string> value_in_file(const Credential& credential, const policy::Reach& reach) {
  const std::string file = base::quote(credential.file);
  if (reach.redirects(credential.file))
    return fail(codes::usage, file + " is reached through a link that commands can change");
  const std::optional<base::SavedText> saved =
      base::SavedText::decode(CORDON_TRY(base::read_file(credential.file, max_source_bytes)));
  if (!saved) return fail(codes::usage, file + " is not text");
  if (credential.key.empty()) return saved->text;
  const std::string key = base::inert(credential.key);
  const std::optional<std::string_view> value = value_of_key(saved->text, credential.key);
  if (!value) return fail(codes::usage, base::concat(file, " has a stray quote in the value of ", key));
  if (value->empty()) return fail(codes::usage, base::concat(file, " does not set ", key));
  if (value->starts_with("${")) return fail(codes::usage, file + " only refers to a variable");
  return std::string(*value);
}

Result<std::string> run_for_value(const Credential& credential, const policy::Reach& reach,
                                  const std::stop_token& stop) {
  if (!credential.defined_in.empty() && reach.covers(credential.defined_in))
    return fail(codes::usage, base::concat("it is named in ", base::quote(credential.defined_in),
                                           ", which commands can change"));
  for (const std::string& word : credential.command | std::views::drop(1)) {
    if (const std::optional<std::string> named = reach.covered_in(word))
      return fail(codes::usage,
                  base::concat("it is given ", base::quote(*named), ", which commands can change"));
  }
  return output_of_unplanted({.argv = credential.command}, reach, stop);
}

Result<std::string> find_value(const Credential& credential, const policy::Reach& reach,
                               const std::stop_token& stop) {
  const bool has_source = !credential.command.empty() || !credential.file.empty();
  std::string unset;
  if (!has_source || credential.prefers_variables) {
    for (const std::string& name : credential.variables) {
      if (std::optional<std::string> value = base::variable(name.c_str())) return *std::move(value);
    }
    unset = base::concat("set ", base::join(credential.variables, " or "), " in cordon's own environment");
    if (!has_source) return fail(codes::usage, unset);
  }
  const bool has_command = !credential.command.empty();
  Result<std::string> value =
      has_command ? run_for_value(credential, reach, stop) : value_in_file(credential, reach);
  if (value) return value;
  return fail(codes::usage,
              base::concat(has_command ? base::quote(credential.command[0]) + " gave none: " : "",
                           value.error().message, unset.empty() ? "" : "; you can also ", unset));
}

}  // namespace

std::optional<std::string_view> value_of_key(std::string_view text, std::string_view key) {
  constexpr std::string_view exported = "export ";
  std::string_view rest;
  for (std::string_view line : base::split(text, '\n')) {
    line = base::trimmed(line);
    if (line.starts_with(exported)) line.remove_prefix(exported.size());
    const std::size_t equals = line.find('=');
    if (equals != std::string_view::npos && base::trimmed(line.substr(0, equals)) == key)
      rest = line.substr(equals + 1);
  }
  return unquoted(rest);
}

Result<std::string> find_unplanted(const std::string& name, const policy::Reach& reach) {
  if (base::has_separator(name)) {
    if (reach.covers(name)) return fail(codes::usage, "commands can change it");
    return name;
  }
  const std::vector<std::string> environment = reach.environment_for(name);
  for (const std::string_view directory : base::split(policy::value_in(environment, "PATH"), ':')) {
    std::string path = base::child_of(directory, name);
    if (base::is_executable_file(path) && !reach.covers(path)) return path;
  }
  return fail(codes::usage, "it is not on PATH, or only where commands can write");
}

Result<std::string> output_of(base::SpawnRequest request, LostStatus lost, const std::stop_token& stop) {
  constexpr int slice_ms = 20;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  base::Pipe output = CORDON_TRY(base::make_pipe());
  // Its messages are dropped unless they are asked for, since they might quote a secret.
  request.descriptors.resize(3, -1);
  request.descriptors[1] = output.write.get();
  if (request.directory.empty()) request.directory = base::neutral_directory();
  std::expected<base::Process, int> process = base::Process::spawn(request);
  if (!process)
    return fail(codes::spawn_failed, "it cannot be started: " + base::describe_errno(process.error()));
  output.write.reset();

  std::string text;
  // Its exit ends the output: an agent that it started may keep the pipe open for ever.
  for (bool has_ended = false;; has_ended = process->has_ended()) {
    if (text.size() > max_source_bytes) return fail(codes::io_error, "it printed more than 1 MiB");
    if (std::chrono::steady_clock::now() > deadline)
      return fail(codes::io_error, "it took more than a minute");
    if (stop.stop_requested()) return fail(codes::io_error, "the call has ended");
    pollfd source{output.read.get(), POLLIN, 0};
    const int ready = poll(&source, 1, has_ended ? 0 : output.read ? slice_ms : 1);
    if (ready > 0 && !base::read_some(source.fd, text)) output.read.reset();
    if (ready == 0 && has_ended) break;
  }
  const base::ExitStatus status = process->wait();
  if (status.signal) return fail(codes::io_error, "it was ended by " + base::signal_name(*status.signal));
  if (!status.code && lost == LostStatus::fails)
    return fail(codes::io_error, "its exit status was lost, since this program ignores SIGCHLD or reaped it");
  if (status.code.value_or(0) == 0) return text;
  return fail(codes::io_error,
              base::concat("it exited ", std::to_string(*status.code), " (run it to see why)"));
}

Result<std::string> output_of_unplanted(base::SpawnRequest request, const policy::Reach& reach,
                                        const std::stop_token& stop) {
  request.argv[0] = CORDON_TRY(find_unplanted(request.argv[0], reach));
  const base::Descriptor program(open(request.argv[0].c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  CORDON_TRY(reach.check_interpreter(base::read_all(program.get(), 0).value_or("")));
  std::vector<std::string> environment = reach.environment_for(request.argv[0]);
  for (const std::string& change : request.environment.value_or(std::vector<std::string>())) {
    const std::string start = change.substr(0, change.find('=')) + "=";
    std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(start); });
    if (change.contains('=')) environment.push_back(change);
  }
  request.environment = std::move(environment);
  return output_of(std::move(request), LostStatus::fails, stop);
}

Result<std::string> checked_value(std::string_view found) {
  const std::string_view value = base::trimmed(found);
  if (value.size() < min_value_bytes || value.size() > max_value_bytes ||
      !std::ranges::all_of(value, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return fail(codes::usage, "what was found is not one line of 8 to 16,384 printable ASCII characters");
  return std::string(value);
}

Result<std::string> fetch_value(const Credential& credential, const policy::Reach& reach,
                                const std::stop_token& stop) {
  return checked_value(CORDON_TRY(find_value(credential, reach, stop)));
}

}  // namespace cordon::credentials
