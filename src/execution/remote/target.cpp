#include "execution/remote/target.hpp"

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::remote {
namespace {

/// No client can take it for a flag, and ssh can put it in a ProxyCommand.
bool is_plain_name(std::string_view name, std::string_view punctuation) {
  constexpr std::size_t max_bytes = 255;
  return base::has_only(name, base::concat("_-.", punctuation)) && name.size() <= max_bytes && name[0] != '-';
}

}  // namespace

Result<std::vector<std::string>> client_argv(const std::string& target) {
  using Words = std::vector<std::string>;
  const std::size_t colon = std::min(target.find(':'), target.size());
  const std::string kind = target.substr(0, colon);
  const std::string name = target.substr(std::min(colon + 1, target.size()));

  if ((kind == "docker" || kind == "podman") && is_plain_name(name, ""))
    return Words{kind, "exec", "--interactive", name, "sh"};
  if (kind == "ssh" && is_plain_name(name, "@:"))
    return Words{"ssh", "-T", "-o", "RemoteCommand=none", "--", name, "sh"};
  if (kind == "kubernetes") {
    const std::size_t slash = name.find('/');
    const std::string pod = name.substr(slash + 1);
    const bool has_namespace = slash != std::string::npos;
    Words words{"kubectl", "exec", "--stdin", pod, "--", "sh"};
    if (has_namespace) words.insert(words.begin() + 2, "--namespace=" + name.substr(0, slash));
    if (is_plain_name(pod, "") && (!has_namespace || is_plain_name(name.substr(0, slash), ""))) return words;
  }
  constexpr std::size_t max_shown_bytes = 300;
  return fail(codes::usage, base::concat(base::quote(target.substr(0, max_shown_bytes)),
                                         " names no target; expected docker:NAME, podman:NAME, "
                                         "kubernetes:[NAMESPACE/]POD or ssh:HOST"));
}

Result<> check_target(const std::string& target) {
  CORDON_TRY(client_argv(target));
  return check_can_connect();
}

std::string advice_for(std::string text, const std::string& target, const std::string& workspace) {
  if (target.empty()) return text;
  for (const std::string_view command :
       {"'cordon undo", "'cordon redo", "'cordon history", "'cordon changes"})
    base::replace_all(text, command,
                      base::concat(command, " --in ", target, " --workspace ", base::shell_word(workspace)));
  return text;
}

}  // namespace cordon::remote
