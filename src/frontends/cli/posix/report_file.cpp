#include "frontends/cli/report_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::cli {

Result<ReportFile> ReportFile::open(const std::string& path) {
  if (path.empty()) return fail(codes::usage, "the path given to --report is empty");
  ReportFile report;
  report.path_ = path;
  // Such as /dev/stderr or /dev/fd/3. Any other link may be one that an earlier command planted.
  const bool is_stream = path.starts_with("/dev/") && !path.starts_with("/dev/shm/");
  if (!is_stream && base::kind_of(path) == base::FileKind::link) {
    return fail(codes::usage,
                base::concat("the report ", base::quote(path), " is a symbolic link; name the real file"));
  }
  const int how = is_stream ? O_APPEND : O_CREAT | O_TRUNC | O_NOFOLLOW;
  report.file_ = base::Descriptor(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY | how, 0666));
  if (!report.file_)
    return fail(codes::usage, base::system_failure("write the report", path).error().message);
  if (!is_stream) {
    const std::string directory = path.contains('/') ? base::parent_of(path) : ".";
    report.directory_ = base::Descriptor(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  }
  return report;
}

Result<> ReportFile::write(std::string_view contents) {
  struct stat opened{};
  struct stat named{};
  const std::string name(base::name_of(path_));
  if (directory_ && fstat(file_.get(), &opened) == 0 && S_ISREG(opened.st_mode)) {
    if (fstatat(directory_.get(), name.c_str(), &named, AT_SYMLINK_NOFOLLOW) != 0 ||
        named.st_ino != opened.st_ino) {
      unlinkat(directory_.get(), name.c_str(), 0);
      file_ = base::Descriptor(
          openat(directory_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    }
    if (!file_ || ftruncate(file_.get(), 0) != 0) return base::system_failure("write the report", path_);
  }
  if (!base::write_all(file_.get(), contents)) return base::system_failure("write the report", path_);
  return {};
}

}  // namespace cordon::cli
