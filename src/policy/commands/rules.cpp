#include "policy/commands/rules.hpp"

#include <algorithm>
#include <utility>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/commands/arguments.hpp"
#include "policy/commands/irreversible.hpp"

namespace cordon::policy::commands {
namespace {

/// Programs that have another do their work.
constexpr std::pair<std::string_view, std::string_view> handovers[] = {
    {"pnpm|pn|yarn|lerna|changeset", "npm"},
    {"pn|lerna|changeset", "pnpm|yarn"},
    {"mvnw", "mvn"},
    {"gradlew", "gradle"},
    {"docker", "podman"},
    {"docker|podman", "docker-compose|podman-compose"},
};

bool hands_over(const Invocation& from, const Invocation& to) {
  return std::ranges::any_of(handovers, [&](const auto& pair) {
    return is_word(pair.first, from.program) && is_word(pair.second, to.program);
  });
}

/// `yarn workspace a publish` starts `yarn publish`.
bool enters_workspace(const Invocation& from, const Invocation& to) {
  const std::vector<std::string>& words = from.arguments;
  return from.program == "yarn" && words.size() > 2 && words[0] == "workspace" &&
         std::equal(words.begin() + 2, words.end(), to.arguments.begin(), to.arguments.end());
}

}  // namespace

bool Ruling::continues(const Ruling& earlier, bool is_in_other_directory) const {
  if (reason != earlier.reason || (reason.empty() && rule != earlier.rule)) return false;
  if (invocation.program != earlier.invocation.program) return hands_over(earlier.invocation, invocation);
  if (enters_workspace(earlier.invocation, invocation)) return true;
  if (is_in_other_directory) return false;
  // An exception says for itself which arguments it covers.
  if (earlier.kind == Kind::allowed && kind != Kind::allowed) return invocation == earlier.invocation;
  // A wrapper may add arguments.
  auto next = invocation.arguments.begin();
  for (const std::string& word : earlier.invocation.arguments) {
    next = std::find(next, invocation.arguments.end(), word);
    if (next == invocation.arguments.end()) return false;
    ++next;
  }
  return effect == earlier.effect;
}

Result<> check_entry(std::string_view entry) {
  if (entry != irreversible_list) CORDON_TRY(Pattern::parse(entry));
  return {};
}

Result<Rules> Rules::from(const Entries& ask_before, const Entries& refuse, const Entries& allow_commands) {
  const auto parse = [](const Entries& entries) -> Result<List> {
    List list{.has_irreversible = base::contains(entries, irreversible_list)};
    for (const std::string& entry : entries) {
      if (entry != irreversible_list) list.patterns.emplace_back(entry, CORDON_TRY(Pattern::parse(entry)));
    }
    return list;
  };
  Rules rules;
  rules.ask_before_ = CORDON_TRY(parse(ask_before));
  rules.refuse_ = CORDON_TRY(parse(refuse));
  rules.allowed_ = CORDON_TRY(parse(allow_commands));
  // A working directory has no link in it. An exception follows none, since a command could have planted it.
  for (List* const list : {&rules.ask_before_, &rules.refuse_}) {
    for (auto [text, pattern] : std::vector(list->patterns)) {
      if (pattern.directory.empty()) continue;
      const Result<base::ResolvedPath> real = base::resolve_path(pattern.directory);
      if (real && std::exchange(pattern.directory, real->path) != real->path)
        list->patterns.emplace_back(text, pattern);
    }
  }
  if (rules.allowed_.has_irreversible) rules.ask_before_.has_irreversible = false;
  return rules;
}

std::vector<std::string> Rules::programs() const {
  std::vector<std::string> names;
  if (ask_before_.has_irreversible || refuse_.has_irreversible) names = irreversible_programs();
  for (const List* const list : {&ask_before_, &refuse_}) {
    for (const auto& [text, pattern] : list->patterns) base::add_once(names, pattern.program);
  }
  return names;
}

Ruling Rules::judge(std::string_view path, const std::vector<std::string>& argv,
                    std::string_view directory) const {
  const std::vector<Invocation> invocations = invocations_of(path, argv);
  const auto ruling_of = [&](const List& list, Ruling::Kind kind) -> Ruling {
    for (const Invocation& invocation : invocations) {
      const auto found = std::ranges::find_if(list.patterns, [&](const auto& entry) {
        return entry.second.matches(invocation, directory, Pattern::Reading::wide);
      });
      const bool has_pattern = found != list.patterns.end();
      const Consequence known = has_pattern || list.has_irreversible
                                    ? irreversible_consequence(invocation).value_or(Consequence{})
                                    : Consequence{};
      if (!has_pattern && known.effect.empty()) continue;
      return {kind,         has_pattern ? found->first : std::string(irreversible_list),
              "",           invocation,
              known.effect, known.reason};
    }
    return {};
  };
  if (Ruling refused = ruling_of(refuse_, Ruling::Kind::refuse); refused.kind != Ruling::Kind::unruled)
    return refused;
  Ruling ruling = ruling_of(ask_before_, Ruling::Kind::ask);
  for (const auto& [text, pattern] : allowed_.patterns) {
    if (ruling.kind != Ruling::Kind::ask ||
        !pattern.matches(ruling.invocation, directory, Pattern::Reading::narrow))
      continue;
    ruling.kind = Ruling::Kind::allowed;
    ruling.allowed_by = text;
  }
  return ruling;
}

}  // namespace cordon::policy::commands
