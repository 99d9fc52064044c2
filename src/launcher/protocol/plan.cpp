#include "launcher/protocol/plan.hpp"

#include "base/codec.hpp"
#include "base/encoding.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/secret_names.hpp"
#include "base/text.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::protocol {
namespace {

constexpr std::string_view plan_mark = CORDON_PLAN_MARK;

Result<Plan> decode_plan(std::string_view bytes) {
  std::optional<Plan> plan =
      bytes.starts_with(plan_mark) ? base::decode<Plan>(bytes.substr(plan_mark.size())) : std::nullopt;
  if (plan) return *std::move(plan);
  return fail(codes::usage, "the plan is damaged, or cordon and cordon-launch are not of the same version");
}

Result<Plan> validated(Plan plan) {
  if (plan.backends.empty()) return fail(codes::usage, "no --backend is given");
  if (plan.backends.size() > 1 && !std::ranges::all_of(plan.backends, is_native))
    return fail(codes::usage, "a backend that does not confine cannot be part of a chain");
  const Lifetime& times = plan.lifetime;
  for (const std::int64_t each : {times.timeout_ms, times.grace_ms, times.setup_timeout_ms, times.idle_ms}) {
    if (each < 0 || each > std::int64_t{1} << 40)
      return fail(codes::usage, base::concat("a time of ", std::to_string(each), " ms is out of range"));
  }
  const FileRules& files = plan.files;
  const Strings read_only = files.read_only();
  for (const Strings* paths : {&files.write, &files.create, &files.hide, &files.read, &files.lasting,
                               &files.keep, &read_only, &files.caches.paths, &files.caches.masked,
                               &files.temp.paths, &files.temp.masked, &files.home.shown}) {
    if (const auto path = std::ranges::find_if_not(*paths, base::is_tidy); path != paths->end())
      return fail(codes::usage, base::quote(*path) + " is not a resolved, absolute path");
  }
  return plan;
}

}  // namespace

Strings FileRules::read_only() const {
  Strings paths = trusted;
  for (const Strings* more : {&programs, &protect, &protect_by_default}) base::append(paths, *more);
  return paths;
}

Strings FileRules::pinned() const {
  Strings guarded = read_only();
  base::append(guarded, hide);
  if (!home.path.empty()) guarded.push_back(home.path);
  const base::PathSet roots(write);
  base::PathSet seen;
  Strings directories;
  for (const std::string& path : guarded) {
    const auto known = std::ssize(directories);
    for (std::string above = base::parent_of(path); !base::is_root(above); above = base::parent_of(above)) {
      if (!roots.covers(base::parent_of(above)) || !seen.insert(above)) break;
      directories.push_back(above);
    }
    // Parents first, since binding a directory copies every mount below it.
    std::reverse(directories.begin() + known, directories.end());
  }
  return directories;
}

std::size_t Plan::path_count() const {
  std::size_t count = 0;
  for (const Strings* paths : {&files.write, &files.trusted, &files.protect, &files.protect_by_default,
                               &files.hide, &files.read, &network.allow_sockets})
    count += paths->size();
  return count;
}

Strings FileRules::overlaid() const {
  Strings paths = temp.paths;
  base::append(paths, caches.paths);
  return paths;
}

bool HomeRules::holds(std::string_view other) const {
  return !path.empty() && base::is_within(other, path);
}

bool HomeRules::has_copy_of(std::string_view other) const {
  return std::ranges::find(copies, other, &FileCopy::path) != copies.end();
}

Strings FileRules::parts_shown() const {
  base::PathSet left_out(hide);
  for (const FileCopy& copy : home.copies) left_out.insert(copy.path);
  Strings own = overlaid();
  base::append(own, write);
  const base::PathSet mounted(own);
  Strings parts;
  for (Strings open = home.shown; !open.empty();) {
    const std::string path = std::move(open.back());
    open.pop_back();
    if (left_out.contains(path) || mounted.contains(path)) continue;
    if (!left_out.has_any_within(path)) {
      parts.push_back(path);
      continue;
    }
    for (const std::string& name : base::list_directory(path)) open.push_back(base::child_of(path, name));
  }
  return parts;
}

bool NetworkRules::needs_ports() const {
  const auto is_needed = [&](const std::string& port) { return !base::contains(optional_ports, port); };
  return std::ranges::any_of(published_ports, is_needed) || std::ranges::any_of(local_ports, is_needed);
}

Strings changes_of(const EnvironmentRules& rules) {
  Strings changes;
  for (const std::string& entry : rules.scrub ? base::environment() : Strings()) {
    std::string name = entry.substr(0, entry.find('='));
    if (is_secret_name(name, *rules.scrub)) changes.push_back(std::move(name));
  }
  base::append(changes, rules.changes);
  return changes;
}

std::string settle_change(const std::string& change) {
  const std::size_t equals = change.find('=');
  if (equals == std::string::npos || equals == 0) return change;
  const char kind = change[equals - 1];
  if (kind != '?' && kind != '+') return change;
  const std::string name = change.substr(0, equals - 1);
  const std::optional<std::string> present = base::variable(name.c_str());
  if (present && kind == '?') return base::concat(name, "=", *present);
  return base::concat(name, change.substr(equals), present ? " " + *present : "");
}

std::string seal(const Plan& plan) {
  return base::concat(plan_mark, base::encode(plan));
}

Result<Plan> unseal(std::string_view bytes) {
  return validated(CORDON_TRY(decode_plan(bytes)));
}

Result<Plan> parse_arguments(std::span<const std::string> arguments) {
  std::vector<Backend> backends;
  for (; arguments.size() > 1 && arguments[0] == "--backend"; arguments = arguments.subspan(2))
    backends.push_back(CORDON_TRY(parse_backend(arguments[1])));
  std::string text;
  for (; arguments.size() > 1 && arguments[0] == "--plan"; arguments = arguments.subspan(2))
    text += arguments[1];
  if (arguments.empty() || arguments[0] != (arguments.size() == 1 ? "--probe" : "--")) {
    return fail(codes::usage,
                "these are not the arguments that this version of cordon gives; see 'cordon confine --help'");
  }
  Plan plan = text.empty() ? Plan() : CORDON_TRY(decode_plan(base::from_base64(text).value_or("")));
  plan.backends = std::move(backends);
  plan.argv.assign(arguments.begin() + 1, arguments.end());
  return validated(std::move(plan));
}

}  // namespace cordon::protocol
