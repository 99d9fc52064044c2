#include "execution/shell/output_buffer.hpp"

#include "base/text.hpp"

namespace cordon::shell {
namespace {

bool is_continuation(char byte) {
  return (byte & 0xc0) == 0x80;
}

std::size_t unfinished_sequence_length(std::string_view text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(text.size(), 3); ++back) {
    const auto lead = static_cast<unsigned char>(text[text.size() - back]);
    if (is_continuation(static_cast<char>(lead))) continue;
    const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 1;
    return length > back ? back : 0;
  }
  return 0;
}

}  // namespace

void OutputBuffer::append(std::string_view bytes) {
  const bool fitted = total_ <= limits_.tail_bytes;
  total_ += bytes.size();
  if (fitted && total_ > limits_.tail_bytes) {
    if (limits_.spill_bytes == 0) {
      spill_problem_ = "saving is turned off";
    } else if (Result<SpillFile> file = spills_->create()) {
      file_ = *std::move(file);
      spill(tail_);
    } else {
      spill_problem_ = file.error().message;
    }
  }
  spill(bytes);
  if (bytes.size() >= limits_.tail_bytes) {
    tail_ = bytes.substr(bytes.size() - limits_.tail_bytes);
    return;
  }
  // Trimming only at twice the limit keeps the copying linear.
  if (tail_.size() + bytes.size() > 2 * limits_.tail_bytes) tail_.erase(0, tail_.size() - limits_.tail_bytes);
  tail_ += bytes;
}

void OutputBuffer::spill(std::string_view bytes) {
  if (file_.path.empty() || !spill_problem_.empty() || closed_) return;
  const std::string_view part = bytes.substr(0, limits_.spill_bytes - spilled_);
  spilled_ += part.size();
  if (const Result<> written = file_.append(part); !written) {
    spill_problem_ = written.error().message;
  } else if (part.size() < bytes.size()) {
    spill_problem_ = base::concat("only the first ", std::to_string(limits_.spill_bytes), " bytes are saved");
  }
  if (!spill_problem_.empty()) file_.descriptor.reset();
}

void OutputBuffer::close() {
  closed_ = true;
  file_.descriptor.reset();
}

std::string_view OutputBuffer::untaken() const {
  const std::size_t length = std::min<std::uint64_t>(total_ - taken_, limits_.tail_bytes);
  return std::string_view(tail_).substr(tail_.size() - length);
}

CapturedOutput OutputBuffer::take() {
  std::string_view text = untaken();
  std::uint64_t omitted = total_ - taken_ - text.size();
  for (int skipped = 0; omitted > 0 && skipped < 3 && !text.empty() && is_continuation(text[0]); ++skipped) {
    text.remove_prefix(1);
    ++omitted;
  }
  if (!closed_) text.remove_suffix(unfinished_sequence_length(text));
  taken_ += omitted + text.size();
  if (const Result<> saved = file_.path.empty() ? Result<>() : file_.flush(); !saved) {
    file_ = {};
    spill_problem_ = saved.error().message;
  }
  return {std::string(text), omitted, file_.path, spill_problem_};
}

}  // namespace cordon::shell
