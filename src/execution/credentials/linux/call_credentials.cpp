#include "execution/credentials/call_credentials.hpp"

#include <algorithm>
#include <set>

#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/credentials/linux/credential_values.hpp"
#include "execution/credentials/linux/gpg_keys.hpp"
#include "execution/credentials/linux/ssh_keys.hpp"
#include "execution/credentials/linux/tool_logins.hpp"
#include "policy/credentials.hpp"
#include "policy/tool_table.hpp"

namespace cordon::credentials {
namespace {

/// A program may ask for a touch or a passphrase each time that it runs.
constexpr std::chrono::minutes life_of_a_printed_value{5};

Result<> check_has_network(const std::vector<Credential>& credentials, const protocol::Plan& plan) {
  const std::string start = base::concat("the credential ", base::quote(credentials[0].name), " needs the ");
  if (plan.backends[0] == protocol::Backend::custom)
    return fail(codes::sandbox_unavailable, start + "proxy, which runner_command cannot have");
  if (plan.lists_hosts() || !plan.network.is_closed) return {};
  std::string flags;
  for (const std::string& host : credentials[0].hosts) flags += " --allow-host " + base::shell_word(host);
  return fail(codes::usage, base::concat(start, "network, which is off; add", flags));
}

/// Removing comes first, since only that reaches a name that is there twice.
void set_variable(const std::string& name, const std::string& value, protocol::Plan& plan) {
  plan.environment.changes.insert(plan.environment.changes.end(), {name, base::concat(name, "=", value)});
}

/// A variable that is a copy of the value gets the stand-in too, and one that holds more is removed.
Result<> replace_value(const Credential& credential, const Held& held,
                       const std::vector<std::string>& environment, protocol::Plan& plan) {
  if (std::ranges::any_of(plan.argv, [&](const std::string& word) { return word.contains(held.value); })) {
    return fail(codes::usage, base::concat("an argument holds the real value of the credential ",
                                           base::quote(credential.name), "; let the command expand $",
                                           credential.variables[0], " itself"));
  }
  const auto holds_value = [&](const std::string& text) { return text.contains(held.value); };
  std::erase_if(plan.environment.with_proxy, holds_value);
  for (const std::string& entry : environment) {
    if (!holds_value(entry)) continue;
    const std::string name = entry.substr(0, entry.find('='));
    if (entry == base::concat(name, "=", held.value)) {
      set_variable(name, held.stand_in, plan);
    } else {
      plan.environment.changes.push_back(name);
    }
  }
  return {};
}

Result<> check_are_distinct(const std::vector<Credential>& credentials) {
  std::set<std::string> taken;
  for (const Credential& credential : credentials) {
    std::vector<std::string> own = credential.variables;
    if (!credential.stand_in.empty()) own.push_back(credential.stand_in);
    for (const std::string& word : std::set(own.begin(), own.end())) {
      if (!taken.insert(word).second) return fail(codes::usage, "two of the credentials use " + word);
    }
  }
  return {};
}

/// With the network open. The proxy opens TLS for the credentials' hosts, and only relays for the others.
void send_https_to(const std::string& proxy, const std::vector<Credential>& credentials,
                   protocol::Plan& plan) {
  bool serves_loopback = false;
  for (const Credential& credential : credentials)
    serves_loopback = serves_loopback || std::ranges::any_of(credential.hosts, policy::names_loopback);
  Strings names{"https_proxy", "HTTPS_PROXY", "npm_config_https_proxy", "YARN_HTTPS_PROXY"};
  // Only there is plain HTTP served.
  if (serves_loopback) base::append(names, {"http_proxy", "HTTP_PROXY"});
  for (const std::string& name : names) set_variable(name, proxy, plan);
  for (const char* name : {"no_proxy", "NO_PROXY", "npm_config_noproxy"})
    set_variable(name, serves_loopback ? "" : "localhost,127.0.0.1,::1", plan);
  set_variable("NODE_USE_ENV_PROXY", "1", plan);
}

/// A backend without mounts would point npm to a copy that has no stand-ins.
void prefer_own_npm_settings(protocol::Plan& plan) {
  const std::string own = base::concat("npm_config_userconfig=", plan.network.authority_directory, "/npmrc");
  if (!base::contains(plan.environment.changes, own)) return;
  std::erase_if(plan.environment.without_mounts, [](const std::string& change) {
    return base::ascii_lower(change).starts_with("npm_config_userconfig=");
  });
}

class Served final : public CallCredentials {
 public:
  Served(const Policy& given, const ConfinedPolicy& confined, const protocol::Plan& plan)
      : broker_(given, plan) {
    web_.is_readable = [confined](const std::string& path) { return confined.may_read(path).allowed; };
  }
  Served(const Served&) = delete;
  Served& operator=(const Served&) = delete;
  ~Served() override { broker_.workers.stop(); }

  /// Each part does without the others, and none stops the launch.
  void offer_git(const ConfinedPolicy& confined, const std::vector<Credential>& named,
                 const Strings& environment, protocol::Plan& plan) {
    const auto attempt = [&](const Result<>& offered) {
      if (!offered) base::add_once(lacks_, offered.error().message);
    };
    git_ = GitSettings::of(confined.policy().workspace);
    attempt(ssh_.offer(environment, plan));
    attempt(gpg_.offer(plan));
    if (plan.network.is_closed && !plan.lists_hosts()) return;
    const auto is_named_for = [&](std::string_view tool) {
      return std::ranges::any_of(named,
                                 [&](const Credential& each) { return base::contains(each.tools, tool); });
    };
    const ToolLogins tools{broker_, web_, plan};
    attempt(tools.offer_git(git_, named));
    if (!is_named_for("gh")) attempt(tools.offer_gh());
    if (!is_named_for("npm")) attempt(tools.offer_npm());
  }

  Result<> offer_named(const std::vector<Credential>& credentials, const Strings& environment,
                       protocol::Plan& plan) {
    has_named_ = true;
    CORDON_TRY(check_has_network(credentials, plan));
    CORDON_TRY(check_are_distinct(credentials));
    const policy::Reach reach = CORDON_TRY(broker_.reach());
    CORDON_TRY(TrustedRoots::find(reach));
    std::vector<Held> held;
    for (const Credential& credential : credentials) {
      const Result<std::string> value = fetch_value(credential, reach);
      if (!value) {
        return fail(codes::usage, base::concat("the credential ", base::quote(credential.name),
                                               " has no value: ", value.error().message));
      }
      held.push_back({policy::stand_in_for(credential, *value), *value});
      CORDON_TRY(replace_value(credential, held.back(), environment, plan));
      web_.add({.entry = {credential.name, held.back().stand_in, credential.hosts, credential.headers,
                          credential.allow},
                .fetch = [=, stop = broker_.workers.token()] { return fetch_value(credential, reach, stop); },
                .life = credential.command.empty() ? std::chrono::minutes(0) : life_of_a_printed_value,
                .value = *value,
                .fetched = std::chrono::steady_clock::now()});
    }
    // Last, since one credential's value may be, or be part of, another's.
    for (std::size_t at = 0; at < credentials.size(); ++at) {
      for (const std::string& name : credentials[at].variables) set_variable(name, held[at].stand_in, plan);
    }
    const std::string proxy = CORDON_TRY(web_.proxy_url(plan));
    if (!plan.lists_hosts()) send_https_to(proxy, credentials, plan);
    const WebLogins::Trust trust = CORDON_TRY(web_.settle());
    Strings notes;
    const ClientSetup setup{broker_.policy(), reach, broker_.directory(), notes};
    base::append(plan.environment.changes,
                 CORDON_TRY(setup.trust(certificates_in(trust.authority), trust.roots)));
    base::append(plan.environment.changes, CORDON_TRY(setup.log_in(credentials, held)));
    for (const std::string& text : notes) broker_.note(text);
    return {};
  }

  [[nodiscard]] bool is_idle() const { return broker_.directory().empty() && lacks_.empty(); }

  Result<> start(Listeners listeners) override {
    broker_.listeners = std::move(listeners);
    const Result<> started = broker_.workers.start();
    if (!started) lacks_.push_back(started.error().message);
    return has_named_ ? started : Result<>();
  }

  void finish() override { broker_.workers.stop(); }

  void add_to(SandboxFacts& facts) const override { broker_.add_to(facts); }

  [[nodiscard]] Strings lacks() const override {
    Strings notes;
    for (const std::string& lack : lacks_)
      notes.push_back("part of the credential 'git' was lacking: " + lack);
    return notes;
  }

  [[nodiscard]] bool has_named() const override { return has_named_; }

 private:
  Broker broker_;
  GitSettings git_;
  SshKeys ssh_{broker_, git_};
  GpgKeys gpg_{broker_, git_};
  WebLogins web_{broker_};
  Strings lacks_;
  bool has_named_ = false;
};

}  // namespace

Result<std::shared_ptr<CallCredentials>> plan_credentials(const Policy& given, const ConfinedPolicy& confined,
                                                          const std::vector<std::string>& environment,
                                                          protocol::Plan& plan) {
  const std::vector<Credential> named = CORDON_TRY(policy::named_credentials(confined.policy().guards));
  const auto call = std::make_shared<Served>(given, confined, plan);
  if (policy::uses_git_credential(given.guards)) call->offer_git(confined, named, environment, plan);
  if (!named.empty()) CORDON_TRY(call->offer_named(named, environment, plan));
  prefer_own_npm_settings(plan);
  return call->is_idle() ? nullptr : call;
}

}  // namespace cordon::credentials
