#include "frontends/tools/file_operations.hpp"

#include <algorithm>
#include <sstream>

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::tools {
namespace {

using Words = std::vector<std::string>;

struct Operation {
  std::string_view name;
  /// How many words follow the name, and one more that may.
  std::size_t operands = 1;
  std::string_view flag;
  /// For /bin/sh, with the tools of GNU or BusyBox. Empty: the Runner has a method for it.
  std::string_view script;
  bool only_looks = false;
};

constexpr std::string_view script_start = R"sh(
plain() { case $1 in /*) r=$1;; "~" | "~/"*) r=$HOME${1#?};; *) r=./$1;; esac; }
plain "$2"; to=$r; plain "$1"; path=$r; format='%f %s %Y %y %n/'
)sh";

constexpr Operation operations[] = {
    {.name = "read"},
    {.name = "write"},
    {.name = "edit", .operands = 3, .flag = "all"},
    {.name = "append", .script = R"sh(mkdir -p "${path%/*}/" && tee -a "$path" >/dev/null)sh"},
    {.name = "stat", .script = R"sh(stat -L -c '%f %s %Y %y .//' "$path")sh", .only_looks = true},
    {.name = "list",
     .script = R"sh(stat "$path/." >/dev/null && cd -P "$path" &&
                    find . -mindepth 1 -maxdepth 1 -exec stat -c "$format" {} +)sh",
     .only_looks = true},
    {.name = "mkdir", .script = R"sh(mkdir -p "$path")sh"},
    {.name = "remove", .flag = "recursive", .script = R"sh(rm ${2:+-r} "$path")sh"},
    {.name = "move",
     .operands = 2,
     .script = R"sh(stat "$path" >/dev/null && mkdir -p "${to%/*}/" && mv -T "$path" "$to")sh"},
    {.name = "copy",
     .operands = 2,
     .script = R"sh(stat "$path" >/dev/null && mkdir -p "${to%/*}/" && cp -RHT "$path" "$to")sh"},
};

struct Cause {
  /// How a message ends in the C locale.
  std::string_view text;
  std::string_view errno_name;
  std::string_view code = codes::io_error;
};

constexpr Cause causes[] = {
    {"No such file or directory", "ENOENT", codes::fs_not_found},
    {"Is a directory", "EISDIR", codes::fs_not_regular},
    {"is a directory", "EISDIR", codes::fs_not_regular},
    {"is a directory, not a regular file", "EISDIR", codes::fs_not_regular},
    {"Not a directory", "ENOTDIR"},
    {"File exists", "EEXIST"},
    {"Directory not empty", "ENOTEMPTY"},
    {"Permission denied", "EACCES"},
};

Result<const Operation*> find_operation(const Words& words) {
  const std::string name = words.empty() ? "" : words[0];
  const auto* const found = std::ranges::find(operations, name, &Operation::name);
  if (found == std::end(operations))
    return fail(codes::usage, "there is no file operation " + base::quote(name));
  const bool has_flag =
      !found->flag.empty() && words.size() == found->operands + 2 && words.back() == found->flag;
  if (words.size() != found->operands + 1 && !has_flag)
    return fail(codes::usage, "wrong arguments for the file operation " + base::quote(name));
  if (words[1].empty() || (found->operands == 2 && words[2].empty()))
    return fail(codes::usage, "the file path is empty");
  if (words[1].contains('\0') || (found->operands == 2 && words[2].contains('\0')))
    return fail(codes::usage, "the file path holds a NUL byte");
  return found;
}

/// Each is `MODE SIZE SECONDS DATE TIME ZONE ./NAME/` and a newline. A name can hold anything but a slash.
std::vector<FileEntry> parse_entries(const std::string& text) {
  std::vector<FileEntry> entries;
  std::istringstream lines(text);
  FileEntry entry;
  for (std::string dates; lines >> std::hex >> entry.mode >> std::dec >> entry.size >> entry.modified_ms &&
                          std::getline(lines, dates, '/') && std::getline(lines, entry.name, '/');) {
    entry.modified_ms =
        entry.modified_ms * 1000 + base::parse_number<int>(dates.substr(dates.find('.') + 1, 3)).value_or(0);
    entries.push_back(entry);
  }
  std::ranges::sort(entries, {}, &FileEntry::name);
  return entries;
}

const Cause* cause_ending(std::string_view message) {
  const auto* const found =
      std::ranges::find_if(causes, [&](const Cause& each) { return message.ends_with(each.text); });
  return found == std::end(causes) ? nullptr : found;
}

std::string_view errno_name_of(const Error& error) {
  if (error.code == codes::fs_sandbox_denied) return "EACCES";
  if (error.code == codes::fs_not_found) return "ENOENT";
  const Cause* const cause = cause_ending(error.message);
  return cause != nullptr ? cause->errno_name : "";
}

Result<FileReport> report_of(Result<FileResult> given) {
  FileResult result = CORDON_TRY(std::move(given));
  FileReport done{{result.policy}, result.error};
  if (result.error) done.errno_name = errno_name_of(*result.error);
  done.bytes = std::move(result.read.text);
  done.replacements = result.change.replacements;
  done.sandbox = std::move(result.sandbox);
  done.changes = std::move(result.changes);
  return done;
}

void explain_failure(FileReport& done, const std::string& subject, const CommandResult& result) {
  const std::string& said = result.error.text;
  const std::string_view line = std::string_view(said).substr(0, said.find('\n'));
  const Cause* const cause = cause_ending(line);
  const auto refusal = std::ranges::find(done.sandbox.denials, false, &Denial::benign);
  const auto set = [&](std::string_view code, std::string_view errno_name, std::string_view why) {
    done.failure = fail(code, base::concat("cannot ", subject, ": ", why)).error();
    done.errno_name = errno_name;
  };
  if (done.sandbox.denied) {
    set(codes::fs_sandbox_denied, "EACCES",
        refusal == done.sandbox.denials.end() ? "refused"
                                              : base::concat("refused by the rule '", refusal->rule, "'"));
  } else if (result.outcome.cancelled || result.outcome.timed_out) {
    set(codes::io_error, "", result.outcome.cancelled ? "it was cancelled" : "it timed out");
  } else if (cause != nullptr) {
    set(cause->code, cause->errno_name, cause->text);
  } else {
    set(codes::io_error, "", base::inert(line));
  }
}

Result<FileReport> run_script(const Runner& runner, const Operation& operation, const Words& words,
                              std::string bytes, CallOptions options) {
  Command command = CORDON_TRY(runner.shell_command(":"));
  command.argv = {"/bin/sh", "-c", base::concat("export LC_ALL=C", script_start, operation.script)};
  base::append(command.argv, words);
  options.shown = {.tool = std::string(operation.name), .command = base::shell_line(words)};
  options.capture = bytes.empty() ? Capture::start : Capture::end;
  options.input = std::move(bytes);
  const CommandResult result = CORDON_TRY(runner.run(std::move(command), std::move(options)));

  FileReport done{{result.policy}};
  done.sandbox = result.outcome.sandbox;
  done.changes = result.outcome.changes;
  if (result.outcome.exit_code != 0) {
    explain_failure(done, base::concat(operation.name, " ", base::quote(words[1])), result);
  } else if (result.output.omitted > 0) {
    done.failure =
        fail(codes::fs_too_large, base::quote(words[1]) + " has too many entries; use a command").error();
  } else if (operation.only_looks) {
    done.entries = parse_entries(result.output.text);
  }
  return done;
}

/// To a command, a hidden path looks absent or empty.
bool may_be_hidden(const FileReport& done) {
  return std::ranges::all_of(done.entries,
                             [](const FileEntry& each) { return each.name.empty() && each.size == 0; });
}

}  // namespace

Result<FileReport> perform_file_operation(const Runner& runner, const Words& words, std::string bytes,
                                          CallOptions options) {
  const Operation& operation = *CORDON_TRY(find_operation(words));
  const std::string& path = words[1];
  if (bytes.size() > max_whole_bytes) {
    return fail(codes::fs_too_large,
                base::concat("the contents for ", base::quote(path), " are over the limit of ",
                             std::to_string(max_whole_bytes >> 20), " MiB; use a command"));
  }
  if (operation.name == "read") return report_of(runner.read(path, {.whole = true}, std::move(options)));
  if (operation.name == "write")
    return report_of(
        runner.write(path, {.bytes = std::move(bytes), .unconditional = true}, std::move(options)));
  if (operation.name == "edit") {
    const Replacement replacement{words[2], words[3], words.size() > 4, /*unconditional=*/true};
    return report_of(runner.edit(path, replacement, std::move(options)));
  }
  FileReport done = CORDON_TRY(run_script(runner, operation, words, std::move(bytes), options));
  if (!operation.only_looks || !may_be_hidden(done)) return done;
  Result<FileReport> read = report_of(runner.read(path, {.count = 1}, std::move(options)));
  return read && read->sandbox.denied ? read : done;
}

report::Json to_json(const FileReport& done) {
  report::Json object;
  object["sandbox"] = report::to_json(done.sandbox);
  if (done.changes) object["changes"] = report::to_json(*done.changes);
  if (done.replacements > 0) object["replacements"] = done.replacements;
  if (done.failure) object["failure"] = report::to_json(*done.failure)["error"];
  if (!done.errno_name.empty()) object["failure"]["errno"] = done.errno_name;
  for (const FileEntry& entry : done.entries) {
    const std::uint32_t kind = entry.mode >> 12;
    report::Json& listed = object["entries"].emplace_back();
    report::set_bytes(listed, "name", entry.name);
    listed["type"] = kind == 010 ? "file" : kind == 004 ? "directory" : kind == 012 ? "symlink" : "other";
    listed["size"] = entry.size;
    listed["modified_ms"] = entry.modified_ms;
  }
  return object;
}

}  // namespace cordon::tools
