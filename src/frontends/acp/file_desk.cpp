#include "frontends/acp/file_desk.hpp"

#include "base/result.hpp"
#include "frontends/acp/requests.hpp"
#include "frontends/acp/text_files.hpp"

namespace cordon::acp {

FileDesk::~FileDesk() {
  const std::scoped_lock lock(mutex_);
  for (Open& open : open_) open.stopping.request_stop();
}

bool FileDesk::serve(const rpc::Message& request) {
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

bool FileDesk::cancel(const rpc::Json& id) {
  const std::scoped_lock lock(mutex_);
  for (Open& open : open_) {
    if (open.request.id != id) continue;
    open.stopping.request_stop();
    return true;
  }
  return false;
}

Result<rpc::Json> FileDesk::answer(const Open& open) {
  if (open.stopping.stop_requested()) return fail(request_cancelled, "the request was cancelled");
  const rpc::Json& params = open.request.body;
  const std::string path = CORDON_TRY(text_field(params, "path"));
  Asking asking = editor_.asking_in(CORDON_TRY(text_field(params, "sessionId")));
  asking.stop = open.stopping.get_token();

  rpc::Json result = rpc::Json::object();
  if (open.request.method == "fs/write_text_file") {
    const std::string content = CORDON_TRY(text_field(params, "content"));
    CORDON_TRY(write_text(warden_, path, content, asking));
    return result;
  }
  const LineRange range{.first = std::max<std::uint64_t>(CORDON_TRY(count_field(params, "line", 1)), 1),
                        .count = CORDON_TRY(count_field(params, "limit", max_read_bytes))};
  result["content"] = CORDON_TRY(read_text(warden_, path, range, asking));
  return result;
}

}  // namespace cordon::acp
