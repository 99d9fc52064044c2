#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>

#include "base/path.hpp"
#include "execution/sandbox/programs.hpp"

namespace cordon::sandbox {

std::optional<std::string> own_library() {
  static const char marker = 0;
  Dl_info symbol;
  link_map* module = nullptr;
  if (dladdr1(&marker, &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) return std::nullopt;
  std::string name = module->l_name;
  if (name.empty()) return std::nullopt;
  if (name.starts_with('/')) return name;
  // A relative name started at the directory that was current at load time, which the loader remembers.
  std::array<char, 2 * PATH_MAX> origin{};
  if (dlinfo(module, RTLD_DI_ORIGIN, origin.data()) != 0) return std::nullopt;
  return base::child_of(origin.data(), base::name_of("/" + name));
}

}  // namespace cordon::sandbox
