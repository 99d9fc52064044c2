#include "frontends/acp/text_files.hpp"

#include <tuple>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/files/text_format.hpp"

namespace cordon::acp {
namespace {

using FileOperation = std::function<Result<>(FileFence&, const std::string& path)>;

/// Takes `operation` through the log and the fence, and once more if the person allows what was refused.
Result<> fenced(Warden& warden, Call call, const Asking& asking, const FileOperation& operation) {
  if (!base::is_absolute(call.path))
    return fail(codes::usage, "the path must be absolute, not " + base::quote(call.path));
  const CallPolicy standing = CORDON_TRY(warden.policy());
  call.path = CORDON_TRY(CORDON_TRY(FileFence::from(standing.policy)).locate(call.path));

  SandboxFacts facts;
  const auto attempt = [&](const CallPolicy& policy) -> Result<> {
    FileFence fence = CORDON_TRY(FileFence::from(policy.policy));
    fence.pin(call.path);
    const EventNumber number = CORDON_TRY(warden.session.begin_call(call, policy));
    Result<> done = operation(fence, call.path);
    std::ignore = warden.session.end_call(number, done);
    facts = fence.facts();
    return done;
  };
  if (Result<> done = attempt(standing); done || !facts.denied) return done;
  const Result<CallPolicy> granted =
      warden.ask_for_retry(call, facts, "the agent's request was refused", asking);
  if (granted) return attempt(*granted);
  return fail(granted.error().code, describe_refusals(facts) + granted.error().message);
}

Result<std::string> in_present_encoding(const std::string& path, const std::string& content) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  constexpr std::string_view replacement_character = "\xEF\xBF\xBD";
  if (base::kind_of(path) != base::FileKind::regular) return content;
  const Result<base::SavedText> present = files::decode(base::read_file(path, max_edit_bytes).value_or(""));
  if (!present) return content;
  if (!base::is_utf8(present->text) && content.contains(replacement_character)) {
    return fail(codes::fs_not_text, base::quote(path) +
                                        " is not UTF-8, and writing U+FFFD back would lose its bytes; "
                                        "change it with a command");
  }
  const bool has_two_marks =
      present->encoding != base::SavedText::Encoding::bytes && content.starts_with(byte_order_mark);
  return base::SavedText{present->encoding, content.substr(has_two_marks ? byte_order_mark.size() : 0)}
      .encode();
}

std::string shown_contents(const std::string& content) {
  constexpr std::size_t max_shown_bytes = 16384;
  std::string detail = "New contents:\n" + content.substr(0, max_shown_bytes);
  if (content.size() > max_shown_bytes)
    detail += base::concat("\n(and ", std::to_string(content.size() - max_shown_bytes), " more bytes)");
  return detail;
}

}  // namespace

Result<std::string> read_text(Warden& warden, const std::string& path, LineRange range,
                              const Asking& asking) {
  range.max_bytes = max_edit_bytes;
  FileText page;
  const auto read = [&](FileFence& fence, const std::string& target) -> Result<> {
    page = CORDON_TRY(FileEditor().read(fence, target, range));
    const bool stops_short =
        page.line_count < range.count && range.first + page.line_count <= page.total_lines;
    if (!page.cut && !stops_short) return {};
    return fail(codes::fs_too_large, base::concat("that is more than ", std::to_string(max_edit_bytes >> 20),
                                                  " MiB of ", base::quote(target), "; ask for fewer lines"));
  };
  CORDON_TRY(fenced(warden, {.tool = "fs/read_text_file", .path = path}, asking, read));
  return std::move(page.text);
}

Result<> write_text(Warden& warden, const std::string& path, const std::string& content,
                    const Asking& asking) {
  const auto write = [&](FileFence& fence, const std::string& target) -> Result<> {
    CORDON_TRY(fence.admit_write(target));
    const std::string bytes = CORDON_TRY(in_present_encoding(target, content));
    CORDON_TRY(FileEditor().write(fence, target, bytes));
    return {};
  };
  return fenced(warden, {.tool = "fs/write_text_file", .path = path, .detail = shown_contents(content)},
                asking, write);
}

}  // namespace cordon::acp
