#include "frontends/mcp/server.hpp"

#include <map>

#include "base/files.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/mcp/protocol.hpp"
#include "frontends/rpc/batch.hpp"
#include "frontends/rpc/outbox.hpp"
#include "frontends/rpc/workers.hpp"

namespace cordon::mcp {
namespace {

using rpc::Message;
using Messages = std::vector<std::expected<Message, rpc::Fault>>;

constexpr std::size_t max_unfinished_calls = 4096;
constexpr std::size_t max_unfinished_bytes = std::size_t{64} << 20;
constexpr std::size_t max_progress_bytes = 200;
constexpr std::chrono::seconds progress_interval{1};

/// One call, from its request to its result. In the stateless generation a question ends the request but not
/// the call, which stays blocked until a second request brings the answer and takes the first one's place. So
/// in both generations hooks run once, and the log has one question with one answer.
struct Exchange {
  CallRequest request;
  /// Null unless the request came in one.
  std::shared_ptr<rpc::Batch> batch;
  std::stop_source stop;
  std::uint64_t ticks = 0;
  std::string last_output;
  /// Set while it is open.
  const Question* question = nullptr;
  std::optional<Answer> answer;
};

using Exchanges = std::map<std::string, std::shared_ptr<Exchange>>;

std::shared_ptr<Exchange> take(Exchanges& exchanges, const std::string& key) {
  Exchanges::node_type node = exchanges.extract(key);
  return node ? std::move(node.mapped()) : nullptr;
}

std::string_view last_line(std::string_view bytes) {
  bytes = bytes.substr(0, bytes.find_last_not_of("\r\n") + 1);
  bytes.remove_prefix(bytes.size() - std::min(bytes.size(), max_progress_bytes));
  return bytes.substr(bytes.find_last_of("\r\n") + 1);
}

}  // namespace

class Server::Connection {
 public:
  Connection(Service service, std::function<void(std::string_view)> send)
      : service_(std::move(service)), outbox_(std::move(send)), workers_(service_.max_calls_at_once) {}

  void receive(std::string_view bytes) {
    framer_.feed(bytes, [this](const rpc::Frame& frame) {
      const Messages batch = client_sends_batches_ ? rpc::parse_batch(frame) : Messages();
      std::string reply = batch.empty() ? handle(rpc::parse(frame), nullptr) : handle_batch(batch);
      if (!reply.empty()) outbox_.answer(std::move(reply));
    });
  }

  void finish(std::chrono::milliseconds patience) {
    {
      const std::scoped_lock lock(mutex_);
      closed_ = true;
      answered_.notify_all();
    }
    outbox_.close();
    workers_.wait_until_idle(patience);
    const std::scoped_lock lock(mutex_);
    for (const auto& [id, exchange] : by_id_) exchange->stop.request_stop();
  }

 private:
  /// Returns what to send at once, if anything.
  std::string handle_batch(const Messages& messages) {
    if (messages.size() > rpc::Batch::max_messages)
      return rpc::error_line(
          {rpc::invalid_request,
           base::concat("a batch can hold ", std::to_string(rpc::Batch::max_messages), " messages")});
    const auto batch = std::make_shared<rpc::Batch>();
    for (const std::expected<Message, rpc::Fault>& message : messages) {
      batch->expect_reply();
      std::ignore = batch->add(handle(message, batch));
    }
    return batch->add("");
  }

  /// The same.
  std::string handle(const std::expected<Message, rpc::Fault>& parsed,
                     const std::shared_ptr<rpc::Batch>& batch) {
    if (!parsed) return rpc::error_line(parsed.error());
    const Message& message = *parsed;
    if (message.kind != Message::Kind::request) {
      message.kind == Message::Kind::notification ? take_notice(message) : take_response(message);
      return {};
    }
    const std::expected<Generation, rpc::Fault> generation = generation_of(message);
    if (!generation) return rpc::error_line(generation.error());
    if (batch && (message.method == "initialize" || *generation == Generation::stateless))
      return rpc::error_line({rpc::invalid_request, "this request cannot be part of a batch", message.id});
    if (message.method == "initialize") {
      client_sends_batches_ = asks_for_batches(message);
      client_can_ask_ = can_ask(rpc::member(message.body, "capabilities"));
      client_is_older_ = asks_for_older_version(message);
    }
    if (message.method != "tools/call") return answer_directly(message, *generation, service_);

    std::expected<CallRequest, rpc::Fault> call = read_call(message, *generation, service_);
    if (!call) return rpc::error_line(call.error());
    if (*generation == Generation::handshake) {
      call->client_can_ask = client_can_ask_;
      call->takes_argument_errors = !client_is_older_;
    }
    const std::scoped_lock lock(mutex_);
    if (by_id_.contains(call->id)) return call_failure(*call, rpc::invalid_request, "this id is in use");
    return call->state ? resume(*std::move(call)) : begin(*std::move(call), batch);
  }

  void take_notice(const Message& notice) {
    if (notice.method != "notifications/cancelled") return;
    const std::scoped_lock lock(mutex_);
    if (const auto exchange = take(by_id_, report::dump(rpc::member(notice.body, "requestId"))))
      exchange->stop.request_stop();
  }

  void take_response(const Message& response) {
    if (!response.id.is_string()) return;
    const std::scoped_lock lock(mutex_);
    if (const auto exchange = take(by_question_, response.id.get<std::string>())) {
      exchange->answer = read_answer(response);
      answered_.notify_all();
    }
  }

  std::string begin(CallRequest call, const std::shared_ptr<rpc::Batch>& batch) {
    if (unfinished_calls_ >= max_unfinished_calls || unfinished_bytes_ >= max_unfinished_bytes)
      return call_failure(call, rpc::internal_error, "too many calls are waiting; try again later");
    ++unfinished_calls_;
    unfinished_bytes_ += call.arguments.size();
    if (!call.progress_token.empty() && !ticker_.joinable())
      ticker_ = std::jthread([this](const std::stop_token& stop) { report_progress(stop); });
    const auto exchange = std::make_shared<Exchange>(Exchange{std::move(call), batch});
    if (batch) batch->expect_reply();
    by_id_[exchange->request.id] = exchange;
    workers_.submit([this, exchange] {
      std::string reply = serve(exchange);
      if (exchange->batch) reply = exchange->batch->add(reply);
      if (!reply.empty()) outbox_.send(std::move(reply));
    });
    return {};
  }

  /// A state is good for one answer, right or wrong.
  std::string resume(CallRequest call) {
    const auto exchange = take(by_state_, *call.state);
    if (!exchange) return call_failure(call, rpc::invalid_params, "requestState is unknown, used or expired");
    if (call.tool != exchange->request.tool || call.arguments != exchange->request.arguments) {
      exchange->stop.request_stop();
      return call_failure(call, rpc::invalid_params, "requestState belongs to a call with other arguments");
    }
    if (!call.answer) {
      by_state_[*call.state] = exchange;
      return call_question(call, *exchange->question, *call.state);
    }
    exchange->answer = call.answer;
    exchange->request = std::move(call);
    by_id_[exchange->request.id] = exchange;
    answered_.notify_all();
    return {};
  }

  Request request_for(const std::shared_ptr<Exchange>& exchange) {
    const std::scoped_lock lock(mutex_);
    const CallRequest& call = exchange->request;
    Request request{.tool = call.tool, .arguments = call.arguments, .stop = exchange->stop.get_token()};
    if (call.client_can_ask) {
      request.ask = [this, exchange](const Question& question, const std::stop_token& stop) {
        return ask(exchange, question, stop);
      };
    }
    request.on_output = [this, exchange](std::string_view bytes) {
      const std::scoped_lock held(mutex_);
      if (const std::string_view line = last_line(bytes); !line.empty()) exchange->last_output = line;
    };
    return request;
  }

  /// Returns the reply, if there is one.
  std::string serve(const std::shared_ptr<Exchange>& exchange) {
    const Request request = request_for(exchange);
    Result<ToolResult> result;
    bool threw = false;
    try {
      if (!request.stop.stop_requested()) result = service_.call(request);
    } catch (const std::exception& error) {
      threw = true;
      result = std::unexpected(base::error_of(error));
    }
    {
      const std::scoped_lock lock(mutex_);
      --unfinished_calls_;
      unfinished_bytes_ -= request.arguments.size();
      // A cancelled call gets no reply, and its id may be another's by now.
      if (request.stop.stop_requested()) return {};
      by_id_.erase(exchange->request.id);
    }
    const CallRequest& call = exchange->request;
    if (threw) return call_failure(call, rpc::internal_error, result.error().message);
    return result ? call_result(call, *result) : call_refusal(call, result.error());
  }

  Answer ask(const std::shared_ptr<Exchange>& exchange, const Question& question,
             const std::stop_token& stop) {
    const std::string token = base::random_name();
    std::unique_lock lock(mutex_);
    // Each open question holds a worker, and a client may never come back to one.
    const bool has_room = by_question_.size() + by_state_.size() < service_.max_calls_at_once / 2;
    if (closed_ || !has_room || exchange->stop.stop_requested()) return Answer::unavailable;
    const bool ends_request = exchange->request.generation == Generation::stateless;
    Exchanges& waiting = ends_request ? by_state_ : by_question_;
    if (ends_request) by_id_.erase(exchange->request.id);
    waiting[token] = exchange;
    exchange->question = &question;
    exchange->answer.reset();
    std::string line = call_question(exchange->request, question, token);
    lock.unlock();
    outbox_.send(std::move(line));
    lock.lock();

    answered_.wait(lock, stop, [&] { return exchange->answer || closed_; });
    exchange->question = nullptr;
    if (exchange->answer) return *exchange->answer;
    waiting.erase(token);
    if (ends_request) exchange->stop.request_stop();
    lock.unlock();
    if (!ends_request) outbox_.send(question_withdrawn(token));
    return Answer::unavailable;
  }

  void report_progress(const std::stop_token& stop) {
    std::mutex own;
    std::condition_variable_any pause;
    std::unique_lock paused(own);
    while (!pause.wait_for(paused, stop, progress_interval, [&] { return stop.stop_requested(); })) {
      // Held throughout, so that no progress can follow its call's result.
      const std::scoped_lock lock(mutex_);
      for (const auto& [id, exchange] : by_id_) {
        if (exchange->request.progress_token.empty()) continue;
        outbox_.offer(
            call_progress(exchange->request, ++exchange->ticks, base::inert(exchange->last_output)));
      }
    }
  }

  const Service service_;
  rpc::Outbox outbox_;
  rpc::Framer framer_;
  bool client_can_ask_ = false;
  bool client_is_older_ = false;
  bool client_sends_batches_ = false;

  /// Guards what follows, and every Exchange.
  std::mutex mutex_;
  std::condition_variable_any answered_;
  /// Those with a request to answer; with an open question; with a state that has not come back.
  Exchanges by_id_;
  Exchanges by_question_;
  Exchanges by_state_;
  std::size_t unfinished_calls_ = 0;
  std::size_t unfinished_bytes_ = 0;
  bool closed_ = false;

  rpc::Workers workers_;
  std::jthread ticker_;
};

Server::Server(Service service, std::function<void(std::string_view)> send)
    : connection_(std::make_unique<Connection>(std::move(service), std::move(send))) {}

Server::~Server() {
  connection_->finish({});
}

void Server::receive(std::string_view bytes) {
  connection_->receive(bytes);
}

void Server::finish(std::chrono::milliseconds patience) {
  connection_->finish(patience);
}

}  // namespace cordon::mcp
