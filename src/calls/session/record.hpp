#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "cordon/session.hpp"

// Both stores keep records: one-line JSON objects whose last member is a checksum of the bytes before it.

namespace cordon::session {

inline constexpr int format_version = 1;
/// Of a session that has a target, so that a cordon which knows none does not run its calls on this machine.
inline constexpr int target_format_version = 2;
inline constexpr std::size_t max_record_bytes = std::size_t{32} << 20;

/// An event that has no place in a log yet.
struct Draft {
  std::string_view type;
  /// A JSON object with at least one member.
  std::string fields;
};

/// 64-bit FNV-1a in hexadecimal. It finds accidents, not forgery.
[[nodiscard]] std::string checksum(std::string_view bytes);
/// Adds the checksum to a JSON object.
[[nodiscard]] std::string seal(std::string object);
[[nodiscard]] bool is_intact(std::string_view record);
/// True when `bytes` could be a record whose writer was stopped: nothing follows the end of a checksum.
[[nodiscard]] bool could_be_torn(std::string_view bytes);

[[nodiscard]] std::string event_record(EventNumber number, const Draft& draft);
/// Read from the record's fixed start, without parsing. Absent unless the record is event `number`.
[[nodiscard]] std::optional<std::string_view> event_type(std::string_view record, EventNumber number);

[[nodiscard]] std::string utc_now();

[[nodiscard]] std::unexpected<Error> corrupt(std::string_view id, std::string_view why);
[[nodiscard]] std::unexpected<Error> too_new(std::string_view id, std::string_view why);
[[nodiscard]] std::unexpected<Error> not_found(std::string_view id);

}  // namespace cordon::session
