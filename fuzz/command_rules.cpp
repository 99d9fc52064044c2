// The rules on commands. The first line is a pattern, and each other line is an argument of a start.
#include <cstdint>
#include <cstdlib>

#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/commands/rules.hpp"

namespace {

namespace base = cordon::base;
namespace commands = cordon::policy::commands;
using Kind = commands::Ruling::Kind;

void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace

// The input must not lead to the disk.
cordon::Result<base::ResolvedPath> cordon::base::resolve_path(std::string_view path) {
  return ResolvedPath{.path = std::string(path)};
}

base::FileKind cordon::base::kind_of(const std::string& /*path*/) {
  return FileKind::absent;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::vector<std::string_view> lines = base::split({reinterpret_cast<const char*>(data), size}, '\n');
  if (lines.size() < 2) return 0;
  const std::vector<std::string> argv(lines.begin() + 1, lines.end());
  commands::Rules::Entries entries{"@irreversible"};
  if (commands::check_entry(lines[0])) entries.emplace_back(lines[0]);

  const commands::Rules rules = commands::Rules::from(entries, {}, {}).value();
  const commands::Ruling ruling = rules.judge(argv[0], argv, "/w");
  if (ruling.kind == Kind::unruled) return 0;
  require(base::contains(rules.programs(), ruling.invocation.program));
  require(ruling.continues(ruling));
  require(base::is_utf8(ruling.effect) && !ruling.effect.contains('\x1b'));
  require(commands::Rules::from({}, entries, entries)->judge(argv[0], argv, "/w").kind == Kind::refuse);

  const std::optional<std::string> kept = commands::pattern_for(ruling.invocation, "/w");
  if (!kept) return 0;
  const commands::Rules after_a_yes = commands::Rules::from(entries, {}, {*kept}).value();
  require(after_a_yes.judge(argv[0], argv, "/w").kind == Kind::allowed);
  if (ruling.rule == "@irreversible") require(after_a_yes.judge(argv[0], argv, "/w/inner").kind == Kind::ask);
  std::vector<std::string> longer = argv;
  longer.emplace_back("more");
  require(after_a_yes.judge(argv[0], longer, "/w").kind != Kind::allowed);
  return 0;
}
