#include "execution/proxy/server.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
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

// There is nothing to save, and the kernel closes the connections.
[[noreturn]] void leave(int /*signal*/ = 0) {
  _exit(0);
}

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

  // The first process of a PID namespace gets only the signals that it handles.
  std::signal(SIGTERM, leave);
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  // Two descriptors for each connection are more than the usual soft limit.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return {};
}

// A thread for each connection. Never destroyed, since the process ends inside `run`.
class Server {
 public:
  Server(std::vector<policy::HostPattern> allowed, bool asks)
      : settings_{std::move(allowed), base::variable, resolve,
                  [this](const protocol::ProxyReport& each) { report(each); }} {
    if (asks) settings_.ask = [this](const policy::Endpoint& endpoint) { return ask(to_string(endpoint)); };
  }

  Result<> take_credentials(int socket) {
    // No core dump is to hold them.
    CORDON_TRY(base::check(prctl(PR_SET_DUMPABLE, 0), "close the proxy to tracing"));
    const auto ask_call = [this, socket](std::string_view request) {
      const std::scoped_lock lock(call_mutex_);
      return base::send_frame(socket, request) ? base::receive_frame(socket, policy::max_handover_bytes)
                                               : std::nullopt;
    };
    // A process that was kept running may be the first to connect.
    const std::optional<policy::CredentialHandover> given =
        ask_call("").and_then(base::decode<policy::CredentialHandover>);
    if (!given) return {};
    const policy::CredentialHandover& handover = *given;
    settings_.login = handover.login;
    settings_.is_gateway = handover.is_gateway;
    settings_.reaches_everything = handover.reaches_everything;
    if (handover.authority.empty()) return {};
    const auto fetch = [ask_call](const policy::ValueRequest& request) {
      return ask_call(base::encode(request))
          .and_then(base::decode<policy::ValueReply>)
          .value_or(policy::ValueReply{.refusal = "ended with the call that had it"});
    };
    settings_.credentials = CORDON_TRY(Credentials::make(handover.entries, settings_.report, fetch));
    settings_.tls = CORDON_TRY(TlsContexts::make(handover.authority, handover.roots));
    return {};
  }

  [[noreturn]] void run() {
    const bool is_handed_connections = listener_option(SO_TYPE) == SOCK_SEQPACKET;
    while (true) {
      // Asked for no event, stdout still tells when its reader has gone.
      std::array<pollfd, 2> watched{{{listener, POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
      wait_for(watched, Deadline::max());
      if (watched[1].revents != 0 || (watched[0].revents & ~POLLIN) != 0) leave();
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
  void report(const protocol::ProxyReport& news) {
    const std::scoped_lock lock(report_mutex_);
    if (!base::write_all(STDOUT_FILENO, protocol::encode(news))) leave();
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
    if (passed->descriptors.size() == 1 && passed->number == protocol::handover::no_port)
      return admit(std::move(client));
    start(client, [this, passed = *std::move(passed)](Socket& own) mutable {
      if (passed.descriptors.size() == 1)
        return forward_to_host(passed.number, own.descriptor, settings_.limits.connect);
      Socket server{std::move(passed.descriptors[1]), {}};
      forward(own, server);
    });
  }

  void admit(Socket client) {
    send_without_delay(client.descriptor.get());
    if (!start(client, [this](Socket& own) { serve_client(settings_, own); })) {
      const Error busy{std::string(failure::busy),
                       base::concat("the proxy serves at most ", std::to_string(settings_.limits.connections),
                                    " connections at once")};
      std::ignore = client.send(error_response(busy), Clock::now());
    }
  }

  /// False, with `client` left as it was, if too many are being served.
  template <class Serving>
  bool start(Socket& client, Serving serve) {
    const int number = client.descriptor.get();
    if (!slots_.take(number)) return false;
    try {
      std::thread([this, number, client = std::move(client), serve = std::move(serve)]() mutable {
        serve(client);
        slots_.release(number);
      }).detach();
    } catch (const std::system_error&) {
      // Out of threads: this client is closed, and the others go on.
      slots_.release(number);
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
  Slots slots_{settings_.limits.connections};
};

}  // namespace

Result<> serve(std::vector<policy::HostPattern> allowed, bool asks, std::optional<int> credentials) {
  CORDON_TRY(prepare_process());
  Server server(std::move(allowed), asks);
  if (credentials) CORDON_TRY(server.take_credentials(*credentials));
  server.run();
}

}  // namespace cordon::proxy
