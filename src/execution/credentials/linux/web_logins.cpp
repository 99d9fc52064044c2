#include "execution/credentials/linux/web_logins.hpp"

#include <fcntl.h>
#include <netinet/in.h>

#include <memory>
#include <set>

#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/linux/descriptor_passing.hpp"
#include "base/linux/frames.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/credentials/linux/credential_values.hpp"
#include "launcher/protocol/linux/proxy_handover.hpp"
#include "policy/credentials.hpp"
#include "policy/request_rules.hpp"

namespace cordon::credentials {
namespace {

using Clock = std::chrono::steady_clock;

/// Making one takes longer than a launch, so a server's calls share it.
Result<std::string> authority_of_process(const std::string& program) {
  static std::mutex mutex;
  static std::string kept;
  static std::chrono::system_clock::time_point made;
  const std::scoped_lock lock(mutex);
  const auto now = std::chrono::system_clock::now();
  if (!kept.empty() && now - made < std::chrono::hours(24)) return kept;
  Result<std::string> text =
      output_of({.argv = {program, "authority"}, .environment = Strings()}, LostStatus::passes);
  if (!text || certificates_in(*text).empty()) {
    return fail(codes::sandbox_unavailable,
                "'cordon authority' made no certificate" + (text ? "" : ": " + text.error().message));
  }
  made = now;
  return kept = *std::move(text);
}

/// A request of git's is asked about once for its repository.
OtherUse use_of(const policy::ValueRequest& request) {
  constexpr std::size_t max_shown_path = 100;
  constexpr std::string_view reason = "that is not one of your remotes of this repository";
  const std::string host = base::inert(
      request.host.ends_with(":443") ? request.host.substr(0, request.host.rfind(':')) : request.host);
  for (const char* part : {"/info/refs", "/info/lfs", "/git-upload-pack", "/git-receive-pack"}) {
    const std::string repository = request.path.substr(0, request.path.find(part));
    if (repository == request.path || repository.size() > max_shown_path ||
        !base::has_only(repository, "/._-~%"))
      continue;
    const Result<policy::RequestRules> rules = policy::RequestRules::parse(git_request_rules(repository));
    if (rules && rules->allow(request.method, request.path))
      return {base::concat("log in to ", host, repository), std::string(reason),
              base::concat("https://", host, repository)};
  }
  return {base::concat("send ", base::inert(request.method), " to ", host,
                       base::inert(request.path.substr(0, max_shown_path))),
          "that is not a fetch or a push"};
}

}  // namespace

Strings git_request_rules(std::string path) {
  if (path.ends_with(".git")) path.resize(path.size() - 4);
  Strings rules;
  for (const std::string& each : {path, path + ".git"}) {
    if (each.ends_with('/') || each == ".git") continue;
    for (const auto& [methods, part] : {std::pair("GET ", "/info/refs"),
                                        {"GET ", "/HEAD"},
                                        {"GET ", "/objects"},
                                        {"* ", "/info/lfs"},
                                        {"* ", "/gitlab-lfs"},
                                        {"POST ", "/git-upload-pack"},
                                        {"POST ", "/git-receive-pack"}})
      rules.push_back(base::concat(methods, each, part));
  }
  return rules;
}

Result<std::string> WebLogins::proxy_url(protocol::Plan& plan) {
  if (!url_.empty()) return url_;
  CORDON_TRY(broker_.prepare(plan));
  login_ = "cordon:" + base::random_name();
  const auto publish = [&](std::string_view port, Strings& changes) {
    // Otherwise git would have the user's helper store the proxy's login.
    changes.push_back(git_setting(base::concat("credential.http://127.0.0.1:", port, ".helper=")));
    return url_ = base::concat("http://", login_, "@127.0.0.1:", port);
  };
  if (plan.lists_hosts()) {
    channel_ = CORDON_TRY(base::make_socket_pair());
    plan.network.credentials_descriptor = channel_.write.get();
    base::append(plan.network.proxy,
                 {"--credentials", std::to_string(protocol::proxys_credentials_descriptor)});
    broker_.workers.when_readable(channel_.read.get(), [this] { answer_proxy(channel_.read.get(), false); });
    return publish("{port}", plan.environment.with_proxy);
  }
  base::Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener.get(), generic, size) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), generic, &size) != 0)
    return base::system_failure("open a port on loopback for the proxy");
  broker_.workers.accept_on(std::move(listener), std::bind_front(&WebLogins::pass_to_gateway, this));
  return publish(std::to_string(ntohs(address.sin_port)), plan.environment.changes);
}

Result<std::string> WebLogins::plain_socket(std::string_view name, protocol::Plan& plan) {
  return broker_.listen(name, plan, std::bind_front(&WebLogins::pass_to_gateway, this));
}

Result<WebLogins::Trust> WebLogins::settle() {
  const auto make = [&]() -> Result<Trust> {
    const policy::Reach reach = CORDON_TRY(broker_.reach());
    Trust trust{CORDON_TRY(TrustedRoots::find(reach)), CORDON_TRY(authority_of_process(broker_.program()))};
    std::string text = trust.authority + CORDON_TRY(base::read_file(trust.roots.file, max_bundle_bytes));
    for (const std::string& file : std::set(more_roots_.begin(), more_roots_.end())) {
      if (file == trust.roots.file) continue;
      if (!reach.covers(file)) {
        text += base::read_file(file, max_bundle_bytes).value_or("");
      } else {
        broker_.note(base::concat("the certificates in ", base::quote(file),
                                  " are left out, since commands can change that file"));
      }
    }
    CORDON_TRY(base::create_file(bundle(), certificates_in(text)));
    return trust;
  };
  const std::scoped_lock lock(trust_mutex_);
  if (!trust_) trust_ = make();
  return *trust_;
}

void WebLogins::answer_proxy(int socket, bool is_gateway) {
  const auto interrupt = interrupt_on(broker_.workers.token(), socket);
  if (!base::receive_frame(socket, 0)) return;
  policy::CredentialHandover handover{.login = login_,
                                      .is_gateway = is_gateway,
                                      .reaches_everything = broker_.policy().guards.network == Network::on};
  // Without entries, it still passes connections on.
  if (const Result<Trust> trust = settle()) {
    const std::string& index = trust->roots.indexed;
    handover.roots = !index.empty() && more_roots_.empty() && is_readable(index) ? index : bundle();
    handover.authority = trust->authority;
    for (const Login& login : logins_) handover.entries.push_back(login.entry);
  } else {
    broker_.note(trust.error().message);
  }
  base::send_frame(socket, base::encode(handover));
  while (const std::optional<policy::ValueRequest> request =
             base::receive_frame(socket, policy::max_handover_bytes)
                 .and_then(base::decode<policy::ValueRequest>))
    base::send_frame(socket, base::encode(answer(*request)));
  shutdown(socket, SHUT_RDWR);
}

policy::ValueReply WebLogins::answer(const policy::ValueRequest& request) {
  if (request.entry >= logins_.size()) return {.refusal = "is unknown"};
  Login& login = logins_[request.entry];
  if (request.breaks_rules && !broker_.permit(use_of(request)))
    return {.refusal = "is only for your remotes of this repository, unless the user says yes"};
  const std::scoped_lock lock(values_mutex_);
  if (request.was_rejected) {
    login.value.clear();
    return {};
  }
  if (login.value.empty() || Clock::now() - login.fetched >= login.life) {
    const Result<std::string> value = login.fetch();
    login.value = value.value_or("");
    login.fetched = Clock::now();
    if (!value) return {.refusal = "has no value: " + value.error().message};
  }
  return {.value = login.value};
}

void WebLogins::hear(const protocol::ProxyReport& report) {
  using enum protocol::ProxyReport::Kind;
  if (report.kind == used) return broker_.tell({report.credential, report.text, report.method, report.path});
  if (report.kind == withheld) return broker_.deny(report.method, report.text + report.path);
  const std::string text = base::inert(report.text);
  broker_.pass_on_note(
      report.kind == note ? text : base::concat("gh could not reach ", text, "; add --allow-host ", text));
}

Result<> WebLogins::start_gateway() {
  base::Pipe clients = CORDON_TRY(base::make_socket_pair(SOCK_SEQPACKET));
  const auto reports = std::make_shared<base::Pipe>(CORDON_TRY(base::make_socket_pair()));
  const auto values = std::make_shared<base::Pipe>(CORDON_TRY(base::make_socket_pair()));
  Strings arguments{"proxy", "--credentials", "3"};
  for (const std::string& host : broker_.policy().guards.allow_hosts)
    base::append(arguments, {"--allow-host", host});
  gateway_.emplace(CORDON_TRY(broker_.start_confined(
      arguments, {clients.read.get(), reports->write.get(), -1, values->write.get()}, /*has_network=*/true)));
  to_gateway_ = std::move(clients.write);
  reports->write.reset();
  values->write.reset();
  broker_.workers.run([this, values] { answer_proxy(values->read.get(), true); });
  broker_.workers.run([this, reports] {
    const auto interrupt = interrupt_on(broker_.workers.token(), reports->read.get());
    protocol::MessageReader<protocol::ProxyReport> reader(std::size_t{128} << 10);
    while (reader.read_from(reports->read.get())) {
      while (const std::optional<protocol::ProxyReport> report = reader.next()) hear(*report);
    }
    broker_.note("the proxy for credentials has ended, or could not start");
    // That ends it, so that it does not go on using credentials unheard.
    shutdown(reports->read.get(), SHUT_RDWR);
  });
  return {};
}

void WebLogins::pass_to_gateway(base::Descriptor client) {
  const std::scoped_lock lock(gateway_mutex_);
  if (gateway_ && gateway_->has_ended()) gateway_.reset();
  if (const Result<> started = gateway_ ? Result<>() : start_gateway(); !started)
    return broker_.note(started.error().message);
  fcntl(client.get(), F_SETFL, O_NONBLOCK);
  std::ignore = base::send_descriptors(to_gateway_.get(), protocol::handover::no_port, {client.get()});
}

}  // namespace cordon::credentials
