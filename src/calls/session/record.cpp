#include "calls/session/record.hpp"

#include <array>
#include <chrono>
#include <cstdio>

#include "base/text.hpp"

namespace cordon::session {
namespace {

using base::concat;

constexpr std::string_view seal_start = R"(,"sum":")";
constexpr std::string_view seal_end = "\"}";
constexpr std::size_t checksum_digits = 16;
constexpr std::size_t seal_size = seal_start.size() + checksum_digits + seal_end.size();

std::string seal_for(std::string_view body) {
  return concat(seal_start, checksum(body), seal_end);
}

std::string event_start(EventNumber number) {
  return concat(R"({"seq":)", std::to_string(number), R"(,"type":")");
}

}  // namespace

std::string checksum(std::string_view bytes) {
  std::string digits = base::stable_digest(bytes);
  return digits.insert(0, checksum_digits - digits.size(), '0');
}

std::string seal(std::string object) {
  object.pop_back();
  object += seal_for(object);
  return object;
}

bool is_intact(std::string_view record) {
  return record.size() > seal_size && record.ends_with(seal_for(record.substr(0, record.size() - seal_size)));
}

bool could_be_torn(std::string_view bytes) {
  const std::size_t at = bytes.find(seal_start);
  return at == std::string_view::npos || bytes.size() < at + seal_size;
}

std::string event_record(EventNumber number, const Draft& draft) {
  return seal(concat(event_start(number), draft.type, R"(","time":")", utc_now(), "\",",
                     std::string_view(draft.fields).substr(1)));
}

std::optional<std::string_view> event_type(std::string_view record, EventNumber number) {
  const std::string start = event_start(number);
  if (!record.starts_with(start)) return std::nullopt;
  record.remove_prefix(start.size());
  return record.substr(0, record.find('"'));
}

std::string utc_now() {
  namespace chrono = std::chrono;
  const auto now = chrono::floor<chrono::milliseconds>(chrono::system_clock::now());
  const auto midnight = chrono::floor<chrono::days>(now);
  const chrono::year_month_day date(midnight);
  const int ms = static_cast<int>((now - midnight).count());
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%04d-%02u-%02uT%02d:%02d:%02d.%03dZ",
                static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                static_cast<unsigned>(date.day()), ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60,
                ms % 1000);
  return text.data();
}

std::unexpected<Error> corrupt(std::string_view id, std::string_view why) {
  return fail(codes::session_corrupt, concat("session ", id, " is damaged: ", why,
                                             "; its policy is unknown, so start a new session"));
}

std::unexpected<Error> too_new(std::string_view id, std::string_view why) {
  return fail(codes::session_too_new, concat("session ", id, " needs a newer cordon: ", why));
}

std::unexpected<Error> not_found(std::string_view id) {
  return fail(codes::session_not_found, concat("there is no session ", id, "; see 'cordon session list'"));
}

}  // namespace cordon::session
