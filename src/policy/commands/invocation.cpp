#include "policy/commands/invocation.hpp"

#include <optional>

#include "base/text.hpp"

namespace cordon::policy::commands {
namespace {

struct Interpreter {
  std::string_view names;
  /// Options whose value is the next argument.
  std::string_view valued;
  /// Letters of the options after which no script runs.
  std::string_view scriptless;
};

constexpr Interpreter known_interpreters[] = {
    {"node nodejs bun", "-r --require --import --loader --experimental-loader -C --conditions", "ecp"},
    {"python pypy", "-W -X", "c"},
    {"ruby", "-I -r -C", "ec"},
    {"php", "-d -c", "rl"},
    {"sh bash dash zsh", "-o -O --rcfile", "cns"},
};

const Interpreter* interpreter_named(std::string_view program) {
  const std::string_view name = program.substr(0, program.find_first_of("0123456789"));
  for (const Interpreter& each : known_interpreters) {
    if (base::contains(base::split(each.names, ' '), name)) return &each;
  }
  return nullptr;
}

/// A package's entry point often has a name that says nothing, as in `prisma/build/index.js`.
std::string script_name(std::string_view path) {
  constexpr std::string_view modules = "node_modules/";
  std::string name = program_name(path);
  const std::size_t found = path.rfind(modules);
  if (found == std::string_view::npos || (name != "index" && name != "cli" && name != "bin")) return name;
  const std::string_view package = path.substr(found + modules.size());
  return std::string(package.substr(0, package.find('/')));
}

std::optional<Invocation> script_of(const Interpreter& interpreter, const std::vector<std::string>& words) {
  const bool has_modules = interpreter.names.starts_with("python");
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!word->starts_with('-')) return Invocation{script_name(*word), {word + 1, words.end()}};
    if (base::contains(base::split(interpreter.valued, ' '), *word)) {
      if (++word == words.end()) break;
      continue;
    }
    if (word->starts_with("--") || base::contains(base::split(interpreter.valued, ' '), word->substr(0, 2)))
      continue;
    if (has_modules && word->starts_with("-m") && word->size() > 2)
      return Invocation{word->substr(2), {word + 1, words.end()}};
    if (word->find_first_of(interpreter.scriptless) != std::string::npos) break;
    // As in `bash -euo pipefail`.
    if (!interpreter.names.starts_with("sh ") || (!word->ends_with('o') && !word->ends_with('O'))) continue;
    if (++word == words.end()) break;
  }
  return std::nullopt;
}

}  // namespace

std::string program_name(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  for (const std::string_view ending : {"-cli.js", ".js", ".cjs", ".mjs", ".py", ".rb", ".sh"}) {
    if (name.size() <= ending.size() || !name.ends_with(ending)) continue;
    name.remove_suffix(ending.size());
    // A project keeps its Yarn as yarn-4.1.0.cjs.
    const std::size_t dash = name.find_last_not_of("0123456789.");
    if (dash != std::string_view::npos && dash > 0 && name[dash] == '-' && name.substr(dash).contains('.'))
      name = name.substr(0, dash);
    break;
  }
  return std::string(name);
}

std::vector<std::string> interpreters() {
  std::vector<std::string> names;
  for (const Interpreter& each : known_interpreters) {
    for (const std::string_view name : base::split(each.names, ' ')) names.emplace_back(name);
  }
  return names;
}

std::vector<Invocation> invocations_of(std::string_view path, const std::vector<std::string>& argv) {
  std::vector<Invocation> all{{program_name(path), {argv.begin() + (argv.empty() ? 0 : 1), argv.end()}}};
  if (const Interpreter* const interpreter = interpreter_named(all[0].program)) {
    if (std::optional<Invocation> script = script_of(*interpreter, all[0].arguments))
      all.push_back(*std::move(script));
  }
  return all;
}

std::string to_string(const Invocation& invocation) {
  return base::concat(base::shell_word(invocation.program), invocation.arguments.empty() ? "" : " ",
                      base::shell_line(invocation.arguments));
}

}  // namespace cordon::policy::commands
