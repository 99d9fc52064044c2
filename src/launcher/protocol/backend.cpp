#include "launcher/protocol/backend.hpp"

#include <array>

#include "base/text.hpp"

namespace cordon::protocol {
namespace {

constexpr std::array<std::string_view, 7> names{"namespace",   "bwrap",  "landlock", "seatbelt",
                                                "windows-acl", "custom", "none"};

}  // namespace

std::string_view to_string(Backend backend) {
  return names.at(std::to_underlying(backend));
}

Result<Backend> parse_backend(std::string_view name) {
  return name == to_string(Backend::none) ? Backend::none : parse_selectable_backend(name);
}

Result<Backend> parse_selectable_backend(std::string_view name) {
  const auto* const selectable_end = names.end() - 1;
  const auto* const found = std::find(names.begin(), selectable_end, name);
  if (found != selectable_end) return static_cast<Backend>(found - names.begin());
  return fail(codes::usage, base::concat("unknown backend ", base::quote(name), "; expected one of: ",
                                         base::join({names.begin(), selectable_end}, ", ")));
}

}  // namespace cordon::protocol
