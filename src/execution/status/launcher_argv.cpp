#include "execution/status/launcher_argv.hpp"

#include <utility>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace cordon::protocol {

Strings launcher_argv(Plan plan) {
  // Linux takes no argument of more than 128 KiB.
  constexpr std::size_t max_piece_bytes = 100'000;
  Strings words{plan.host.launcher};
  for (const Backend backend : std::exchange(plan.backends, {}))
    words.insert(words.end(), {"--backend", std::string(to_string(backend))});
  const Strings argv = std::exchange(plan.argv, {});
  const std::string text = base::base64(seal(plan));
  for (std::size_t at = 0; at < text.size(); at += max_piece_bytes)
    words.insert(words.end(), {"--plan", text.substr(at, max_piece_bytes)});
  words.emplace_back(argv.empty() ? "--probe" : "--");
  base::append(words, argv);
  return words;
}

}  // namespace cordon::protocol
