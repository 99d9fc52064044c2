#include "execution/sandbox/call_records.hpp"

namespace cordon::sandbox {

const bool can_keep_running = false;

std::vector<CallRecord> live_records(const std::string& /*directory*/) {
  return {};
}

std::vector<RecordedProcess> processes_of(const CallRecord& /*record*/) {
  return {};
}

Result<> end_calls(const std::vector<CallRecord>& /*records*/) {
  return {};
}

base::Descriptor make_nameless_space() {
  return {};
}

bool claim_directory(const std::string& /*path*/) {
  return false;
}

bool is_space_in_use(const std::string& /*directory*/, const std::string& /*space*/) {
  return false;
}

}  // namespace cordon::sandbox
