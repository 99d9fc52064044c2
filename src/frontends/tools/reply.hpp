#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calls/report/json.hpp"
#include "cordon/outcome.hpp"

namespace cordon::tools {

/// A result before it is put into words and JSON. Some clients show a model only one of the two, so
/// everything in `body` must be in `fields` too.
// NOLINTNEXTLINE(bugprone-exception-escape): as for rpc::Message.
struct Reply {
  std::string context;
  std::string body;
  std::optional<Error> error;
  /// cordon's own remarks, one line each, without their brackets.
  std::vector<std::string> notices;

  report::Json fields = report::Json::object();
  std::optional<SandboxFacts> sandbox;
  std::optional<Changes> changes;
  std::string image;
  std::string image_type;
};

}  // namespace cordon::tools
