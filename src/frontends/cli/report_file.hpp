#pragma once

#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace cordon::cli {

/// The file behind `--report`. It is opened before the command runs, which may be able to replace it with a
/// link or a forgery meanwhile.
class ReportFile {
 public:
  [[nodiscard]] static Result<ReportFile> open(const std::string& path);
  [[nodiscard]] Result<> write(std::string_view contents);

 private:
  std::string path_;
  base::Descriptor directory_;
  base::Descriptor file_;
};

}  // namespace cordon::cli
