#include "frontends/cli/report_file.hpp"

#include "base/text.hpp"
#include "base/windows/file.hpp"

namespace cordon::cli {

Result<ReportFile> ReportFile::open(const std::string& path) {
  if (path.empty()) return fail(codes::usage, "the path given to --report is empty");
  // Shared only for reading, so that no command can change or replace it.
  Result<base::Descriptor> file = win::open_path(
      path,
      {.access = GENERIC_WRITE, .disposition = OPEN_ALWAYS, .sharing = FILE_SHARE_READ, .follow = false});
  if (!file) return fail(codes::usage, "the report: " + file.error().message);
  if (CORDON_TRY(win::examine(*file, path)).kind != base::FileKind::regular)
    return fail(codes::usage, base::concat("the report ", base::quote(path),
                                           " is a link or a directory; name a real file"));
  CORDON_TRY(win::resize(*file, 0, path));
  ReportFile report;
  report.path_ = path;
  report.file_ = *std::move(file);
  return report;
}

Result<> ReportFile::write(std::string_view contents) {
  if (!base::write_all(file_.get(), contents)) return win::failure("write the report", path_);
  return {};
}

}  // namespace cordon::cli
