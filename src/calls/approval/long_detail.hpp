#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "cordon/approval.hpp"

namespace cordon::approval {

/// A yes covers all of a change, so a person must be able to read all of it. Where that is too long for a
/// question, this keeps it in a file that no command can write, for as long as the question is open.
class LongDetail {
 public:
  /// Leaves in `escalation` the file's name and the start of the detail, or else all of the detail.
  LongDetail(const std::string& state_directory, Escalation& escalation);
  LongDetail(const LongDetail&) = delete;
  LongDetail& operator=(const LongDetail&) = delete;
  ~LongDetail();

 private:
  std::string directory_;
  base::Descriptor lock_;
};

}  // namespace cordon::approval
