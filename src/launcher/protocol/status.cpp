#include "launcher/protocol/status.hpp"

#include <tuple>

#include "base/text.hpp"

namespace cordon::protocol {
namespace {

using std::to_string;

template <class Number = int>
Number number(std::string_view field) {
  return base::parse_number<Number>(field).value_or(0);
}

void apply_started(Status& status, const Record& record) {
  status.features = BackendFeatures{parse_backend(record[1]).value_or(Backend::none), number(record[2]),
                                    record[3].contains('w')};
  status.features->receives_mounts = record[3].contains('m');
  status.assessment = {};
  for (const std::string_view gap : base::split(record[4], ',')) status.assessment.gaps.emplace_back(gap);
  for (std::size_t at = 5; at + 1 < record.size(); at += 2) {
    status.assessment.guards[record[at]] =
        static_cast<GuardStrength>(std::clamp(number(record[at + 1]), 0, 2));
  }
}

/// A refusal is sent when it is first seen, and again at the end with its count.
void apply_refusal(Status& status, Refusal refusal) {
  const auto identity = [](const Refusal& r) { return std::tie(r.operation, r.path, r.program, r.noise); };
  for (Refusal& known : status.refusals) {
    if (identity(known) != identity(refusal)) continue;
    known.count = refusal.count;
    return;
  }
  status.refusals.push_back(std::move(refusal));
}

}  // namespace

// The number of fields and then each field, all ended by NUL.
std::string encode(const Record& record) {
  std::string bytes = to_string(record.size()) + '\0';
  for (const std::string& field : record) bytes.append(field, 0, field.find('\0')) += '\0';
  return bytes;
}

std::optional<Record> take_record(std::string& bytes) {
  std::size_t end = bytes.find('\0');
  if (end == std::string::npos) return std::nullopt;
  const auto count = number<std::size_t>(std::string_view(bytes).substr(0, end));
  Record record;
  while (record.size() < count) {
    const std::size_t start = end + 1;
    end = bytes.find('\0', start);
    if (end == std::string::npos) return std::nullopt;
    record.push_back(bytes.substr(start, end - start));
  }
  bytes.erase(0, end + 1);
  if (record.empty()) record.emplace_back();
  return record;
}

Record started_record(const BackendFeatures& features, const Assessment& assessment) {
  Record record{"started", std::string(protocol::to_string(features.backend)),
                to_string(features.landlock_abi),
                base::concat(features.watch ? "w" : "", features.receives_mounts ? "m" : ""),
                base::join(assessment.gaps, ",")};
  for (const auto& [guard, strength] : assessment.guards) {
    record.insert(record.end(), {guard, to_string(std::to_underlying(strength))});
  }
  return record;
}

Record failed_record(const Error& error) {
  return {"failed", error.code, error.message};
}

Record refusal_record(const Refusal& refusal) {
  return {"refusal",
          refusal.operation,
          refusal.path,
          refusal.program,
          refusal.rule,
          refusal.remedy,
          to_string(std::to_underlying(refusal.noise)),
          to_string(refusal.count)};
}

Record unlisted_record(std::uint64_t omitted, std::uint64_t unreadable) {
  return {"unlisted", to_string(omitted), to_string(unreadable)};
}

Record ended_record(const Ending& ending) {
  return {"ended", to_string(ending.wait_status), to_string(ending.timed_out), to_string(ending.cancelled),
          to_string(ending.leftovers)};
}

void Status::apply(const Record& record) {
  const auto is = [&](std::string_view type, std::size_t fields) {
    return record.size() > fields && record[0] == type;
  };
  if (is("started", 4)) {
    apply_started(*this, record);
  } else if (is("failed", 2)) {
    failure = Error{record[1], record[2]};
  } else if (is("refusal", 7)) {
    apply_refusal(
        *this, {record[1], record[2], record[3], record[4], record[5],
                static_cast<Noise>(std::clamp(number(record[6]), 0, 2)), number<std::uint64_t>(record[7])});
  } else if (is("unlisted", 2)) {
    omitted += number<std::uint64_t>(record[1]);
    unreadable += number<std::uint64_t>(record[2]);
  } else if (is("ended", 4)) {
    ending = Ending{number(record[1]), record[2] == "1", record[3] == "1", number(record[4])};
  }
}

bool Status::is_benign(const Refusal& refusal) const {
  return refusal.noise == Noise::always ||
         (refusal.noise == Noise::if_command_succeeds && (!ending || ending->wait_status == 0));
}

}  // namespace cordon::protocol
