#include "frontends/sdk/server.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::sdk {
namespace {

struct NamedMethod {
  std::string_view name;
  Result<Json> (*method)(const Request&);
};

constexpr NamedMethod methods[] = {{"describe", describe_method}, {"run", run_method},
                                   {"file", file_method},         {"tool", tool_method},
                                   {"history", history_method},   {"changes", changes_method},
                                   {"undo", undo_method},         {"prune", prune_method}};

template <class Work>
auto without_exceptions(const Work& work) -> decltype(work()) try {
  return work();
} catch (const Json::exception& error) {
  return fail(codes::usage, base::concat("a parameter is wrong: ", error.what()));
} catch (const std::exception& error) {
  return std::unexpected(base::error_of(error));
}

}  // namespace

Server::Server(Service& service, std::function<void(std::string_view)> send)
    : service_(service),
      outbox_(std::move(send)),
      framer_({.bytes = 2 * max_whole_bytes}),
      // Jobs hold a thread each, and must leave some for other calls.
      workers_(2 * service.max_jobs) {}

Server::~Server() {
  outbox_.close();
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, exchange] : calls_) exchange->cancel();
}

void Server::receive(std::string_view bytes) {
  framer_.feed(bytes, [this](const rpc::Frame& frame) {
    std::expected<rpc::Message, rpc::Fault> message = rpc::parse(frame);
    if (!message) return outbox_.answer(rpc::error_line(message.error()));
    if (const Result<> taken = without_exceptions([&] { return handle(*message); }); !taken)
      outbox_.answer(error_reply(message->id, taken.error()));
  });
}

Result<> Server::handle(rpc::Message& message) {
  if (message.kind != rpc::Message::Kind::request || message.method == "input") return pass_to_call(message);
  const auto* const named = std::ranges::find(methods, message.method, &NamedMethod::name);
  if (named == std::end(methods))
    return fail(codes::usage, "there is no method " + base::quote(message.method.substr(0, 100)));
  was_used_ |= named->method != describe_method;
  const auto id = message.id.get<std::uint64_t>();
  const auto exchange = std::make_shared<Exchange>(id, outbox_);
  if (const std::scoped_lock lock(mutex_); !calls_.emplace(id, exchange).second)
    return fail(codes::usage, "this id is in use");
  workers_.submit([this, id, named, exchange, params = std::make_shared<Json>(std::move(message.body))] {
    serve(id, named->method, *exchange, *params);
  });
  return {};
}

Result<> Server::pass_to_call(const rpc::Message& message) {
  const Json& params = message.body;
  std::unique_lock lock(mutex_);
  const auto found = calls_.find(params.at("call").get<std::uint64_t>());
  if (found == calls_.end()) {
    lock.unlock();
    if (message.method == "input") outbox_.answer(rpc::result_line(message.id, {{"written", false}}));
    return {};
  }
  Exchange& exchange = *found->second;
  if (message.method == "cancel") exchange.cancel();
  if (message.method == "taken") exchange.take_receipt(params.at("bytes").get<std::size_t>());
  if (message.method == "answer")
    exchange.take_answer(params.at("question").get<std::string>(), params.at("answer").get<std::string>());
  if (message.method == "input") {
    std::optional<std::string> bytes = base::from_base64(params.at("bytes").get<std::string>());
    if (!bytes) return fail(codes::usage, "the input is not in base64");
    exchange.take_input(message.id.get<std::uint64_t>(), *std::move(bytes));
  }
  return {};
}

void Server::serve(std::uint64_t id, Method method, Exchange& exchange, const Json& params) {
  Result<std::string> reply = without_exceptions([&]() -> Result<std::string> {
    if (exchange.stop().stop_requested()) return fail(codes::cancelled, "the call was cancelled");
    return rpc::result_line(id, CORDON_TRY(method({service_, exchange, params})));
  });
  {
    const std::scoped_lock lock(mutex_);
    calls_.erase(id);
  }
  exchange.finish();
  outbox_.send(reply ? *std::move(reply) : error_reply(id, reply.error()));
}

}  // namespace cordon::sdk
