#include "base/windows/child.hpp"

#include <map>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/windows/file.hpp"
#include "base/windows/pure/command_line.hpp"

namespace cordon::win {
namespace {

/// PROC_THREAD_ATTRIBUTE_JOB_LIST: the process is born in the job, so no crash of ours can leave it outside.
constexpr DWORD_PTR job_list_attribute = 0x2000d;

/// Sorted, as Windows requires.
std::wstring environment_block(const std::vector<std::string>& entries) {
  std::map<std::string, std::string> by_name;
  for (const std::string& entry : entries) by_name[fold_case(entry.substr(0, entry.find('=', 1)))] = entry;
  std::wstring block;
  for (const auto& [name, entry] : by_name) {
    if (entry.contains('=')) block += widen(entry) + L'\0';
  }
  return block + L'\0';
}

Result<base::Descriptor> make_job() {
  base::Descriptor job = adopt(CreateJobObjectW(nullptr, nullptr));
  if (!job) return failure("make a job");
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  // A crash must end the process, not wait for someone to close a dialog.
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  CORDON_TRY(check(
      SetInformationJobObject(handle_of(job), JobObjectExtendedLimitInformation, &limits, sizeof limits),
      "set up a job"));
  return job;
}

/// A stream that is negative, or that this process lacks, is the null device.
Result<base::Descriptor> inheritable_stream(int descriptor) {
  HANDLE given = handle_of(descriptor);
  if (given != nullptr && given != INVALID_HANDLE_VALUE) return duplicate(descriptor, true);
  SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
  base::Descriptor null = adopt(
      CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, share_all, &inherited, OPEN_EXISTING, 0, nullptr));
  if (!null) return failure("open the null device");
  return null;
}

/// The only handles that a child inherits, and its job.
class Startup {
 public:
  Startup() = default;
  Startup(const Startup&) = delete;
  Startup& operator=(const Startup&) = delete;
  ~Startup() {
    if (info_.lpAttributeList != nullptr) DeleteProcThreadAttributeList(info_.lpAttributeList);
  }

  Result<STARTUPINFOW*> build(std::vector<int> descriptors, HANDLE job) {
    if (descriptors.size() < 3) descriptors.resize(3, -1);
    for (const int descriptor : descriptors) {
      if (streams_.size() < 3) {
        streams_.push_back(CORDON_TRY(inheritable_stream(descriptor)));
        handles_.push_back(handle_of(streams_.back()));
        continue;
      }
      handles_.push_back(handle_of(descriptor));
      CORDON_TRY(check(SetHandleInformation(handles_.back(), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT),
                       "pass on a handle"));
    }
    info_.StartupInfo = {.cb = sizeof info_,
                         .dwFlags = STARTF_USESTDHANDLES,
                         .hStdInput = handles_[0],
                         .hStdOutput = handles_[1],
                         .hStdError = handles_[2]};

    SIZE_T size = 0;
    // This call only measures, and always fails.
    InitializeProcThreadAttributeList(nullptr, 2, 0, &size);
    storage_.resize(size);
    auto* const list = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(storage_.data());
    CORDON_TRY(check(InitializeProcThreadAttributeList(list, 2, 0, &size), "describe a process"));
    info_.lpAttributeList = list;
    jobs_ = {job};
    CORDON_TRY(set(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, handles_));
    CORDON_TRY(set(job_list_attribute, jobs_));
    return &info_.StartupInfo;
  }

 private:
  Result<> set(DWORD_PTR attribute, std::vector<HANDLE>& handles) const {
    return check(
        UpdateProcThreadAttribute(info_.lpAttributeList, 0, attribute, static_cast<void*>(handles.data()),
                                  handles.size() * sizeof(HANDLE), nullptr, nullptr),
        "describe a process");
  }

  STARTUPINFOEXW info_{};
  std::vector<char> storage_;
  std::vector<base::Descriptor> streams_;
  std::vector<HANDLE> handles_;
  std::vector<HANDLE> jobs_;
};

}  // namespace

Result<Child> start_child(const base::SpawnRequest& request, HANDLE token, DWORD flags) {
  std::vector<std::string> argv = request.argv;
  // Tidied first: Windows would take `x.bat.` for a batch file too.
  std::string program = argv[0] = CORDON_TRY(full_path(argv[0]));
  if (!base::is_executable_file(program)) {
    const bool exists = base::kind_of(program) != base::FileKind::absent;
    return failure("start", program, exists ? ERROR_BAD_EXE_FORMAT : ERROR_FILE_NOT_FOUND);
  }
  std::wstring line = widen(join_command_line(argv));
  if (is_batch_file(program)) {
    program = child_of(system_directory(), "cmd.exe");
    line = widen(CORDON_TRY(batch_command_line(program, argv)));
  }
  if (line.size() >= UNICODE_STRING_MAX_CHARS) return failure("start", argv[0], ERROR_FILENAME_EXCED_RANGE);

  Child child{.job = CORDON_TRY(make_job())};
  Startup startup;
  STARTUPINFOW* const info = CORDON_TRY(startup.build(request.descriptors, handle_of(child.job)));
  std::wstring variables =
      environment_block(request.environment ? *request.environment : base::environment());
  const std::wstring application = widen(program);
  const std::wstring directory = widen(request.directory);
  const wchar_t* const start = directory.empty() ? nullptr : directory.c_str();
  flags |= CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
  PROCESS_INFORMATION made{};
  const BOOL started = token == nullptr
                           ? CreateProcessW(application.c_str(), line.data(), nullptr, nullptr, TRUE, flags,
                                            variables.data(), start, info, &made)
                           : CreateProcessAsUserW(token, application.c_str(), line.data(), nullptr, nullptr,
                                                  TRUE, flags, variables.data(), start, info, &made);
  CORDON_TRY(check(started, "start", argv[0]));
  adopt(made.hThread).reset();
  child.process = adopt(made.hProcess);
  return child;
}

}  // namespace cordon::win
