#include "frontends/rpc/message.hpp"

namespace cordon::rpc {
namespace {

bool is_id(const Json& value) {
  return value.is_string() || value.is_number_integer();
}

Json parse_or_discard(const std::string& text) {
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

std::unexpected<Fault> refuse(int code, std::string message, const Json& id) {
  return std::unexpected(Fault{code, std::move(message), is_id(id) ? id : Json()});
}

std::expected<Message, Fault> message_in(Json value) {
  if (!value.is_object()) return refuse(invalid_request, "a message must be one JSON object", {});

  Message message{.id = member(value, "id")};
  const bool is_response = !value.contains("method") && (value.contains("result") || value.contains("error"));
  if (member(value, "jsonrpc") != "2.0")
    return refuse(invalid_request, R"("jsonrpc" must be "2.0")", is_response ? Json() : message.id);
  if (is_response) {
    const bool failed = value.contains("error");
    message.kind = failed ? Message::Kind::error : Message::Kind::result;
    message.body = std::move(value[failed ? "error" : "result"]);
    return message;
  }
  if (!member(value, "method").is_string())
    return refuse(invalid_request, R"("method" must be a string)", message.id);
  if (value.contains("id") && !is_id(message.id))
    return refuse(invalid_request, R"("id" must be a string or an integer)", {});
  message.kind = value.contains("id") ? Message::Kind::request : Message::Kind::notification;
  message.method = value["method"];
  if (value.contains("params")) message.body = std::move(value["params"]);
  return message;
}

}  // namespace

std::expected<Message, Fault> parse(const Frame& frame) {
  if (!frame.excess.empty()) return refuse(invalid_request, frame.excess, parse_or_discard(frame.request_id));
  Json value = parse_or_discard(frame.text);
  // The parser takes a NUL byte for the end of its input.
  if (value.is_discarded() || frame.text.contains('\0'))
    return refuse(parse_error, "the message is not valid JSON in UTF-8", parse_or_discard(frame.request_id));
  return message_in(std::move(value));
}

std::vector<std::expected<Message, Fault>> parse_batch(const Frame& frame) {
  std::vector<std::expected<Message, Fault>> messages;
  const std::size_t start = frame.text.find_first_not_of(" \t\r");
  if (start == std::string::npos || frame.text[start] != '[' || frame.text.contains('\0')) return messages;
  Json batch = parse_or_discard(frame.text);
  if (!batch.is_array()) return messages;
  for (Json& value : batch) messages.push_back(message_in(std::move(value)));
  return messages;
}

std::string line_of(Message message) {
  using enum Message::Kind;
  Json line{{"jsonrpc", "2.0"}};
  if (message.kind != notification) line["id"] = std::move(message.id);
  if (message.is_response()) {
    line[message.kind == result ? "result" : "error"] = std::move(message.body);
  } else {
    line["method"] = message.method;
    if (!message.body.is_null()) line["params"] = std::move(message.body);
  }
  return report::dump(line) + "\n";
}

std::string request_line(const Json& id, std::string_view method, Json params) {
  return line_of({Message::Kind::request, id, std::string(method), std::move(params)});
}

std::string notification_line(std::string_view method, Json params) {
  return line_of({.method = std::string(method), .body = std::move(params)});
}

std::string result_line(const Json& id, Json result) {
  return line_of({.kind = Message::Kind::result, .id = id, .body = std::move(result)});
}

std::string error_line(const Fault& fault) {
  Json error{{"code", fault.code}, {"message", fault.message}};
  if (!fault.data.is_null()) error["data"] = fault.data;
  return line_of({.kind = Message::Kind::error, .id = fault.id, .body = std::move(error)});
}

}  // namespace cordon::rpc
