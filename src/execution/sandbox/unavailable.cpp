// Built in place of linux/, for systems that have no watch and no sessions that run on.

#include "execution/sandbox/call_records.hpp"
#include "execution/sandbox/diagnosis.hpp"
#include "execution/sandbox/view_watch.hpp"
#include "execution/sandbox/watch_forecast.hpp"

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

Diagnosis diagnose_host(Provider& /*provider*/) {
  return {};
}

Result<std::string> apparmor_profile(const ProviderSettings& /*settings*/) {
  return fail(codes::usage, "only Linux has AppArmor");
}

std::shared_ptr<ViewWatch> ViewWatch::make(const ConfinedPolicy& /*confined*/, const Policy& /*given*/,
                                           const Command& /*command*/, protocol::Plan& /*plan*/) {
  return nullptr;
}

Result<> ViewWatch::stand_in() {
  return fail(codes::usage, "cordon starts this command itself");
}

bool expects_watch(const protocol::Plan& /*plan*/) {
  return false;
}

}  // namespace cordon::sandbox
