#include "execution/credentials/linux/ssh_keys.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/codec.hpp"
#include "base/encoding.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/linux/descriptor_passing.hpp"
#include "base/linux/frames.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/credentials/linux/credential_values.hpp"
#include "policy/credentials.hpp"
#include "policy/ssh_config.hpp"
#include "policy/tool_caches.hpp"
#include "policy/tool_table.hpp"

namespace cordon::credentials {
namespace {

using key_filter::KeyUse;

constexpr std::size_t max_destinations = 32;
constexpr std::size_t max_shown_subject = 40;
constexpr std::string_view own_socket = "agent";

std::string in_ssh_directory(std::string_view name) {
  return base::concat(base::home_directory().value_or(""), "/.ssh/", name);
}

/// Runs the ssh that git would have run. If that is OpenSSH, it uses the filter whatever its config says, and
/// writes nothing. In a user namespace root's files seem to be nobody's, so it may have to skip those.
std::string ssh_command_with_keys(std::string_view users_own) {
  return base::concat(
      "ssh_with_keys() { own=", policy::users_ssh_command(users_own),
      R"sh(; said=$(eval "$own" -G '"$@"' 2>&1 </dev/null); case $said in *"Bad owner"*) file=~/.ssh/config; )sh",
      R"sh([ -r "$file" ] || file=none; set -- -F "$file" "$@" ;; esac; )sh",
      R"sh(case $said in *"Bad owner"*|*"userknownhostsfile "*) set -- -o IdentityAgent=SSH_AUTH_SOCK )sh",
      R"sh(-o ControlPath=none -o UpdateHostKeys=no "$@" ;; esac; eval "$own" '"$@"'; }; ssh_with_keys)sh");
}

/// The values of a one-letter option in a command line that needs no more of a shell than its quotes.
Strings values_of_option(std::string_view command, std::string_view option) {
  Strings words{""};
  char quote = 0;
  for (const char letter : command) {
    if (quote == 0 && letter == ' ') {
      if (!words.back().empty()) words.emplace_back();
    } else if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  Strings values;
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (!words[at].starts_with(option)) continue;
    std::string value = words[at] == option && at + 1 < words.size() ? words[++at] : words[at].substr(2);
    for (const char* home : {"${HOME}", "$HOME"}) base::replace_all(value, home, "~");
    values.push_back(base::expand_home(value).value_or(value));
  }
  return values;
}

/// The names that known_hosts gives the key, unless they are hashed.
std::string name_of_host(const std::string& host_key) {
  const std::string text = base::read_file(in_ssh_directory("known_hosts"), 16 << 20).value_or("");
  const std::string encoded = base::base64(host_key);
  for (const std::string_view line : base::split(text, '\n')) {
    const std::vector<std::string_view> words = base::split(line, ' ');
    if (words.size() > 2 && words[2] == encoded && !words[0].starts_with('|') && !words[0].starts_with('#'))
      return base::inert(words[0].substr(0, words[0].find(',')));
  }
  return "";
}

/// ssh finds its config by the user database, whatever HOME says.
std::string config_of_account() {
  const std::optional<std::string> home = base::home_in_password_file();
  return home ? base::child_of(*home, ".ssh/config") : in_ssh_directory("config");
}

/// Something through which a command could make ssh run a program, given these options.
std::optional<std::string> exposed_part_of_config(const Strings& options, const policy::Reach& reach) {
  std::vector<std::pair<std::string, std::string>> tops{{config_of_account(), in_ssh_directory(".")},
                                                        {"/etc/ssh/ssh_config", "/etc/ssh"}};
  for (std::size_t at = 0; at + 1 < options.size(); at += 2) {
    if (options[at] == "-F") tops = {{options[at + 1], in_ssh_directory(".")}};
  }
  for (const auto& [file, directory] : tops) {
    if (file == "none" || file == "/dev/null") continue;
    const auto config =
        policy::SshConfig::read(file, directory, std::bind_front(&policy::Reach::covers, &reach));
    if (!config.doubts.empty()) return config.doubts[0];
    for (std::string line : config.matches) {
      base::replace_all(line, "%d", "~");
      if (std::optional<std::string> named = reach.covered_in(line)) return named;
    }
  }
  return std::nullopt;
}

}  // namespace

bool ssh_could_run_planted_code(const policy::Reach& reach) {
  constexpr std::size_t max_config_bytes = 1 << 20;
  const auto names_their_file = [&](const std::string& file) {
    std::string text = base::read_file(file, max_config_bytes).value_or("");
    base::replace_all(text, "%d", "~");
    return std::ranges::any_of(base::split(text, '\n'), [&](std::string_view line) {
      return !base::trimmed(line).starts_with('#') && reach.covered_in(line);
    });
  };
  const auto config = policy::SshConfig::read(config_of_account(), in_ssh_directory("."),
                                              std::bind_front(&policy::Reach::covers, &reach));
  return exposed_part_of_config({}, reach) || std::ranges::any_of(config.files, names_their_file);
}

Result<> SshKeys::offer(const Strings& environment, protocol::Plan& plan) {
  if (const std::optional<std::string> agent = base::variable("SSH_AUTH_SOCK")) {
    const Result<base::ResolvedPath> place = base::resolve_path(*agent);
    if (place && base::is_within_any(place->path, plan.network.allow_sockets)) return {};
    users_agents_.push_back(*agent);
  } else if (!base::is_directory(in_ssh_directory("."))) {
    return {};
  }
  const std::string socket = CORDON_TRY(broker_.listen("ssh", plan, std::bind_front(&SshKeys::serve, this)));
  const std::string command =
      "GIT_SSH_COMMAND=" + ssh_command_with_keys(policy::value_in(environment, "GIT_SSH_COMMAND"));
  base::append(plan.environment.changes, {"SSH_AUTH_SOCK=" + socket, command});
  if (plan.lists_hosts()) {
    plan.environment.with_proxy =
        policy::proxy_settings(broker_.policy().guards.allow_hosts, broker_.program(), {command});
  }
  return {};
}

/// Takes the key files from the user's ssh command. Its other options can run programs, so the repository's
/// config has no say in those.
Strings SshKeys::ssh_options(const policy::Reach& reach) {
  const auto command_in = [](const policy::git::ConfigEntries& config) {
    const policy::git::ConfigEntry* entry = policy::git::last_entry(config, "core.sshcommand");
    return base::variable("GIT_SSH_COMMAND").value_or(entry == nullptr ? "" : entry->value.value_or(""));
  };
  base::append(key_files_, values_of_option(command_in(git_.all), "-i"));
  Strings options;
  if (std::ranges::any_of(git_.shared_files, std::bind_front(&policy::Reach::covers, &reach))) return options;
  const std::string command = command_in({git_.shared().begin(), git_.shared().end()});
  for (const char* option : {"-F", "-o", "-p", "-l"}) {
    for (const std::string& value : values_of_option(command, option)) {
      if (option != std::string_view("-F") || value == "none" || !reach.covers(value))
        options.insert(options.end(), {option, value});
    }
  }
  return options;
}

void SshKeys::look_up(const Remote& remote, Strings argv, const policy::Reach& reach) {
  argv.insert(argv.begin(), {"ssh", "-G"});
  if (const std::optional<std::string> exposed =
          exposed_part_of_config({argv.begin() + 2, argv.end()}, reach)) {
    argv.insert(argv.end(), {"-F", "none"});
    broker_.note(base::concat(
        "your ssh config was not used to tell which hosts are your remotes, since it depends on ",
        base::quote(*exposed), ", which commands may be able to change"));
  }
  if (!remote.port.empty()) argv.insert(argv.end(), {"-p", remote.port});
  if (!remote.user.empty()) argv.insert(argv.end(), {"-l", remote.user});
  const bool is_bracketed = remote.host.starts_with('[');
  argv.insert(argv.end(), {"--", is_bracketed ? remote.host.substr(1, remote.host.size() - 2) : remote.host});
  const Result<std::string> printed = broker_.run({.argv = argv});
  if (!printed) {
    return broker_.note(
        base::concat("cannot tell how ssh reaches ", remote.host, ": ", printed.error().message));
  }
  std::map<std::string, Strings> config;
  for (const std::string_view line : base::split(*printed, '\n')) {
    const std::size_t blank = std::min(line.find(' '), line.size() - 1);
    config[std::string(line.substr(0, blank))].emplace_back(line.substr(blank + 1));
  }
  const auto first = [&](const char* key) { return config[key].empty() ? "" : config[key][0]; };
  const auto path_in = [&](std::string text) {
    for (const auto& [token, value] :
         {std::pair<const char*, std::string>("%d", "~"), {"%h", first("hostname")}, {"%r", first("user")}})
      base::replace_all(text, token, value);
    return base::expand_home(text).value_or("");
  };
  Destination destination{.user = first("user"), .name = first("hostkeyalias")};
  if (destination.name.empty()) {
    destination.name =
        first("port") == "22" ? first("hostname") : base::concat("[", first("hostname"), "]:", first("port"));
  }
  const std::string files = base::concat(first("userknownhostsfile"), " ", first("globalknownhostsfile"));
  for (const std::string_view file : base::split(files, ' ')) {
    if (std::string path = path_in(std::string(file)); !reach.covers(path))
      destination.known_hosts.push_back(std::move(path));
  }
  destinations_.push_back(std::move(destination));
  for (const std::string& file : config["identityfile"]) key_files_.push_back(path_in(file));
  if (const std::string agent = path_in(first("identityagent"));
      base::is_absolute(agent) && !base::contains(users_agents_, agent))
    users_agents_.insert(users_agents_.begin(), agent);
}

/// Its socket lies in a directory whose name no command can learn: the one above cannot be listed, and the
/// kernel's table of sockets shows only the relative path.
Result<> SshKeys::start_own_agent(const policy::Reach& reach) {
  const Result<std::string> program = find_unplanted("ssh-agent", reach);
  if (!program) return fail(codes::usage, "'ssh-agent': " + program.error().message);
  const std::string closed = broker_.file("closed");
  own_directory_ = base::child_of(closed, base::random_name());
  if (mkdir(closed.c_str(), 0300) != 0 || mkdir(own_directory_.c_str(), 0700) != 0)
    return base::system_failure("make a directory in", broker_.directory());
  base::Pipe lifeline = CORDON_TRY(base::make_pipe());
  lifeline_ = std::move(lifeline.write);
  std::expected<base::Process, int> process =
      base::Process::spawn({.argv = {"/bin/sh", "-c", R"("$0" -D -a "$1" & read -r _; kill $!)", *program,
                                     base::concat("./", own_socket)},
                            .directory = own_directory_,
                            .environment = reach.environment_for(*program),
                            .descriptors = {lifeline.read.get()}});
  if (!process) return fail(codes::spawn_failed, "'ssh-agent': " + base::describe_errno(process.error()));
  own_agent_.emplace(*std::move(process));
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (!connect_to(base::child_of(own_directory_, own_socket))) {
    if (std::chrono::steady_clock::now() > deadline || broker_.workers.token().stop_requested())
      return fail(codes::spawn_failed, "'ssh-agent' did not start");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return {};
}

void SshKeys::load_key_files(const policy::Reach& reach) {
  for (const char* name : {"id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"})
    key_files_.push_back(in_ssh_directory(name));
  if (const policy::git::ConfigEntry* key = policy::git::last_entry(git_.all, "user.signingkey")) {
    std::string path = base::expand_home(key->value.value_or("")).value_or("");
    if (path.ends_with(".pub")) path.resize(path.size() - 4);
    key_files_.push_back(std::move(path));
  }
  Strings tried;
  for (const std::string& file : key_files_) {
    const Result<base::ResolvedPath> place = base::resolve_path(file);
    if (!place || place->kind != base::FileKind::regular || file.ends_with(".pub") || reach.covers(file) ||
        base::contains(tried, place->path))
      continue;
    tried.push_back(place->path);
    if (broker_.run({.argv = {"ssh-add", "-q", file},
                     .directory = own_directory_,
                     .environment = Strings{base::concat("SSH_AUTH_SOCK=./", own_socket), "SSH_ASKPASS",
                                            "DISPLAY", "WAYLAND_DISPLAY", "SSH_ASKPASS_REQUIRE=never"}}))
      continue;
    const auto has_keys = [&](const std::string& agent) {
      return broker_.run({.argv = {"ssh-add", "-l"}, .environment = Strings{"SSH_AUTH_SOCK=" + agent}})
          .has_value();
    };
    if (std::ranges::none_of(users_agents_, has_keys)) {
      broker_.note(
          base::concat("the ssh key ", base::quote(file),
                       " needs a passphrase or cannot be read; outside the sandbox, run 'ssh-add' on it",
                       users_agents_.empty() ? ", and start cordon where SSH_AUTH_SOCK is set" : ""));
    }
  }
}

Result<std::vector<base::Descriptor>> SshKeys::connect_to_agents() {
  const policy::Reach reach = CORDON_TRY(broker_.reach());
  const std::scoped_lock lock(mutex_);
  if (!settled_) {
    const Strings options = ssh_options(reach);
    for (const Remote& remote : git_.remotes) {
      if (remote.is_ssh && remote.is_users && destinations_.size() < max_destinations)
        look_up(remote, options, reach);
    }
    settled_ = start_own_agent(reach);
    if (*settled_) load_key_files(reach);
  }
  CORDON_TRY(*settled_);
  std::vector<base::Descriptor> agents;
  for (const std::string& path : users_agents_) {
    if (base::Descriptor agent = connect_to(path)) agents.push_back(std::move(agent));
  }
  agents.push_back(connect_to(base::child_of(own_directory_, own_socket)));
  if (!agents.back()) return fail(codes::io_error, "'ssh-agent' has ended");
  return agents;
}

void SshKeys::serve(base::Descriptor client) {
  const auto attempt = [&]() -> Result<> {
    std::vector<base::Descriptor> agents = CORDON_TRY(connect_to_agents());
    base::Pipe channel = CORDON_TRY(base::make_socket_pair());
    std::vector<int> descriptors{-1, -1, -1, client.get(), channel.write.get()};
    for (const base::Descriptor& agent : agents) descriptors.push_back(agent.get());
    base::Process filter = CORDON_TRY(broker_.start_confined({"key-filter", std::to_string(agents.size())},
                                                             std::move(descriptors), /*has_network=*/false));
    channel.write.reset();
    const int socket = channel.read.get();
    const auto interrupt = interrupt_on(broker_.workers.token(), socket);
    if (!base::receive_frame(socket, 0)) return fail(codes::sandbox_unavailable, "its filter did not start");
    while (const std::optional<KeyUse> use =
               base::receive_frame(socket, 2 * key_filter::max_message_bytes).and_then(base::decode<KeyUse>))
      base::send_frame(socket, permit(*use) ? "y" : "n");
    return {};
  };
  if (const Result<> served = attempt(); !served)
    broker_.note("ssh keys cannot be used: " + served.error().message);
}

/// Looked up each time, since the user may accept a host while the command runs.
bool SshKeys::holds_key(const Destination& destination, const std::string& host_key) {
  const std::string encoded = base::base64(host_key);
  bool is_known = false;
  for (const std::string& file : destination.known_hosts) {
    if (!base::exists(file)) continue;
    const std::string found =
        broker_.run({.argv = {"ssh-keygen", "-F", destination.name, "-f", file}}).value_or("");
    for (const std::string_view line : base::split(found, '\n')) {
      const std::vector<std::string_view> words = base::split(line, ' ');
      if (line.starts_with("@revoked") && base::contains(words, encoded)) return false;
      is_known = is_known || (words.size() > 2 && !line.starts_with('#') && words[2] == encoded);
    }
  }
  return is_known;
}

bool SshKeys::permit_login(const KeyUse& use) {
  const bool is_plain = use.subject.size() <= max_shown_subject && base::has_only(use.subject, "._-");
  const std::string user = is_plain ? use.subject : base::quote(use.subject.substr(0, max_shown_subject));
  if (use.host_key.empty() || !base::has_only(use.fingerprint, ":+/")) {
    return broker_.permit({.effect = base::concat("log in as ", user, " to an unknown host"),
                           .reason = "the client did not prove which host it is, as OpenSSH does from 8.9"});
  }
  const auto remote = std::ranges::find_if(destinations_, [&](const Destination& each) {
    return each.user == use.subject && holds_key(each, use.host_key);
  });
  std::string host = remote == destinations_.end() ? name_of_host(use.host_key) : remote->name;
  if (host.empty()) host = "the host " + use.fingerprint;
  if (remote == destinations_.end() &&
      !broker_.permit({.effect = base::concat("log in to ", host, " as ", user),
                       .reason = "that is not one of your remotes of this repository",
                       .name = is_plain ? base::concat("ssh ", user, "@", use.fingerprint) : ""}))
    return false;
  broker_.tell({"git", base::concat(user, "@", host), "ssh-login"});
  return true;
}

bool SshKeys::permit(const KeyUse& use) {
  if (use.kind == KeyUse::Kind::login) return permit_login(use);
  const bool is_text = use.kind == KeyUse::Kind::signed_text;
  const std::string space = use.subject.substr(0, max_shown_subject);
  if (!is_text || space != "git") {
    const std::string effect = is_text ? "sign a text for " + base::quote(space) : "sign unknown data";
    if (!broker_.permit({.effect = effect, .reason = "that is not a signature of git's"})) return false;
  }
  broker_.tell({"git", "", "ssh-sign", space});
  return true;
}

}  // namespace cordon::credentials
