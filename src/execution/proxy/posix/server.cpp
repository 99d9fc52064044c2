#include "execution/proxy/server.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>

#include "base/codec.hpp"
#include "base/environment.hpp"
#include "base/linux/descriptor_passing.hpp"
#include "base/linux/frames.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/client.hpp"
#include "execution/proxy/credentials.hpp"
#include "execution/proxy/failure.hpp"
#include "execution/proxy/forwarding.hpp"
#include "execution/proxy/http_messages.hpp"
#include "execution/proxy/posix/nonblocking.hpp"
#include "execution/proxy/posix/slots.hpp"
#include "execution/proxy/resolver.hpp"
#include "execution/proxy/tls.hpp"
#include "launcher/protocol/linux/proxy_handover.hpp"

namespace cordon::proxy {
namespace {

constexpr int listener = STDIN_FILENO;
constexpr std::chrono::milliseconds pause_when_exhausted{50};

/// For what the command sent just before it ended. A connection that needs longer is reset.
constexpr std::chrono::seconds time_to_deliver{1};
/// These need no parser, and a burst of them must not take the proxy from the command.
constexpr std::size_t most_forwarded = 8192;

int listener_option(int name) {
  int value = 0;
  socklen_t size = sizeof value;
  getsockopt(listener, SOL_SOCKET, name, &value, &size);
  return value;
}

Result<> prepare_process() {
  if (listener_option(SO_ACCEPTCONN) == 0 && listener_option(SO_TYPE) != SOCK_SEQPACKET) {
    return fail(codes::usage, "the proxy's stdin must be a listening socket; use 'cordon run --allow-host'");
  }
  CORDON_TRY(base::check(fcntl(listener, F_SETFL, O_NONBLOCK), "set up the proxy's socket"));

  std::signal(SIGPIPE, SIG_IGN);

  // Two descriptors for each connection are more than the usual soft limit.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return {};
}

/// Becomes readable at SIGTERM. The first process of a PID namespace does get a signal that it blocks.
base::Descriptor await_termination() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  return base::Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

// A thread for each connection. Never destroyed, since the process ends inside `run`.
class Server {
 public:
  Server(std::vector<policy::HostPattern> allowed, bool asks, int keeper)
      : settings_{std::move(allowed), base::variable, resolve,
                  [this](const protocol::ProxyReport& each) { report(each); }} {
    settings_.own_loopback = OwnLoopback(keeper);
    settings_.undelivered = undelivered_;
    if (asks) settings_.ask = [this](const policy::Endpoint& endpoint) { return ask(to_string(endpoint)); };
  }

  Result<> take_credentials(int socket) {
    // No core dump is to hold them.
    CORDON_TRY(base::check(prctl(PR_SET_DUMPABLE, 0), "close the proxy to tracing"));
    const auto ask_call = [this, socket](std::string_view request) {
      const std::scoped_lock lock(call_mutex_);
      return base::round_trip(socket, request, policy::max_handover_bytes);
    };
    // A process that was kept running may be the first to connect.
    const std::optional<policy::CredentialHandover> handover =
        ask_call("").and_then(base::decode<policy::CredentialHandover>);
    if (!handover) return {};
    settings_.login = handover->login;
    settings_.is_gateway = handover->is_gateway;
    settings_.reaches_everything = handover->reaches_everything;
    if (handover->authority.empty()) return {};
    const auto fetch = [ask_call](const policy::ValueRequest& request) {
      return ask_call(base::encode(request))
          .and_then(base::decode<policy::ValueReply>)
          .value_or(policy::ValueReply{.refusal = "ended with the call that had it"});
    };
    settings_.credentials = CORDON_TRY(Credentials::make(handover->entries, settings_.report, fetch));
    settings_.tls = CORDON_TRY(TlsContexts::make(handover->authority, handover->roots));
    return {};
  }

  [[noreturn]] void run() {
    const bool is_handed_connections = listener_option(SO_TYPE) == SOCK_SEQPACKET;
    const base::Descriptor termination = await_termination();
    while (true) {
      // Asked for no event, stdout still tells when its reader has gone.
      std::array<pollfd, 3> watched{
          {{listener, POLLIN, 0}, {STDOUT_FILENO, 0, 0}, {termination.get(), POLLIN, 0}}};
      wait_for(watched, Deadline::max());
      if (watched[1].revents != 0 || watched[2].revents != 0 || (watched[0].revents & ~POLLIN) != 0) leave();
      if (is_handed_connections) {
        take_handed_connection();
        continue;
      }
      base::Descriptor accepted(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (accepted) {
        admit(Socket{std::move(accepted), {}});
      } else if (!should_retry() && errno != ECONNABORTED) {
        std::this_thread::sleep_for(pause_when_exhausted);
      }
    }
  }

 private:
  /// The kernel closes the connections, and resets those that have not ended.
  [[noreturn]] void leave() {
    undelivered_.reset();
    for (const Deadline deadline = Clock::now() + time_to_deliver;
         !settings_.undelivered.expired() && Clock::now() < deadline;)
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    _exit(0);
  }

  void report(const protocol::ProxyReport& news) {
    const std::scoped_lock lock(report_mutex_);
    if (!base::write_all(STDOUT_FILENO, protocol::encode(news))) _exit(0);
  }

  bool is_granted(const std::string& endpoint) {
    const std::scoped_lock lock(granted_mutex_);
    return granted_.contains(endpoint);
  }

  bool ask(const std::string& endpoint) {
    if (is_granted(endpoint)) return true;
    const std::scoped_lock turn(asking_mutex_);
    report({protocol::ProxyReport::Kind::asks, endpoint});
    std::string answer;
    if (!base::read_some(STDOUT_FILENO, answer) || answer != "y") return false;
    const std::scoped_lock lock(granted_mutex_);
    granted_.insert(endpoint);
    return true;
  }

  void take_handed_connection() {
    std::optional<base::PassedDescriptors> passed = base::receive_descriptors(listener);
    if (!passed || passed->descriptors.empty()) return;
    Socket client{std::move(passed->descriptors[0]), {}};
    if (passed->number == protocol::handover::no_port) return admit(std::move(client));
    start(forwarded_, client, [this, port = passed->number](Socket& own) {
      own.is_unix() ? forward_to_host(settings_, port, own.descriptor)
                    : forward_to_command(settings_, port, own);
    });
  }

  void admit(Socket client) {
    send_without_delay(client.descriptor.get());
    if (!start(clients_, client, [this](Socket& own) { serve_client(settings_, own); })) {
      const Error busy{std::string(failure::busy),
                       base::concat("the proxy serves at most ", std::to_string(settings_.limits.connections),
                                    " connections at once")};
      std::ignore = client.send(error_response(busy), Clock::now());
    }
  }

  /// False, with `client` left as it was, if too many are being served.
  template <class Serving>
  static bool start(Slots& slots, Socket& client, Serving serve) {
    const int number = client.descriptor.get();
    if (!slots.take(number)) return false;
    try {
      std::thread([&slots, number, client = std::move(client), serve = std::move(serve)]() mutable {
        serve(client);
        slots.release(number);
      }).detach();
    } catch (const std::system_error&) {
      // Out of threads: this client is closed, and the others go on.
      slots.release(number);
    }
    return true;
  }

  Settings settings_;
  std::mutex call_mutex_;
  std::mutex report_mutex_;
  /// One question is open at a time.
  std::mutex asking_mutex_;
  std::mutex granted_mutex_;
  std::set<std::string> granted_;
  Slots clients_{settings_.limits.connections};
  Slots forwarded_{most_forwarded};
  std::shared_ptr<const void> undelivered_ = std::make_shared<char>();
};

}  // namespace

Result<> serve(std::vector<policy::HostPattern> allowed, bool asks, std::optional<int> credentials,
               int keeper) {
  CORDON_TRY(prepare_process());
  Server server(std::move(allowed), asks, keeper);
  if (credentials) CORDON_TRY(server.take_credentials(*credentials));
  server.run();
}

}  // namespace cordon::proxy
