#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "calls/report/json.hpp"
#include "cordon/error.hpp"
#include "cordon/tool_settings.hpp"

namespace cordon::tools {

struct Invocation;

struct Parameter {
  /// A `count` is an integer from 0 up; `mode` is text from the escalation vocabulary.
  enum class Type { text, count, flag, texts, mode };

  std::string_view name;
  Type type = Type::text;
  std::string description;
  bool required = false;
};

/// What a tool does to the world, for clients' annotations.
enum class Effect { looks, changes_files, ends_work, anything };

struct Tool {
  std::string_view name;
  std::string description;
  Effect effect = Effect::anything;
  Result<> (*run)(Invocation&) = nullptr;
  std::vector<Parameter> parameters;
};

/// The escalation fields are there exactly when the executor confines.
[[nodiscard]] std::vector<Tool> catalog(const ShellSettings& shell, bool has_undo);

/// Arguments that have passed their tool's schema.
// NOLINTNEXTLINE(bugprone-exception-escape): as for rpc::Message.
struct Arguments {
  using Texts = std::vector<std::string>;

  [[nodiscard]] std::string text(std::string_view name) const { return values.value(name, ""); }
  [[nodiscard]] Texts texts(std::string_view name) const { return values.value(name, Texts()); }
  [[nodiscard]] bool flag(std::string_view name, bool absent = false) const {
    return values.value(name, absent);
  }
  [[nodiscard]] std::int64_t count(std::string_view name, std::int64_t absent = 0) const {
    return values.value(name, absent);
  }

  report::Json values = report::Json::object();
};

}  // namespace cordon::tools
