#include "frontends/sdk/exchange.hpp"

#include <algorithm>
#include <utility>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "calls/approval/choices.hpp"
#include "execution/shell/native_shell.hpp"

namespace cordon::sdk {
namespace {

constexpr std::size_t max_untaken_bytes = std::size_t{1} << 20;

Json question_about(const Escalation& asked, const std::optional<Session>& session) {
  Json question = Json::parse(approval::request_json(asked, session));
  question["prompt"] = render_prompt(asked, Display::wraps);
  question["answers"] = approval::Choices::for_request(asked, session.has_value()).words();
  return question;
}

}  // namespace

std::string error_reply(const Json& id, const Error& error) {
  return rpc::error_line({error.code == codes::usage ? rpc::invalid_params : rpc::internal_error,
                          error.message, id, error.code});
}

void Exchange::notify(std::string_view method, Json params) {
  params["call"] = id_;
  outbox_.send(rpc::notification_line(method, std::move(params)));
}

void Exchange::tell_started() {
  if (const std::scoped_lock lock(mutex_); std::exchange(has_started_, true)) return;
  notify("started", Json::object());
}

void Exchange::send_output(Stream stream, std::string_view bytes) {
  {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop(), [this] { return untaken_bytes_ < max_untaken_bytes; })) return;
    untaken_bytes_ += bytes.size();
  }
  notify("output",
         {{"stream", stream == Stream::output ? "stdout" : "stderr"}, {"bytes", base::base64(bytes)}});
}

void Exchange::take_receipt(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  untaken_bytes_ -= std::min(bytes, untaken_bytes_);
  changed_.notify_all();
}

void Exchange::take_input(std::uint64_t request, std::string bytes) {
  const std::scoped_lock lock(mutex_);
  input_.push_back({request, std::move(bytes)});
  changed_.notify_all();
}

void Exchange::feed(int descriptor, const std::stop_token& stop) {
  for (bool goes_on = true; goes_on;) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [this] { return !input_.empty(); })) return;
    const Input input = std::move(input_.front());
    input_.pop_front();
    lock.unlock();
    const bool is_written =
        shell::feed(descriptor, input.bytes, stop, /*patient=*/true) == input.bytes.size();
    outbox_.send(rpc::result_line(input.request, {{"written", is_written}}));
    goes_on = is_written && !input.bytes.empty();
  }
}

void Exchange::finish() {
  std::unique_lock lock(mutex_);
  const std::deque<Input> unwritten = std::exchange(input_, {});
  lock.unlock();
  for (const Input& input : unwritten) outbox_.send(rpc::result_line(input.request, {{"written", false}}));
}

Asking Exchange::asking(const std::optional<Session>& session) {
  return {.answerer = [this, session](const Escalation& escalation,
                                      const std::stop_token& stop) { return ask(escalation, session, stop); },
          .stop = stop(),
          .answers_waiting_calls = true};
}

Answer Exchange::ask(const Escalation& escalation, const std::optional<Session>& session,
                     const std::stop_token& stop) {
  const std::string id = base::random_name();
  std::unique_lock lock(mutex_);
  question_ = id;
  answer_.reset();
  lock.unlock();
  Json question = question_about(escalation, session);
  question["id"] = id;
  notify("question", {{"question", std::move(question)}});

  lock.lock();
  const bool is_answered = changed_.wait(lock, stop, [this] { return answer_.has_value(); });
  question_.clear();
  if (answer_ == Answer::pass && escalation.is_start() &&
      !base::contains(unanswered_starts_, escalation.call().command))
    unanswered_starts_.push_back(escalation.call().command);
  if (is_answered) return *answer_;
  lock.unlock();
  notify("withdrawn", Json::object());
  return Answer::unavailable;
}

void Exchange::take_answer(std::string_view question, std::string_view word) {
  const std::scoped_lock lock(mutex_);
  if (question_.empty() || question != question_ || answer_) return;
  answer_ = word == "pass" ? Answer::pass : approval::answer_named(word);
  changed_.notify_all();
}

std::vector<std::string> Exchange::unanswered_starts() {
  const std::scoped_lock lock(mutex_);
  return unanswered_starts_;
}

}  // namespace cordon::sdk
