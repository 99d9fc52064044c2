#include "calls/session/project_trust.hpp"

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/disk.hpp"
#include "calls/session/fields.hpp"
#include "calls/session/record.hpp"

namespace cordon::session {
namespace {

constexpr int trust_format = 1;
constexpr std::size_t max_trust_log_bytes = std::size_t{64} << 20;

}  // namespace

ProjectTrust::ProjectTrust(const std::string& state_directory, const std::string& file,
                           const std::string& target)
    : file_(target.empty() ? file : base::concat(target, ":", file)) {
  if (!state_directory.empty())
    log_ = base::child_of(base::child_of(state_directory, "trust"), base::stable_digest(file_) + ".jsonl");
}

std::vector<ProjectTrust::Acceptance> ProjectTrust::in_force() const {
  std::vector<Acceptance> all;
  const std::string lines = log_.empty() ? "" : base::read_file(log_, max_trust_log_bytes).value_or("");
  for (const std::string_view line : base::split(lines, '\n')) {
    // A line that is damaged, or a later cordon's, may have been a revocation.
    try {
      const Json record = Json::parse(line);
      if (!is_intact(line) || record.at("format") != trust_format || record.at("type") != "trusted") {
        all.clear();
      } else if (read_bytes(record, "file") == file_) {
        all.push_back({read_bytes(record, "text"), record.at("rules").get<std::vector<std::string>>()});
      }
    } catch (const std::exception&) {
      all.clear();
    }
  }
  return all;
}

std::vector<std::string> ProjectTrust::accepted(const std::string& bytes) const {
  std::vector<std::string> rules;
  for (Acceptance& each : in_force()) {
    if (each.bytes == bytes) rules = std::move(each.rules);
  }
  return rules;
}

Result<> ProjectTrust::add(std::string_view type, const Json& fields) const {
  if (log_.empty()) return fail(codes::io_error, "there is no state directory to keep the trust in");
  Json record{{"format", trust_format}, {"type", type}, {"time", utc_now()}};
  report::set_bytes(record, "file", file_);
  record.update(fields);
  CORDON_TRY(base::make_directories(base::parent_of(log_), 0700));
  DiskFile log = CORDON_TRY(DiskFile::open(log_, DiskFile::Access::update_or_create));
  CORDON_TRY(log.lock(std::chrono::seconds(10)));
  const std::uint64_t size = CORDON_TRY(log.status()).size;
  std::string last;
  if (size > 0) CORDON_TRY(log.read_at(size - 1, 1, last));
  const bool is_torn = size > 0 && last != "\n";
  CORDON_TRY(log.write_at(size, base::concat(is_torn ? "\n" : "", seal(report::dump(record)), "\n")));
  return log.sync();
}

Result<> ProjectTrust::accept(const std::string& bytes, const std::vector<std::string>& rules) const {
  Json fields{{"rules", rules}};
  report::set_bytes(fields, "text", bytes);
  return add("trusted", fields);
}

Result<bool> ProjectTrust::revoke() const {
  if (log_.empty() || !base::exists(log_)) return false;
  const bool had_any = !in_force().empty();
  // Also if none seems to be, since the log may have been unreadable just now.
  CORDON_TRY(add("revoked", Json::object()));
  return had_any;
}

}  // namespace cordon::session
