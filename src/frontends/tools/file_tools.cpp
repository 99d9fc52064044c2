#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/tools/handlers.hpp"
#include "frontends/tools/wording.hpp"

namespace cordon::tools {
namespace {

using base::concat;
using std::to_string;

/// A refusal, like any other failure, becomes the tool's error.
Result<FileResult> shown_outcome(Invocation& call, Result<FileResult> result) {
  if (result && result->sandbox.denied) show_sandbox(call, result->sandbox, result->policy);
  if (result && result->error) return std::unexpected(*result->error);
  if (result) show_changes(call, result->changes);
  if (result) call.reply.fields["path"] = result->path;
  return result;
}

std::string numbered(std::string_view text, std::uint64_t number) {
  std::string lines;
  for (std::string_view line : base::lines_of(text)) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines += concat(to_string(number++), "\t", line, "\n");
  }
  return lines;
}

void show_page(Reply& reply, const FileText& page, const LineRange& range) {
  reply.body = numbered(page.text, range.first);
  reply.fields["content"] = reply.body;
  reply.fields["total_lines"] = page.total_lines;
  const std::uint64_t next = range.first + page.line_count;
  const std::string total = to_string(page.total_lines);
  if (page.line_count == 0)
    reply.notices.push_back(page.total_lines == 0 ? "the file is empty" : "the file ends at line " + total);
  if (page.cut) {
    reply.notices.push_back(concat("line ", to_string(range.first), " is cut at ", to_string(range.max_bytes),
                                   " bytes; use a command for the rest of it"));
  }
  if (next <= page.total_lines)
    reply.notices.push_back(concat("the file has ", total, " lines; continue with offset=", to_string(next)));
  if (!page.cut && !base::is_utf8(page.text))
    reply.notices.emplace_back("bytes that are not UTF-8 show as U+FFFD; edit keeps them, write does not");
}

void show_image(Reply& reply, FileText file) {
  reply.body = concat("An image (", file.image_type, ", ", to_string(file.text.size()), " bytes).");
  reply.fields["image_type"] = file.image_type;
  reply.fields["bytes"] = file.text.size();
  reply.image = std::move(file.text);
  reply.image_type = std::move(file.image_type);
}

}  // namespace

Result<> run_read(Invocation& call) {
  LineRange range{.max_bytes = call.runner().shell_settings().output.tail_bytes, .takes_images = true};
  if (const std::int64_t offset = call.arguments.count("offset"); offset > 0) range.first = offset;
  if (const std::int64_t limit = call.arguments.count("limit"); limit > 0) range.count = limit;
  const Result<FileResult> read = call.runner().read(call.arguments.text("file_path"), range, call.options());
  FileText file = CORDON_TRY(shown_outcome(call, read)).read;
  file.image_type.empty() ? show_page(call.reply, file, range) : show_image(call.reply, std::move(file));
  return {};
}

Result<> run_write(Invocation& call) {
  const Result<FileResult> written =
      call.runner().write(call.arguments.text("file_path"), {call.arguments.text("content")}, call.options());
  const FileChange change = CORDON_TRY(shown_outcome(call, written)).change;
  call.reply.body = concat(change.created ? "Created " : "Replaced ", base::quote(change.path), " (",
                           to_string(change.bytes), " bytes).");
  call.reply.fields["created"] = change.created;
  call.reply.fields["bytes"] = change.bytes;
  return {};
}

Result<> run_edit(Invocation& call) {
  const Replacement replacement{call.arguments.text("old_string"), call.arguments.text("new_string"),
                                call.arguments.flag("replace_all")};
  const Result<FileResult> edited =
      call.runner().edit(call.arguments.text("file_path"), replacement, call.options());
  const FileChange change = CORDON_TRY(shown_outcome(call, edited)).change;
  call.reply.body =
      concat("Edited ", base::quote(change.path), " in ", base::counted(change.replacements, "place"), ".");
  call.reply.fields["replacements"] = change.replacements;
  return {};
}

}  // namespace cordon::tools
