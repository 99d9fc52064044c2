#include "execution/credentials/linux/broker.hpp"

#include <fcntl.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/linux/ledger.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/credentials/linux/credential_values.hpp"
#include "execution/status/launcher_argv.hpp"
#include "policy/credentials.hpp"

namespace cordon::credentials {
namespace {

constexpr std::size_t max_reports = 20;
constexpr int max_noes_in_a_row = 5;
/// ssh tries one key after another, and each would be the same question.
constexpr std::chrono::seconds life_of_a_no{30};

std::optional<sockaddr_un> address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return std::nullopt;
  path.copy(address.sun_path, path.size());
  return address;
}

}  // namespace

Broker::Broker(Policy given, const protocol::Plan& plan)
    : policy_(std::move(given)),
      program_(base::child_of(base::parent_of(plan.host.launcher), "cordon")),
      confinement_{.backends = plan.backends,
                   .files = {.hide = plan.files.hide, .home = {plan.files.home.path, plan.files.home.shown}},
                   .network = {.guard_sockets = true},
                   .watch = {.is_on = false},
                   .lifetime = {.setup_timeout_ms = plan.lifetime.setup_timeout_ms},
                   .host = {.launcher = plan.host.launcher, .bwrap = plan.host.bwrap}} {}

// The directory stays if a launcher still holds it, for what it keeps running.
Broker::~Broker() {
  workers.stop();
  if (!directory_lock_) return;
  directory_lock_.reset();
  base::Ledger(base::leftovers_ledger()).sweep();
}

Result<policy::Reach> Broker::reach() {
  std::call_once(has_reach_, [this] { reach_ = policy::Reach::of(policy_); });
  return *reach_;
}

Result<> Broker::prepare(protocol::Plan& plan) {
  if (!directory_.empty()) return {};
  if (plan.backends[0] == protocol::Backend::custom)
    return fail(codes::sandbox_unavailable, "a credential needs the proxy, which runner_command cannot have");
  if (!base::is_executable_file(program_)) {
    return fail(codes::sandbox_unavailable, "a credential needs cordon and cordon-launch side by side in " +
                                                base::quote(base::parent_of(program_)));
  }
  const std::string parent = policy::authorities_directory();
  if (parent.empty() || !base::can_create_in(base::nearest_existing(parent)))
    return fail(codes::sandbox_unavailable, "a credential needs a state directory; set CORDON_STATE_DIR");
  CORDON_TRY(base::make_directories(parent, 0700));
  directory_ = CORDON_TRY(base::make_unique_directory(base::child_of(parent, "cordon-")));
  directory_lock_ = base::list_as_temporary(directory_);
  plan.network.authority_directory = directory_;
  if (base::is_within_any(program_, plan.files.write)) base::add_once(plan.files.programs, program_);
  return {};
}

std::string Broker::file(std::string_view name) const {
  return base::child_of(directory_, name);
}

Result<std::string> Broker::listen(std::string_view name, protocol::Plan& plan,
                                   std::function<void(base::Descriptor)> serve) {
  CORDON_TRY(prepare(plan));
  std::string path = file(name);
  const std::optional<sockaddr_un> address = address_of(path);
  if (!address)
    return fail(codes::usage, "the state directory's path is too long for a socket; set CORDON_STATE_DIR");
  base::Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&*address), sizeof *address) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0)
    return base::system_failure("make the socket", path);
  workers.accept_on(std::move(listener), std::move(serve));
  plan.network.allow_sockets.push_back(path);
  return path;
}

Result<base::Process> Broker::start_confined(const Strings& arguments, std::vector<int> descriptors,
                                             bool has_network) const {
  protocol::Plan plan = confinement_;
  plan.argv = {program_};
  base::append(plan.argv, arguments);
  plan.network.is_closed = !has_network;
  for (int number = 3; number < std::ssize(descriptors); ++number)
    plan.processes.passed_descriptors.push_back(number);
  std::expected<base::Process, int> process =
      base::Process::spawn({.argv = launcher_argv(std::move(plan)),
                            .directory = "/",
                            .environment = has_network ? base::environment() : Strings(),
                            .descriptors = std::move(descriptors)});
  if (process) return *std::move(process);
  return fail(codes::spawn_failed, base::concat("cannot start 'cordon ", arguments[0],
                                                "': ", base::describe_errno(process.error())));
}

Result<std::string> Broker::run(base::SpawnRequest request) {
  const std::string name = request.argv[0];
  const policy::Reach reached = CORDON_TRY(reach());
  Result<std::string> output = output_of_unplanted(std::move(request), reached, workers.token());
  if (!output) output.error().message = base::concat(base::quote(name), ": ", output.error().message);
  return output;
}

bool Broker::ask(const OtherUse& use, const std::string& pattern) {
  const std::scoped_lock turn(asking_);
  const bool has_name = !use.name.empty();
  if (has_name &&
      (base::contains(allowed_, pattern) || base::contains(policy_.guards.allow_commands, pattern)))
    return true;
  const auto now = std::chrono::steady_clock::now;
  std::erase_if(declined_, [&](const auto& each) { return now() - each.second > life_of_a_no; });
  if (declined_.empty()) noes_in_a_row_ = 0;
  if (!listeners.ask || declined_.contains(use.effect) || noes_in_a_row_ == max_noes_in_a_row) return false;
  const bool is_allowed = listeners.ask(
      {.refused = {.operation = "use", .path = use.effect, .rule = std::string(rules::credential)},
       .wanted = {.commands = {pattern}},
       .can_be_kept = has_name,
       .effect = use.effect,
       .reason = use.reason + (has_name ? "; a yes holds until the command ends" : "")},
      workers.token());
  noes_in_a_row_ = is_allowed ? 0 : noes_in_a_row_ + 1;
  if (!is_allowed) declined_[use.effect] = now();
  if (is_allowed) allowed_.push_back(pattern);
  return is_allowed;
}

bool Broker::permit(const OtherUse& use) {
  // Nobody can have kept a made-up name.
  const std::string pattern =
      base::concat(policy::key_use_command, " ", use.name.empty() ? base::random_name() : use.name);
  if (ask(use, pattern)) return true;
  deny("use a key to", use.effect);
  note(base::concat("no key was used to ", use.effect, ", since ", use.reason, ". That needs the user's yes",
                    use.name.empty() ? "" : ", or --allow-command " + base::shell_word(pattern)));
  return false;
}

void Broker::note(const std::string& text) {
  if (!workers.token().stop_requested()) pass_on_note(text);
}

void Broker::pass_on_note(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  if (notes_.size() < max_reports) base::add_once(notes_, text);
}

void Broker::deny(const std::string& operation, const std::string& path) {
  const std::scoped_lock lock(mutex_);
  for (Denial& known : denials_) {
    if (known.operation != operation || known.path != path) continue;
    ++known.count;
    return;
  }
  if (denials_.size() < max_reports)
    denials_.push_back({.operation = operation, .path = path, .rule = std::string(rules::credential)});
}

void Broker::tell(const CredentialUse& use) const {
  if (listeners.on_use) listeners.on_use(use);
}

void Broker::add_to(SandboxFacts& facts) const {
  const std::scoped_lock lock(mutex_);
  base::append(facts.notes, notes_);
  base::append(facts.denials, denials_);
  facts.denied = facts.denied || !denials_.empty();
}

base::Descriptor connect_to(const std::string& path) {
  const base::Descriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
  const sockaddr_un address = *address_of("/proc/self/fd/" + std::to_string(place.get()));
  base::Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!place || connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  return connection;
}

std::string git_setting(std::string setting) {
  base::replace_all(setting, "'", "'\\''");
  return base::concat("GIT_CONFIG_PARAMETERS+='", setting, "'");
}

}  // namespace cordon::credentials
