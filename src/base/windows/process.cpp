#include "base/process.hpp"

#include "base/windows/child.hpp"

namespace cordon::base {
namespace {

int errno_for(DWORD error) {
  if (win::means_absent(error)) return ENOENT;
  if (error == ERROR_ACCESS_DENIED) return EACCES;
  if (error == ERROR_FILENAME_EXCED_RANGE) return E2BIG;
  return error == ERROR_BAD_EXE_FORMAT || error == ERROR_EXE_MACHINE_TYPE_MISMATCH ? ENOEXEC : EIO;
}

}  // namespace

void keep_exit_statuses() {}

ExitStatus decode_wait_status(int status) {
  return {.code = status};
}

int encode_wait_status(const ExitStatus& status) {
  return status.code.value_or(1);
}

std::string signal_name(int number) {
  return "SIG" + std::to_string(number);
}

std::expected<Process, int> Process::spawn(const SpawnRequest& request) {
  if (request.argv.empty()) return std::unexpected(EINVAL);
  if (!request.terminal.empty()) return std::unexpected(ENOTSUP);
  // A console of its own, with no window, is the nearest thing to a session.
  Result<win::Child> child = win::start_child(request, nullptr, CREATE_NO_WINDOW);
  if (!child) return std::unexpected(child.error().code == codes::usage ? EINVAL : errno_for(GetLastError()));
  Process process(child->process.release());
  process.job_ = std::move(child->job);
  return process;
}

Process::~Process() {
  job_.reset();
  wait();
}

bool Process::has_ended() const {
  return WaitForSingleObject(win::handle_of(id_), 0) != WAIT_TIMEOUT;
}

ExitStatus Process::wait() {
  const Descriptor process(std::exchange(id_, -1));
  DWORD code = 0;
  if (!process || WaitForSingleObject(win::handle_of(process), INFINITE) != WAIT_OBJECT_0 ||
      GetExitCodeProcess(win::handle_of(process), &code) == FALSE) {
    return {};
  }
  return {.code = static_cast<int>(code)};
}

}  // namespace cordon::base
