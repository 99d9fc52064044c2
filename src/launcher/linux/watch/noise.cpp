#include "launcher/linux/watch/noise.hpp"

#include <fnmatch.h>

#include "base/text.hpp"

namespace cordon::launcher {
namespace {

using protocol::Noise;

bool matches_any(std::string_view patterns, const std::string& text) {
  return std::ranges::any_of(base::split(patterns, ','), [&](std::string_view pattern) {
    return fnmatch(std::string(pattern).c_str(), text.c_str(), 0) == 0;
  });
}

std::string subcommand_of(const std::vector<std::string>& arguments, std::string_view options_with_values) {
  for (std::size_t at = 1; at < arguments.size(); ++at) {
    if (!arguments[at].starts_with('-')) return arguments[at];
    if (matches_any(options_with_values, arguments[at])) ++at;
  }
  return {};
}

}  // namespace

Noise judge_noise(const std::vector<std::string>& rules, const protocol::Refusal& refusal,
                  const std::vector<std::string>& arguments) {
  const bool is_removal = refusal.operation == "unlink" || refusal.operation == "rmdir";
  const bool is_link_source = refusal.operation == "link" && refusal.noise != Noise::no;
  const std::string call = base::concat(refusal.operation, is_link_source ? "-from:" : ":", refusal.path);
  for (const std::string& rule : rules) {
    const std::vector<std::string_view> fields = base::split(rule, ' ');
    // A file that any program may do without is still one that a person may want removed.
    if (fields.size() < 3 || (is_removal && fields[1] == "*")) continue;
    if (!matches_any(fields[1], refusal.program) || !matches_any(fields[2], call)) continue;
    if (fields.size() > 4 && !matches_any(fields[3], subcommand_of(arguments, fields[4]))) continue;
    return fields[0] == "always"  ? Noise::always
           : fields[0] == "never" ? Noise::no
                                  : Noise::if_command_succeeds;
  }
  return refusal.noise;
}

}  // namespace cordon::launcher
