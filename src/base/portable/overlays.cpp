#include "base/overlays.hpp"

namespace cordon::base {

const bool has_overlays = false;

bool can_copy_up(const std::string& /*directory*/) {
  return false;
}

std::optional<std::string> source_in_overlay(const std::string& /*layer*/, const std::string& path) {
  return path;
}

bool is_layer_in_use(const std::string& /*layer*/) {
  return false;
}

bool move_idle_layer(const std::string& /*from*/, const std::string& /*to*/) {
  return false;
}

}  // namespace cordon::base
