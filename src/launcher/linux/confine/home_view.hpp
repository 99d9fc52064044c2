#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "launcher/linux/kernel.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {

/// A tmpfs at `path` that has only what is put there. `top` is a writable mount of it.
struct Scaffold {
  std::string path;
  Descriptor top;

  [[nodiscard]] bool add_tree(const std::string& place, const Descriptor& tree) const;
  [[nodiscard]] bool add_link(const std::string& place, const std::string& target) const;
  [[nodiscard]] bool add_copy(const std::string& place, std::string_view contents) const;
  [[nodiscard]] std::pair<Descriptor, std::string> make_way(const std::string& place) const;
};

/// Comes last, and takes what stays visible from the finished view, with all the guards in it.
[[nodiscard]] Result<> make_home_private(const protocol::FileRules& files);

}  // namespace cordon::launcher
