#include "calls/approval/question_files.hpp"

#include "cordon/approval.hpp"

namespace cordon::approval {
namespace {

std::unexpected<Error> has_no_approve() {
  return fail(codes::approval_unavailable, "'cordon approve' is unavailable on Windows");
}

}  // namespace

Result<PostedFile> PostedFile::post(const std::string& /*state_directory*/, Posting /*kind*/,
                                    std::string_view /*contents*/) {
  return has_no_approve();
}

PostedFile::~PostedFile() = default;

std::optional<std::string> PostedFile::answer() const {
  return std::nullopt;
}

std::vector<PostedEntry> list_posted(const std::string& /*state_directory*/, Posting /*kind*/) {
  return {};
}

Result<> answer_question(const std::string& /*state_directory*/, const std::string& /*id*/,
                         const std::string& /*word*/) {
  return has_no_approve();
}

}  // namespace cordon::approval
