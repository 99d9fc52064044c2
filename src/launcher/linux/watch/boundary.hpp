#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {

/// What a call does to the path that it names.
enum class Effect {
  /// Changes the contents or metadata.
  modify,
  /// Makes or removes the name, so its directory has to be writable.
  name,
  /// The same, but it may move or redirect everything below the name.
  subtree,
};

/// The plan's rules for paths, as the kernel will apply them. Looks at text alone.
class Boundary {
 public:
  Boundary(const protocol::Plan& plan, protocol::Backend backend);

  struct Breach {
    std::string_view rule;
    /// For a guard, the guarded path.
    std::string_view guarded;
  };
  /// `path` is absolute and link-free.
  [[nodiscard]] std::optional<Breach> breach(std::string_view path, Effect effect) const;

  [[nodiscard]] bool is_hidden(std::string_view path) const;
  [[nodiscard]] const std::vector<std::string>& roots() const { return roots_; }

 private:
  const protocol::Plan& plan_;
  std::vector<std::string> roots_;
  std::vector<Breach> guards_;
};

}  // namespace cordon::launcher
