#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "cordon/outcome.hpp"
#include "cordon/sandbox.hpp"

namespace cordon::report {

/// The one JSON type of the project; a second would double the build time.
using Json = nlohmann::ordered_json;

/// How a result starts.
[[nodiscard]] inline Json versioned_object() {
  return {{"schema_version", 1}};
}

/// One line. Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string dump(const Json& value);

/// Null if `object` is no object or lacks the member.
[[nodiscard]] const Json& member(const Json& object, std::string_view name);

/// Sets `key`, and `<key>_base64` too when JSON cannot carry the bytes exactly.
void set_bytes(Json& object, const std::string& key, std::string_view bytes);
void set_bytes(Json& object, const std::string& key, const std::vector<std::string>& list);

/// Writes an object on one line, without holding the text of its long members in memory.
class ObjectWriter {
 public:
  /// Starts with the members of `start`, which must have some.
  ObjectWriter(const Json& start, std::function<void(std::string_view)> write);

  void add(const std::string& key, const Json& value);
  /// As `set_bytes`.
  void add_bytes(const std::string& key, std::string_view bytes);
  void finish();

 private:
  void append(std::string_view text);

  std::function<void(std::string_view)> write_;
  std::string unwritten_;
};

[[nodiscard]] Json to_json(const GuardReport& guards);
/// The exit code, the signal and `timed_out`.
void add_ending(Json& object, const Outcome& outcome);
void add_exceeded_limit(Json& object, const ExceededLimit& exceeded);
[[nodiscard]] Json to_json(const Denial& denial);
[[nodiscard]] Json to_json(const SandboxFacts& facts);
[[nodiscard]] Json to_json(const Changes& changes);
[[nodiscard]] Json to_json(const Step& step);
[[nodiscard]] Json to_json(const std::vector<Step>& history);
[[nodiscard]] Json to_json(const ChosenSteps& chosen);
[[nodiscard]] Json to_json(const UndoResult& result);
[[nodiscard]] Json to_json(const PruneResult& result);
/// Without the output.
[[nodiscard]] Json to_json(const Outcome& outcome);
[[nodiscard]] Json to_json(const Error& error);
[[nodiscard]] Json to_json(const ConfinedArgv& confined, const Policy& policy);

}  // namespace cordon::report
