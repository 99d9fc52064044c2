#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "cordon/outcome.hpp"

namespace cordon::tools {

using Fields =
    std::vector<std::pair<std::string, std::variant<std::nullptr_t, bool, std::int64_t, std::string>>>;

/// A result before it is put into words and JSON. Some clients show a model only one of the two, so
/// everything in `body` must be in `fields` too.
struct Reply {
  std::string context;
  std::string body;
  std::optional<Error> error;
  /// cordon's own remarks, one line each, without their brackets.
  std::vector<std::string> notices;

  Fields fields;
  std::optional<std::vector<Fields>> jobs;
  std::optional<SandboxFacts> sandbox;
  std::optional<Changes> changes;
  std::string image;
  std::string image_type;
};

}  // namespace cordon::tools
