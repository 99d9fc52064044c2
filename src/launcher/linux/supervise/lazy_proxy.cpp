#include "launcher/linux/supervise/lazy_proxy.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/linux/descriptor_passing.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/linux/confine/inherited.hpp"
#include "launcher/linux/launch.hpp"
#include "launcher/linux/supervise/own_process.hpp"
#include "launcher/system/linux/signals.hpp"

namespace cordon::launcher {
namespace {

constexpr int proxys_keeper_descriptor = protocol::proxys_credentials_descriptor + 1;

/// The proxy reads what the command sends, so it runs confined too.
protocol::Plan plan_for_proxy(const protocol::Plan& plan) {
  protocol::Plan own{
      .backends = plan.backends,
      .argv = plan.network.proxy,
      .files = {.hide = plan.files.hide, .home = {plan.files.home.path, plan.files.home.shown}},
      .network = {.guard_sockets = true},
      .watch = {.is_on = false},
      .lifetime = {.setup_timeout_ms = plan.lifetime.setup_timeout_ms},
      .host = {.launcher = plan.host.launcher, .bwrap = plan.host.bwrap}};
  own.argv.insert(own.argv.end(), {"--keeper", std::to_string(proxys_keeper_descriptor)});
  own.processes.passed_descriptors = {proxys_keeper_descriptor};
  if (plan.network.credentials_descriptor >= 0)
    own.processes.passed_descriptors.push_back(protocol::proxys_credentials_descriptor);
  return own;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the child must end, and not unwind into its parent's code.
[[noreturn]] void become_proxy(const protocol::Plan& plan, bool is_handed_connections, int proxy_channel,
                               int reports) noexcept {
  // Ctrl-C is for the command, which may want the network while it cleans up.
  setsid();
  dup2(reports, STDOUT_FILENO);
  // It may outlast the call, and must not keep the caller's streams open.
  if (plan.lifetime.keep_running) detach_streams({STDIN_FILENO, STDERR_FILENO});
  const int credentials = plan.network.credentials_descriptor;
  close_leaked_descriptors({}, {proxy_channel, credentials});
  SignalState{}.restore();

  // A backend that failed late has sent a socket too; the newest counts.
  Descriptor listener;
  for (;;) {
    std::array<pollfd, 2> sources{{{proxy_channel, POLLIN, 0}, {listener.get(), POLLIN, 0}}};
    poll(sources.data(), sources.size(), -1);
    if (sources[1].revents != 0) break;
    if (sources[0].revents == 0) continue;
    if (is_handed_connections && sources[0].revents == POLLIN) break;
    std::optional<base::PassedDescriptors> passed = base::receive_descriptors(proxy_channel);
    if (!passed || passed->descriptors.empty() || is_handed_connections) _exit(0);
    listener = std::move(passed->descriptors[0]);
  }
  dup2(is_handed_connections ? proxy_channel : listener.release(), STDIN_FILENO);
  const int keeper = fcntl(proxy_channel, F_DUPFD, proxys_keeper_descriptor + 1);
  if (credentials >= 0) fcntl(dup2(credentials, protocol::proxys_credentials_descriptor), F_SETFD, 0);
  dup2(keeper, proxys_keeper_descriptor);
  const protocol::Plan own = plan_for_proxy(plan);
  close_leaked_descriptors(own, {});
  EarlyKeeper none;
  _exit(chdir("/") == 0 ? carry_out(own, none) : protocol::exit_refused);
}

protocol::Refusal to_refusal(const protocol::ProxyReport& said) {
  using enum protocol::ProxyReport::Kind;
  if (said.kind == withheld)
    return {.operation = said.method, .path = said.text + said.path, .rule = std::string(rules::credential)};
  // Listing a name again does not help when its address was the reason.
  return {.operation = "connect",
          .path = said.text,
          .rule = std::string(rules::network),
          .remedy = said.kind == address_not_public ? "" : said.text};
}

}  // namespace

Result<> LazyProxy::start(const protocol::Plan& plan, bool hands_over_connections) {
  stop();
  base::Pipe proxy_channel = CORDON_TRY(base::make_socket_pair(SOCK_SEQPACKET));
  base::Pipe reports = CORDON_TRY(base::make_socket_pair());
  process_ = fork();
  CORDON_TRY(check(process_, "start the proxy"));
  if (process_ == 0)
    become_proxy(plan, hands_over_connections, proxy_channel.read.get(), reports.write.get());
  proxy_channel_ = std::move(proxy_channel.write);
  reports_ = std::move(reports.read);
  return {};
}

void LazyProxy::stop() {
  if (process_ <= 0) return;
  proxy_channel_.reset();
  reports_.reset();
  kill(process_, SIGTERM);
  waitpid(std::exchange(process_, -1), nullptr, 0);
}

void LazyProxy::answer(bool is_allowed) const {
  send(reports_.get(), is_allowed ? "y" : "n", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::vector<protocol::Question> LazyProxy::hear(std::string_view bytes) {
  using enum protocol::ProxyReport::Kind;
  reader_.add(bytes);
  std::vector<protocol::Question> questions;
  while (const std::optional<protocol::ProxyReport> said = reader_.next()) {
    if (said->kind == note) {
      report_(protocol::Note{base::inert(said->text)});
    } else if (said->kind == used) {
      report_(protocol::CredentialUsed{said->credential, said->text, said->method, said->path});
    } else if (said->kind == asks) {
      questions.push_back({.id = question_id, .refusal = to_refusal(*said), .wants_grant = true});
    } else {
      refusals_.add(to_refusal(*said));
    }
  }
  // Otherwise it would go on using credentials, and nobody would hear of that.
  if (reader_.is_broken()) kill(process_, SIGKILL);
  return questions;
}

}  // namespace cordon::launcher
