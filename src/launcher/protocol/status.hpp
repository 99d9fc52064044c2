#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/protocol/assessment.hpp"

namespace cordon::protocol {

/// One message from the launcher: a type, then fields that may hold any byte but NUL.
using Record = std::vector<std::string>;

[[nodiscard]] std::string encode(const Record& record);
/// Removes and returns the first record of `bytes`, once all of it is there.
[[nodiscard]] std::optional<Record> take_record(std::string& bytes);

enum class Noise { no, always, if_command_succeeds };

struct Refusal {
  std::string operation;
  std::string path;
  std::string program;
  std::string rule;
  /// The narrowest thing to allow for this call to pass. Empty when no grant would help.
  std::string remedy;
  Noise noise = Noise::no;
  std::uint64_t count = 1;
};

struct Ending {
  int wait_status = 0;
  bool timed_out = false;
  bool cancelled = false;
  int leftovers = 0;
};

[[nodiscard]] Record started_record(const BackendFeatures& features, const Assessment& assessment);
[[nodiscard]] Record failed_record(const Error& error);
[[nodiscard]] Record refusal_record(const Refusal& refusal);
[[nodiscard]] Record unlisted_record(std::uint64_t omitted, std::uint64_t unreadable);
[[nodiscard]] Record ended_record(const Ending& ending);

/// The fold of a launcher's records.
struct Status {
  /// Ignores records that it does not know.
  void apply(const Record& record);
  [[nodiscard]] bool is_benign(const Refusal& refusal) const;

  /// Set just before the command starts.
  std::optional<BackendFeatures> features;
  Assessment assessment;
  std::optional<Error> failure;
  std::vector<Refusal> refusals;
  /// Refused calls that did not fit the list.
  std::uint64_t omitted = 0;
  /// Calls whose arguments the watch was not allowed to read.
  std::uint64_t unreadable = 0;
  std::optional<Ending> ending;
};

}  // namespace cordon::protocol
