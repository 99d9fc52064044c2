#include "execution/remote/linux/client_process.hpp"

#include <csignal>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/programs.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/remote/linux/programs.hpp"
#include "execution/remote/remote.hpp"
#include "execution/remote/target.hpp"
#include "policy/reach.hpp"

namespace cordon::remote {
namespace {

using namespace std::chrono_literals;
using base::concat;

// The target's sh reads this from stdin, so no login shell has to quote it. It is one command, and nothing
// more is sent until it asks, since a shell may read ahead. The programs run unconfined, so they go into the
// state directory, which no command may change. /var/tmp serves a user who has no home, or has it in /tmp.
constexpr std::string_view start_script = R"sh({
say() { printf '\ncordon: %s\n' "$*"; }
machine="$(uname -s) $(uname -m)"
[ "$machine" = "Linux @ARCHITECTURE@" ] || { say "machine $machine"; exit 1; }
usable() {
  case $1 in /tmp/*) return 1;; /*) ;; *) return 1;; esac
  (umask 077; mkdir -p "$1/programs") 2>/dev/null && [ -w "$1/programs" ]
}
state=${CORDON_STATE_DIR:-${XDG_STATE_HOME:-${HOME:-.}/.local/state}/cordon}
if ! usable "$state"; then
  state=/var/tmp/cordon-$(id -u)
  (umask 077; mkdir "$state") 2>/dev/null
  [ ! -L "$state" ] && [ -O "$state" ] && usable "$state" || { say homeless; exit 1; }
  export CORDON_STATE_DIR="$state"
fi
programs=$state/programs/@DIGEST@
receive() {
  part=$programs/$1.@RANDOM@
  say "send $1"
  head -c "$2" >"$part" && [ "$(wc -c <"$part")" -eq "$2" ] && chmod 755 "$part" &&
    mv -f "$part" "$programs/$1" || { rm -f "$part"; exit 1; }
}
if @REPLACE@ || [ ! -x "$programs/cordon" ]; then
  (umask 077; mkdir -p "$programs") || exit 1
  receive cordon-launch @LAUNCHER_BYTES@
  receive cordon @CORDON_BYTES@
  find "$state/programs" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} + 2>/dev/null
else
  say present
  touch "$programs"
fi
exec "$programs/cordon" @SERVE@ "$state" @PATIENCE@
}
)sh";

std::unexpected<Error> unavailable(const std::string& target, std::string_view why) {
  return fail(codes::environment_unavailable, concat("cannot use ", target, ": ", why));
}

Result<std::chrono::seconds> chosen_patience() {
  const std::optional<std::string> named = base::variable("CORDON_TARGET_TIMEOUT");
  const int seconds = named ? base::parse_number<int>(*named).value_or(0) : 30;
  if (seconds > 0 && seconds <= 86400) return std::chrono::seconds(seconds);
  return fail(codes::usage, "CORDON_TARGET_TIMEOUT needs a number of seconds from 1 to 86400");
}

Result<std::unique_ptr<ClientProcess>> spawn_client(const std::string& target) {
  std::vector<std::string> argv = CORDON_TRY(client_argv(target));
  const std::chrono::seconds patience = CORDON_TRY(chosen_patience());
  const std::string name = argv[0];
  const policy::Reach reach = policy::Reach::of_any_target();
  argv[0] = base::find_trusted_program(name, reach.roots());
  if (argv[0].empty()) return unavailable(target, name + " is not on PATH, or only where commands can write");

  base::Pipe input = CORDON_TRY(base::make_pipe());
  base::Pipe output = CORDON_TRY(base::make_pipe());
  base::Pipe errors = CORDON_TRY(base::make_pipe());
  std::expected<base::Process, int> process =
      base::Process::spawn({.argv = argv,
                            .environment = reach.environment_for(argv[0]),
                            .descriptors = {input.read.get(), output.write.get(), errors.write.get()}});
  if (!process)
    return unavailable(target, concat("cannot start ", name, ": ", base::describe_errno(process.error())));
  return std::make_unique<ClientProcess>(
      ClientProcess{name, *std::move(process), std::move(input.read),
                    std::make_unique<Channel>(std::move(output.read), std::move(input.write),
                                              std::move(errors.read), patience)});
}

/// Takes one client from `sh` to a server that has greeted.
class Startup {
 public:
  Startup(const std::string& target, const Programs& programs) : target_(target), programs_(programs) {}

  Result<std::unique_ptr<ClientProcess>> run(bool replaces_programs) {
    std::unique_ptr<ClientProcess> client = CORDON_TRY(spawn_client(target_));
    const Result<> greeted = converse(*client->channel, replaces_programs);
    if (greeted) return client;
    const std::string cause = client->finish(greeted.error());
    return unavailable(target_, cause);
  }

  /// The programs that it tried had been brought earlier, and may have been damaged since.
  bool found_programs = false;

 private:
  [[nodiscard]] std::string script(std::chrono::milliseconds patience, bool replaces_programs) const {
    std::string text(start_script);
    base::replace_all(text, "@ARCHITECTURE@", programs_.architecture);
    base::replace_all(text, "@DIGEST@", programs_.digest);
    base::replace_all(text, "@RANDOM@", base::random_name());
    base::replace_all(text, "@REPLACE@", replaces_programs ? "true" : "false");
    base::replace_all(text, "@LAUNCHER_BYTES@", std::to_string(programs_.launcher.size()));
    base::replace_all(text, "@CORDON_BYTES@", std::to_string(programs_.cordon.size()));
    base::replace_all(text, "@SERVE@", serve_command);
    base::replace_all(text, "@PATIENCE@", std::to_string(patience.count()));
    return text;
  }

  Result<> converse(Channel& channel, bool replaces_programs) {
    constexpr int max_lines = 1000;
    constexpr std::size_t max_shown_bytes = 80;
    const auto refuse = [](std::string why) { return fail(codes::environment_unavailable, std::move(why)); };
    CORDON_TRY(channel.write(script(channel.patience(), replaces_programs)));
    std::map<std::string, const std::string*> unsent{{"cordon: send cordon", &programs_.cordon},
                                                     {"cordon: send cordon-launch", &programs_.launcher}};
    // A login may print a banner first.
    for (int lines = 0; lines < max_lines; ++lines) {
      const std::string line = CORDON_TRY(channel.read_line());
      const auto after = [&](std::string_view start) {
        return line.starts_with(start) ? base::inert(line.substr(start.size(), max_shown_bytes)) : "";
      };
      if (line == programs_.greeting()) return {};
      if (const auto wanted = unsent.extract(line)) CORDON_TRY(channel.write(*wanted.mapped()));
      found_programs |= line == "cordon: present";
      if (line == "cordon: homeless") {
        return refuse(
            "it has nowhere for cordon's programs; give it a writable home directory or /var/tmp, or set "
            "CORDON_STATE_DIR there");
      }
      if (const std::string machine = after("cordon: machine "); !machine.empty()) {
        return refuse(concat("it is ", machine, ", and cordon's programs are for Linux ",
                             programs_.architecture,
                             "; set CORDON_TARGET_PROGRAMS to a directory that has this version's for it"));
      }
      if (const std::string build = after("cordon: serving "); !build.empty())
        return refuse(concat("its cordon is build ", build, ", not " CORDON_VERSION " ", programs_.digest));
    }
    return refuse("it printed too much before cordon started");
  }

  const std::string& target_;
  const Programs& programs_;
};

}  // namespace

Result<> check_can_connect() {
  return {};
}

Result<std::unique_ptr<ClientProcess>> ClientProcess::start(const std::string& target,
                                                            const std::string& directory) {
  const Result<Programs> programs =
      Programs::read(base::variable("CORDON_TARGET_PROGRAMS").value_or(directory));
  if (!programs) return unavailable(target, programs.error().message);
  Startup startup(target, *programs);
  Result<std::unique_ptr<ClientProcess>> client = startup.run(/*replaces_programs=*/false);
  if (client || !startup.found_programs) return client;
  return startup.run(/*replaces_programs=*/true);
}

std::string ClientProcess::finish(const Error& seen) {
  const bool is_ending = seen.message == closed_by_peer;
  channel->abandon();
  channel->close_output();
  // A client that is left to end by itself tidies up, and says why.
  const auto deadline = std::chrono::steady_clock::now() + (is_ending ? 5s : 0s);
  while (!process.has_ended() && std::chrono::steady_clock::now() < deadline) channel->read_errors(2ms);
  const bool has_ended = process.has_ended();
  if (!has_ended) kill(-process.id(), SIGKILL);
  const base::ExitStatus status = process.wait();
  channel->read_errors({});

  std::string cause = seen.message;
  if (is_ending && has_ended && status.signal)
    cause = concat(name, " was ended by ", base::signal_name(*status.signal));
  if (is_ending && has_ended && status.code) cause = concat(name, " exited ", std::to_string(*status.code));
  std::string said = channel->errors();
  std::erase(said, '\r');
  // A client's last words are the plainest.
  constexpr std::size_t max_lines = 2;
  const std::vector<std::string_view> lines = base::split(said, '\n');
  for (std::size_t at = lines.size() - std::min(lines.size(), max_lines); at < lines.size(); ++at)
    cause += concat(": ", base::inert(lines[at]));
  return cause;
}

}  // namespace cordon::remote
