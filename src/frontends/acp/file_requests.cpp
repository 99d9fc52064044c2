#include "frontends/acp/file_requests.hpp"

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/acp/params.hpp"

namespace cordon::acp {
namespace {

/// A refusal that the person did not overrule comes with the reason for that.
Result<FileResult> without_error(Result<FileResult> result) {
  if (!result || !result->error) return result;
  if (!result->no_retry) return std::unexpected(*result->error);
  return fail(result->no_retry->code, describe_refusals(result->sandbox) + result->no_retry->message);
}

/// All of the lines asked for, or none.
Result<std::string> whole_range(FileText page, const LineRange& range) {
  const bool stops_short = page.line_count < range.count && range.first + page.line_count <= page.total_lines;
  if (!page.cut && !stops_short) return std::move(page.text);
  return fail(codes::fs_too_large, base::concat("that is more than ", std::to_string(range.max_bytes >> 20),
                                                " MiB of ", base::quote(page.path), "; ask for fewer lines"));
}

}  // namespace

FileRequests::~FileRequests() {
  const std::scoped_lock lock(mutex_);
  for (Open& open : open_) open.stopping.request_stop();
}

bool FileRequests::serve(const rpc::Message& request) {
  if (request.method != "fs/read_text_file" && request.method != "fs/write_text_file") return false;
  const std::scoped_lock lock(mutex_);
  if (open_.size() == max_open) {
    agent_.send(response_line(request.id, fail(codes::job_limit, "too many file requests are open")));
    return true;
  }
  workers_.submit([this, open = open_.insert(open_.end(), {request})] {
    agent_.send(response_line(open->request.id, answer(*open)));
    const std::scoped_lock done(mutex_);
    open_.erase(open);
  });
  return true;
}

bool FileRequests::cancel(const rpc::Json& id) {
  const std::scoped_lock lock(mutex_);
  for (Open& open : open_) {
    if (open.request.id != id) continue;
    open.stopping.request_stop();
    return true;
  }
  return false;
}

Result<rpc::Json> FileRequests::answer(const Open& open) {
  if (open.stopping.stop_requested()) return fail(request_cancelled, "the request was cancelled");
  const rpc::Json& params = open.request.body;
  const std::string path = CORDON_TRY(text_field(params, "path"));
  if (!base::is_absolute(path))
    return fail(codes::usage, "the path must be absolute, not " + base::quote(path));
  CallOptions options{.shown = {.tool = open.request.method},
                      .asking = editor_.asking_in(CORDON_TRY(text_field(params, "sessionId"))),
                      .offer_retry = [](const SandboxFacts& /*refused*/) { return true; },
                      .on_note = tell_};
  options.asking.stop = open.stopping.get_token();
  rpc::Json result = rpc::Json::object();
  if (open.request.method == "fs/write_text_file") {
    FileContents contents{.bytes = CORDON_TRY(text_field(params, "content")), .like_an_editor = true};
    const FileResult written = CORDON_TRY(without_error(runner_.write(path, std::move(contents), options)));
    if (written.changes) std::ranges::for_each(written.changes->notes, tell_);
    return result;
  }
  const LineRange range{.first = std::max<std::uint64_t>(CORDON_TRY(count_field(params, "line", 1)), 1),
                        .count = CORDON_TRY(count_field(params, "limit", max_read_bytes)),
                        .max_bytes = max_edit_bytes};
  FileResult read = CORDON_TRY(without_error(runner_.read(path, range, options)));
  result["content"] = CORDON_TRY(whole_range(std::move(read.read), range));
  return result;
}

}  // namespace cordon::acp
