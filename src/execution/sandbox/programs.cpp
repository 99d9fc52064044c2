#include "execution/sandbox/programs.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/programs.hpp"
#include "base/text.hpp"

namespace cordon::sandbox {
namespace {

std::string search_for_launcher() {
  const std::string name = base::concat("cordon-launch", base::conventions.program_suffix);
  std::vector<std::string> places;
  if (const std::optional<std::string> library = own_library()) {
    const std::string directory = base::parent_of(base::resolved_or_same(*library));
    places = {base::child_of(base::parent_of(directory), "bin/" + name), base::child_of(directory, name)};
  }
  const std::string program = base::own_executable().value_or("/");
  places.push_back(base::child_of(base::parent_of(program), name));
  // If it did without its own, a command could put one there for the next run.
  if (base::name_of(program) == base::concat("cordon", base::conventions.program_suffix))
    return base::resolved_or_same(places.back());
#ifdef CORDON_BUILT_LAUNCHER
  places.emplace_back(CORDON_BUILT_LAUNCHER);
#endif
  places.insert(places.end(), {"/usr/local/bin/cordon-launch", "/usr/bin/cordon-launch"});
  const auto found = std::ranges::find_if(places, base::is_executable_file);
  return found != places.end() ? base::resolved_or_same(*found) : places.front();
}

}  // namespace

std::string find_launcher(const ProviderSettings& settings) {
  if (!settings.launcher.empty()) return base::resolved_or_same(settings.launcher);
  if (const std::optional<std::string> named = base::variable("CORDON_LAUNCHER"))
    return base::resolved_or_same(*named);
  // Looked for once, before any command has run, so that none can put a launcher earlier in the search.
  static const std::string found = search_for_launcher();
  return found;
}

std::string find_bubblewrap(const ProviderSettings& settings, const std::vector<std::string>& untrusted) {
  if (!settings.bwrap.empty()) return base::resolved_or_same(settings.bwrap);
  const std::string system = "/usr/bin/bwrap";
  return base::is_executable_file(system) ? system : base::find_trusted_program("bwrap", untrusted);
}

void guard_program(const std::string& program, protocol::Plan& plan) {
  if (base::is_within_any(program, plan.files.write)) base::add_once(plan.files.programs, program);
}

std::string reserve_own_program(protocol::Plan& plan) {
  std::string program = base::child_of(base::parent_of(plan.host.launcher), "cordon");
  if (!base::is_executable_file(program)) program = base::own_executable().value_or("");
  if (!program.ends_with("/cordon")) return {};
  guard_program(program, plan);
  return program;
}

}  // namespace cordon::sandbox
