#include "execution/sandbox/hidden_suspects.hpp"

#include <set>

#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/sandbox/advice.hpp"
#include "policy/credential_stores.hpp"
#include "policy/credentials.hpp"
#include "policy/git/secrets.hpp"
#include "policy/patterns.hpp"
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
    "publickey|host key|signing|to sign|secret key|registry|resolve|could not transfer|cannot access";
constexpr std::string_view signs_of_missing_variable =
    "environ|env var|dotenv|process.env|not set|unset|unbound|undefined|keyerror|missing|required";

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
    if (found_.empty() && !facts_.denied) add_files_in_workspace();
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
        base::is_within_any(path, found_) || base::kind_of(path) == base::FileKind::absent ||
        !is_worth_suggesting(path, confined_.policy()) || std::ranges::any_of(facts_.denials, is_reported))
      return;
    // No grant reveals it.
    if (policy::holds_named_credential(confined_.policy().guards, path)) return;
    found_.push_back(path);
    // ssh-keygen signs with the private key that lies beside the public one that it is given.
    if (path.ends_with(".pub")) add(path.substr(0, path.size() - 4));
  }

  void add_resolved(const std::string& path) {
    const Result<base::ResolvedPath> resolved =
        base::resolve_path(base::is_absolute(path) ? path : base::child_of(command_.directory, path));
    if (resolved) add(resolved->path);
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
    if (policy::mentions(text, "git")) {
      const policy::git::Keys keys =
          policy::git::keys_in_use(command_.directory, policy::mentions(said_, "-S -s --gpg-sign --sign"));
      if (policy::mentions(text, "commit tag merge rebase cherry-pick revert pull sign"))
        std::ranges::for_each(keys.for_signing, [&](const std::string& path) { add_resolved(path); });
      if (policy::mentions(text, "push pull fetch ls-remote submodule"))
        std::ranges::for_each(keys.for_remotes, [&](const std::string& path) { add_resolved(path); });
    }
    for (const policy::CredentialStore& store : policy::credential_stores()) {
      if (!names_program(text, store.programs)) continue;
      for (const std::string& path : store.paths()) add_resolved(path);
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

void explain_hidden_paths(const ConfinedPolicy& confined, const FailedCommand& command, SandboxFacts& facts) {
  facts.hidden_suspects = SuspectSearch(confined, command, facts).find();
  if (facts.hidden_suspects.empty()) return;
  std::vector<std::string> names;
  std::string flags;
  for (const std::string& path : facts.hidden_suspects) {
    names.push_back(base::quote(path));
    flags += base::concat(" --read ", base::shell_word(path));
  }
  facts.notes.push_back(base::concat("the command may have failed because ", base::join(names, ", "),
                                     names.size() == 1 ? " is" : " are", " hidden; if it needs that, use",
                                     flags, " (`readable_paths` in a tool call)"));
}

}  // namespace cordon::sandbox
