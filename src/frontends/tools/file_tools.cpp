#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/tools/handlers.hpp"
#include "frontends/tools/wording.hpp"

namespace cordon::tools {
namespace {

using base::concat;
using std::to_string;

constexpr std::size_t max_detail_bytes = 16384;

/// Every line starts with `mark`, so that none can pass for a heading or for a line of another text.
std::string excerpt(std::string_view text, std::string_view mark) {
  std::string shown(mark);
  for (const char c : text.substr(0, max_detail_bytes)) {
    shown += c;
    if (c == '\n') shown += mark;
  }
  if (text.size() <= max_detail_bytes) return shown;
  return concat(shown, "\n(and ", to_string(text.size() - max_detail_bytes),
                " more bytes that are not shown)");
}

/// Takes `operation` through escalation, the log and the fence, on the path that anyone asked was shown.
template <class Value, class Operation>
Result<Value> fenced(Invocation& call, std::string detail, const Operation& operation) {
  const std::string path =
      CORDON_TRY(CORDON_TRY(FileFence::from(call.policy.policy)).locate(call.arguments.text("file_path")));
  const Invocation::Begun begun =
      CORDON_TRY(call.begin({.tool = call.request.name, .path = path, .detail = std::move(detail)}));
  Result<Value> result = [&]() -> Result<Value> {
    FileFence fence = CORDON_TRY(FileFence::from(begun.policy));
    fence.pin(path);
    Result<Value> done = operation(fence, path);
    if (fence.facts().denied) show_sandbox(call, fence.facts(), begun.policy);
    return done;
  }();
  call.end(begun, result ? Result<>() : std::unexpected(result.error()));
  if (result) call.reply.fields.emplace_back("path", path);
  return result;
}

std::string numbered(std::string_view text, std::uint64_t number) {
  std::string lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines += concat(to_string(number++), "\t", line, "\n");
  }
  return lines;
}

void show_page(Reply& reply, const FileText& page, const LineRange& range) {
  reply.body = numbered(page.text, range.first);
  reply.fields.emplace_back("content", reply.body);
  reply.fields.emplace_back("total_lines", static_cast<std::int64_t>(page.total_lines));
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

}  // namespace

Result<> run_read(Invocation& call) {
  LineRange range{.max_bytes = call.bench.shell.settings().output.tail_bytes};
  if (const std::int64_t offset = call.arguments.count("offset"); offset > 0) range.first = offset;
  if (const std::int64_t limit = call.arguments.count("limit"); limit > 0) range.count = limit;
  const auto read = [&](FileFence& fence, const std::string& path) {
    return call.bench.editor.read(fence, path, range);
  };
  show_page(call.reply, CORDON_TRY(fenced<FileText>(call, "", read)), range);
  return {};
}

Result<> run_write(Invocation& call) {
  const std::string content = call.arguments.text("content");
  const auto write = [&](FileFence& fence, const std::string& path) {
    return call.bench.editor.write(fence, path, content);
  };
  const FileChange change =
      CORDON_TRY(fenced<FileChange>(call, "New contents:\n" + excerpt(content, ""), write));
  call.reply.body = concat(change.created ? "Created " : "Replaced ", base::quote(change.path), " (",
                           to_string(change.bytes), " bytes).");
  call.reply.fields.emplace_back("created", change.created);
  call.reply.fields.emplace_back("bytes", static_cast<std::int64_t>(change.bytes));
  return {};
}

Result<> run_edit(Invocation& call) {
  const Replacement replacement{call.arguments.text("old_string"), call.arguments.text("new_string"),
                                call.arguments.flag("replace_all")};
  const auto edit = [&](FileFence& fence, const std::string& path) {
    return call.bench.editor.edit(fence, path, replacement);
  };
  const std::string detail =
      concat(replacement.everywhere ? "Replace every:\n" : "Replace:\n", excerpt(replacement.old_text, "- "),
             "\nWith:\n", excerpt(replacement.new_text, "+ "));
  const FileChange change = CORDON_TRY(fenced<FileChange>(call, detail, edit));
  call.reply.body = concat("Edited ", base::quote(change.path), " in ", to_string(change.replacements),
                           change.replacements == 1 ? " place." : " places.");
  call.reply.fields.emplace_back("replacements", static_cast<std::int64_t>(change.replacements));
  return {};
}

}  // namespace cordon::tools
