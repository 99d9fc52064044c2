#include "execution/credentials/linux/gpg_keys.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/codec.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/linux/frames.hpp"
#include "base/linux/memory_file.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/credentials/gpg_program.hpp"

namespace cordon::credentials {
namespace {

constexpr std::size_t max_signed_bytes = 16 << 20;
constexpr std::string_view gpg_socket = "gpg";
/// Whose keys the call signs with. A program that gives gpg another home gets the real gpg.
constexpr const char* served_home = "CORDON_GNUPG_HOME";

std::string gnupg_home() {
  return base::variable("GNUPGHOME").value_or(base::home_directory().value_or("") + "/.gnupg");
}

/// Empty unless `text` starts as one of the things that git signs.
std::string_view kind_of_git_object(std::string_view text) {
  const std::string_view head = text.substr(0, text.find("\n\n"));
  const auto starts_with_id = [&](std::string_view word) {
    const std::size_t end = head.find_first_not_of("0123456789abcdef", word.size());
    return head.starts_with(word) && (end == word.size() + 40 || end == word.size() + 64) &&
           head[end] == '\n';
  };
  if (starts_with_id("tree ") && head.contains("\ncommitter ")) return "commit";
  if (starts_with_id("object ") && head.contains("\ntagger ")) return "tag";
  return head.starts_with("certificate version 0.1\npusher ") ? "push" : "";
}

}  // namespace

Result<> GpgKeys::offer(protocol::Plan& plan) {
  const std::string home = gnupg_home();
  if (!base::exists(base::child_of(home, "private-keys-v1.d"))) return {};
  CORDON_TRY(broker_.listen(gpg_socket, plan, std::bind_front(&GpgKeys::serve, this)));
  const std::string link = broker_.file(gpg_program_name);
  CORDON_TRY(base::check(symlink(broker_.program().c_str(), link.c_str()), "make git's gpg program"));
  base::append(plan.environment.changes,
               {git_setting("gpg.program=" + link), base::concat(served_home, "=", home)});
  // gpg tries to open its trust database for writing, and does without.
  plan.watch.noise.insert(plan.watch.noise.begin(), "always ?* *:*/authorities/cordon-*/gnupg/*");
  return {};
}

/// It runs unconfined, so the repository's config has no say.
std::string GpgKeys::program() {
  std::string name = "gpg";
  const Result<policy::Reach> reach = broker_.reach();
  if (!reach || std::ranges::any_of(git_.shared_files, std::bind_front(&policy::Reach::covers, &*reach)))
    return name;
  for (const policy::git::ConfigEntry& entry : git_.shared()) {
    if (entry.key == "gpg.program" || entry.key == "gpg.openpgp.program") name = entry.value.value_or(name);
  }
  return name;
}

GpgKeys::Reply GpgKeys::sign(const Request& request) {
  const std::string_view kind = kind_of_git_object(request.text);
  if (kind.empty() &&
      !broker_.permit({.effect = "sign a text with gpg", .reason = "that is not a commit, a tag or a push"}))
    return {.messages = "cordon: only what git signs is signed without the user's yes\n"};
  const base::Descriptor input = base::memory_file(request.text);
  const base::Descriptor messages = base::memory_file("");
  if (!input) return {.messages = "cordon: cannot pass the text to gpg\n"};
  // The command reads the terminal too, so no passphrase may be asked for there.
  const Result<std::string> signature =
      broker_.run({.argv = {program(), "--status-fd=2", "-bsa", "--local-user=" + request.key},
                   .environment = Strings{"GPG_TTY"},
                   .descriptors = {input.get(), -1, messages.get()}});
  lseek(messages.get(), 0, SEEK_SET);
  Reply reply{signature.has_value(), signature.value_or(""),
              base::read_all(messages.get(), 1 << 16).value_or("")};
  if (signature) {
    broker_.tell({"git", "", "gpg-sign", std::string(kind)});
  } else {
    broker_.note(base::concat("nothing was signed (", signature.error().message,
                              "); if the key has a passphrase, sign once outside the sandbox to unlock it"));
  }
  return reply;
}

Result<std::string> GpgKeys::public_home() {
  std::string home = broker_.file("gnupg");
  CORDON_TRY(base::make_directories(home, 0700));
  CORDON_TRY(
      broker_.run({.argv = {program(), "--batch", "--output=pubring.gpg", "--export"}, .directory = home}));
  const Result<std::string> trust =
      base::read_file(base::child_of(gnupg_home(), "trustdb.gpg"), max_signed_bytes);
  if (trust) CORDON_TRY(base::create_file(base::child_of(home, "trustdb.gpg"), *trust));
  return home;
}

void GpgKeys::serve(base::Descriptor client) {
  const auto interrupt = interrupt_on(broker_.workers.token(), client.get());
  const std::optional<Request> request =
      base::receive_frame(client.get(), max_signed_bytes).and_then(base::decode<Request>);
  if (!request || request->key.contains('\0')) return;
  Reply reply;
  if (const Result<policy::Reach> reach = broker_.reach(); !reach || reach->covers(gnupg_home())) {
    reply.messages = "cordon: gpg is not run, since commands can change its settings\n";
    broker_.note(
        base::concat("gpg is not run for git, since commands can change ", base::quote(gnupg_home())));
  } else if (request->signs) {
    reply = sign(*request);
  } else {
    const std::scoped_lock lock(mutex_);
    if (!public_home_) public_home_ = public_home();
    reply = {public_home_->has_value(), public_home_->value_or("")};
  }
  base::send_frame(client.get(), base::encode(reply));
}

Result<int> act_as_gpg(const std::string& program, std::span<const std::string> arguments) {
  const auto ask = [&](const GpgKeys::Request& request) -> Result<GpgKeys::Reply> {
    const base::Descriptor call = connect_to(base::child_of(base::parent_of(program), gpg_socket));
    const std::optional<GpgKeys::Reply> reply =
        base::round_trip(call.get(), base::encode(request), max_signed_bytes)
            .and_then(base::decode<GpgKeys::Reply>);
    if (reply) return *reply;
    return fail(codes::usage, "the call that had the gpg keys has ended, or the text is longer than 16 MiB");
  };
  Strings argv{"gpg"};
  if (base::variable(served_home) == gnupg_home()) {
    if (arguments.size() == 3 && arguments[0] == "--status-fd=2" && arguments[1] == "-bsau") {
      const std::string text = CORDON_TRY(base::read_all(STDIN_FILENO, max_signed_bytes));
      const GpgKeys::Reply reply = CORDON_TRY(ask({true, arguments[2], text}));
      CORDON_TRY(base::write_all(STDERR_FILENO, reply.messages));
      CORDON_TRY(base::write_all(STDOUT_FILENO, reply.output));
      return reply.succeeded ? 0 : 2;
    }
    if (const GpgKeys::Reply reply = CORDON_TRY(ask({})); reply.succeeded)
      base::append(argv,
                   {"--homedir", reply.output, "--lock-never", "--no-auto-check-trustdb", "--no-autostart"});
  }
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  execvp("gpg", base::c_strings(argv).data());
  return base::system_failure("start gpg");
}

}  // namespace cordon::credentials
