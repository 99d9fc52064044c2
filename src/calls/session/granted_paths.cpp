#include "calls/session/granted_paths.hpp"

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::session {

Result<std::vector<std::string>> take_redirected_paths(Machine& machine, Widening& widening) {
  std::vector<std::string> paths = widening.write;
  base::append(paths, widening.read);
  base::append(paths, widening.sockets);
  std::erase_if(paths, [](const std::string& path) { return path.starts_with('@'); });
  std::vector<std::string> redirected = CORDON_TRY(machine.redirected_among(paths));
  for (const std::string& path : redirected) {
    for (std::vector<std::string>* list : {&widening.write, &widening.read, &widening.sockets})
      std::erase(*list, path);
  }
  return redirected;
}

Result<std::vector<std::string>> take_unmakeable_paths(Machine& machine, Widening& widening) {
  std::vector<std::string> unmakeable = CORDON_TRY(machine.unmakeable_among(widening.write));
  for (const std::string& path : unmakeable) std::erase(widening.write, path);
  return unmakeable;
}

}  // namespace cordon::session
