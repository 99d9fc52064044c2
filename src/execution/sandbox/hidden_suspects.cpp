#include "execution/sandbox/hidden_suspects.hpp"

#include <set>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/sandbox/advice.hpp"
#include "policy/credential_stores.hpp"
#include "policy/credentials.hpp"
#include "policy/git/secrets.hpp"
#include "policy/patterns.hpp"
#include "policy/private_home.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::sandbox {
namespace {

constexpr std::size_t max_suspects = 5;
/// Each takes a few lookups.
constexpr std::size_t max_resolved_words = 500;

// These are parts of lines, in lower case, between bars.
constexpr std::string_view signs_of_unread_file =
    "denied|eacces|permitted|cannot|can't|could not|couldn't|unable|fail|error|fatal|no such|not found|"
    "not exist|unsupported|unreadable|not a regular";
constexpr std::string_view signs_of_refused_read = "permission denied|eacces|not permitted";
constexpr std::string_view signs_of_missing_login =
    "denied|eacces|permitted|401|403|404|auth|credential|log in|login|logged|password|username|token|"
    "publickey|host key|signing|to sign|secret key|registry|resolve|could not transfer|cannot access|gpg:";
constexpr std::string_view signs_of_missing_variable =
    "environ|env var|dotenv|process.env|not set|unset|unbound|undefined|keyerror|missing|required";

struct PartsOfStore {
  std::string_view directory;
  std::string_view plain;
  std::string_view keys;
};
constexpr PartsOfStore parts_of_stores[] = {
    {".ssh", "config known_hosts", "id_ed25519 id_ecdsa id_rsa"},
    {".gnupg", "gpg.conf pubring.kbx pubring.gpg trustdb.gpg S.gpg-agent", ""}};

/// The part of a note that says what a grant of these would give away.
std::string warning_about(const std::vector<std::string>& paths) {
  const std::vector<std::string> stores = policy::credential_paths({});
  std::vector<std::string> secrets;
  for (const std::string& path : paths) {
    const auto is_plain = [&](const PartsOfStore& parts) {
      return base::name_of(base::parent_of(path)) == parts.directory &&
             (path.ends_with(".pub") || base::contains(base::split(parts.plain, ' '), base::name_of(path)));
    };
    if (base::is_within_any(path, stores) && std::ranges::none_of(parts_of_stores, is_plain))
      secrets.push_back(base::quote(path));
  }
  return secrets.empty() ? "" : base::concat("; that shows it the secrets in ", base::join(secrets, ", "));
}

std::string reading_flags(const std::vector<std::string>& paths) {
  std::string flags;
  for (const std::string& path : paths) flags += base::concat(" --read ", base::shell_word(path));
  return flags;
}

bool shows_any(std::string_view lower_text, std::string_view signs) {
  return std::ranges::any_of(base::split(signs, '|'),
                             [&](std::string_view sign) { return lower_text.contains(sign); });
}

/// What could be a path in a message or in shell code.
std::vector<std::string> words_of(std::string_view text) {
  std::string spaced(text);
  for (const char* mark : {"\u2018", "\u2019"}) base::replace_all(spaced, mark, " ");
  std::ranges::replace_if(
      spaced, [](char letter) { return std::string_view("\t\r\n'\"`:;,=<>|&()").contains(letter); }, ' ');
  std::vector<std::string> words;
  for (std::string_view word : base::split(spaced, ' ')) {
    if (word.size() > 2 && word.ends_with('.')) word.remove_suffix(1);
    words.push_back(word.starts_with("$HOME/") ? base::concat("~", word.substr(5)) : std::string(word));
  }
  return words;
}

class SuspectSearch {
 public:
  SuspectSearch(const ConfinedPolicy& confined, const FailedCommand& command, const SandboxFacts& facts)
      : confined_(confined), command_(command), facts_(facts), said_(base::join(command.argv, " ")) {
    for (const std::string_view line : base::split(command.output.value_or(""), '\n')) {
      if (shows_any(base::ascii_lower(line), signs_of_unread_file)) complaints_ += base::concat(line, "\n");
    }
    output_ = base::ascii_lower(command.output.value_or(""));
    for (const std::string& path : confined.hidden_paths()) {
      if (base::is_within(path, confined.policy().workspace)) in_workspace_.push_back(path);
    }
  }

  /// From the best evidence to the weakest. The first that points anywhere is all that counts.
  std::vector<std::string> find() && {
    add_named_in(complaints_);
    if (found_.empty() && may_show(signs_of_unread_file)) {
      for (const std::string& argument : command_.argv) add_path(argument);
      add_named_in(said_);
    }
    if (found_.empty() && may_show(signs_of_missing_login)) add_stores_of_programs();
    if (found_.empty() && may_show(signs_of_unread_file)) add_settings_of_programs();
    if (found_.empty() && !facts_.denied) add_files_in_workspace();
    return std::move(found_);
  }

  /// An agent's commands fail all day, and their output is not seen, so the weakest guess is left out.
  std::vector<std::string> find_for_agent(bool has_failed) && {
    add_named_in(said_);
    if (found_.empty() && has_failed) add_stores_of_programs();
    if (found_.empty() && has_failed) add_settings_of_programs();
    return std::move(found_);
  }

 private:
  /// Output that cordon has not seen may have said anything.
  [[nodiscard]] bool may_show(std::string_view signs) const {
    return !command_.output || shows_any(output_, signs);
  }

  void add(const std::string& path) {
    // A refused write has its own advice.
    const auto is_reported = [&](const Denial& denial) { return !denial.benign && denial.path == path; };
    if (found_.size() == max_suspects || confined_.may_read(path).allowed ||
        base::is_within_any(path, found_) || !base::exists(path) ||
        !is_worth_suggesting(path, confined_.policy()) || std::ranges::any_of(facts_.denials, is_reported))
      return;
    // The command saw a copy of it, or something on the way to its workspace.
    if (const policy::PrivateHome* home = confined_.private_home();
        home != nullptr &&
        (base::is_within(confined_.policy().workspace, path) ||
         (home->rules.has_copy_of(path) && !(command_.output && may_show(signs_of_missing_login)))))
      return;
    // No grant reveals it.
    if (policy::holds_named_credential(confined_.policy().guards, path)) return;
    // ssh names the file of each key that it tries, although it has the key through the filter.
    if (policy::uses_git_credential(confined_.policy().guards) &&
        base::name_of(base::parent_of(path)) == ".ssh" && confined_.may_read(path + ".pub").allowed)
      return;
    found_.push_back(path);
    // ssh-keygen signs with the private key that lies beside the public one that it is given.
    if (path.ends_with(".pub")) add(path.substr(0, path.size() - 4));
  }

  void add_resolved(const std::string& path) {
    const Result<base::ResolvedPath> resolved =
        base::resolve_path(base::is_absolute(path) ? path : base::child_of(command_.directory, path));
    if (resolved) add(resolved->path);
  }

  /// Of a directory that holds keys, only the files that the program reads unasked.
  void add_store(const std::string& path) {
    const auto* const parts =
        std::ranges::find(parts_of_stores, base::name_of(path), &PartsOfStore::directory);
    if (parts == std::end(parts_of_stores) || !base::is_directory(path)) return add_resolved(path);
    for (const std::string_view name : base::split(parts->plain, ' '))
      add_resolved(base::child_of(path, name));
    // With an agent, ssh needs no key file.
    for (const std::string_view name : base::split(base::variable("SSH_AUTH_SOCK") ? "" : parts->keys, ' '))
      add_resolved(base::child_of(path, name));
  }

  /// Most programs keep their settings under their own name.
  void add_settings_of_programs() {
    if (confined_.private_home() == nullptr) return;
    const std::string& home = confined_.private_home()->rules.path;
    const std::string search_path = base::variable("PATH").value_or("");
    std::set<std::string> names;
    for (const std::string& word : words_of(said_)) {
      if (!base::has_separator(word) && names.size() < max_resolved_words / 10) names.insert(word);
    }
    for (const std::string& name : names) {
      const auto has_program = [&](std::string_view directory) {
        return base::is_executable_file(base::child_of(directory, name));
      };
      for (const std::string& place :
           {".config/" + name, "." + name, base::concat(".", name, "rc"), ".local/share/" + name}) {
        const base::ResolvedPath found =
            base::resolve_path(base::child_of(home, place)).value_or(base::ResolvedPath());
        if (found.kind != base::FileKind::absent &&
            std::ranges::any_of(base::split(search_path, ':'), has_program) &&
            policy::is_plain_part_of_home(confined_, found.path))
          add(found.path);
      }
    }
  }

  void add_path(const std::string& word) {
    if (word.empty() || resolved_.size() == max_resolved_words || !resolved_.insert(word).second) return;
    add_resolved(base::expand_home(word).value_or(word));
  }

  void add_named_in(std::string_view text) {
    const std::vector<std::string> words = words_of(text);
    for (const std::string& word : words) {
      if (base::has_separator(word)) add_path(word);
    }
    for (const std::string& word : words) add_path(word);
    if (!found_.empty()) return;
    // The command may have changed its directory, and a name with a space is no word.
    const std::set<std::string_view> known(words.begin(), words.end());
    for (const std::string& path : in_workspace_) {
      const std::string_view name = base::name_of(path);
      if (known.contains(name) || (name.contains(' ') && text.contains(name))) add(path);
    }
  }

  void add_stores_of_programs() {
    const std::string text = base::concat(said_, "\n", base::ascii_lower(complaints_));
    // Those logins are served, and a refusal there has a note of its own.
    const bool has_keys = policy::uses_git_credential(confined_.policy().guards);
    if (policy::mentions(text, "git") && !has_keys) {
      const policy::git::Keys keys =
          policy::git::keys_in_use(command_.directory, policy::mentions(said_, "-S -s --gpg-sign --sign"));
      if (policy::mentions(text, "commit tag merge rebase cherry-pick revert pull sign"))
        std::ranges::for_each(keys.for_signing, [&](const std::string& path) { add_store(path); });
      if (policy::mentions(text, "push pull fetch ls-remote submodule"))
        std::ranges::for_each(keys.for_remotes, [&](const std::string& path) { add_store(path); });
    }
    for (const policy::CredentialStore& store : policy::credential_stores()) {
      if (!names_program(text, store.programs) ||
          (has_keys && policy::mentions(store.programs, "ssh gh npm")))
        continue;
      for (const std::string& path : store.paths()) add_store(path);
    }
  }

  /// As a word of its own, or the end of a path: `main.go` is no call of go.
  static bool names_program(std::string_view text, std::string_view programs) {
    if (!policy::mentions(text, programs)) return false;
    const std::vector<std::string_view> wanted = base::split(programs, ' ');
    return std::ranges::any_of(
        words_of(text), [&](const std::string& word) { return base::contains(wanted, base::name_of(word)); });
  }

  /// Most programs that cannot read an env file go on without it, and miss a variable later.
  void add_files_in_workspace() {
    const bool was_refused = may_show(signs_of_refused_read);
    const bool misses_variable = may_show(signs_of_missing_variable);
    for (const std::string& path : in_workspace_) {
      if (was_refused || (misses_variable && policy::is_env_file(base::name_of(path)))) add(path);
    }
  }

  const ConfinedPolicy& confined_;
  const FailedCommand& command_;
  const SandboxFacts& facts_;
  std::string said_;
  /// In lower case.
  std::string output_;
  /// The lines of it that sound like a failure, as they are.
  std::string complaints_;
  std::vector<std::string> in_workspace_;
  std::set<std::string> resolved_;
  std::vector<std::string> found_;
};

}  // namespace

bool AgentSuspects::follow(const ConfinedPolicy& confined, const std::string& directory,
                           const protocol::AgentRan& ran, std::string text) {
  constexpr std::size_t max_in_a_run = 100;
  const std::vector<std::string> argv{ran.has_ended ? std::move(running_[ran.number])
                                                    : running_[ran.number] = std::move(text)};
  if (ran.has_ended) running_.erase(ran.number);
  if (ran.has_ended && ran.wait_status <= 0) return false;
  const std::size_t known = paths_.size();
  const SandboxFacts none;
  const FailedCommand command{argv, directory};
  for (std::string& path : SuspectSearch(confined, command, none).find_for_agent(ran.has_ended)) {
    if (paths_.size() < max_in_a_run) base::add_once(paths_, std::move(path));
  }
  return paths_.size() > known;
}

void AgentSuspects::add_to(SandboxFacts& facts) const {
  if (paths_.empty()) return;
  facts.hidden_suspects = paths_;
  const std::vector<std::string> named(paths_.begin(),
                                       paths_.begin() + std::min(paths_.size(), max_suspects));
  const std::size_t more = paths_.size() - named.size();
  facts.notes.push_back(base::concat(
      "its commands may have missed what is hidden; to show it, start with", reading_flags(named),
      more > 0 ? base::concat(" (and ", std::to_string(more), " more)") : "", warning_about(named)));
}

void explain_hidden_paths(const ConfinedPolicy& confined, const FailedCommand& command, SandboxFacts& facts) {
  facts.hidden_suspects = SuspectSearch(confined, command, facts).find();
  if (facts.hidden_suspects.empty()) return;
  std::vector<std::string> names;
  names.reserve(facts.hidden_suspects.size());
  for (const std::string& path : facts.hidden_suspects) names.push_back(base::quote(path));
  facts.notes.push_back(base::concat(
      "the command may have failed because ", base::join(names, ", "), names.size() == 1 ? " is" : " are",
      " hidden; if it needs that, use", reading_flags(facts.hidden_suspects),
      " (`readable_paths` in a tool call)", warning_about(facts.hidden_suspects)));
}

}  // namespace cordon::sandbox
