#include "frontends/mcp/protocol.hpp"

#include <map>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "frontends/tools/encoding.hpp"

namespace cordon::mcp {
namespace {

using rpc::Fault;
using rpc::member;
using rpc::Message;

constexpr std::string_view stateless_version = "2026-07-28";
/// Newest first.
constexpr std::string_view handshake_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr int unsupported_version = -32022;
constexpr int cache_ms = 3'600'000;

constexpr const char* version_key = "io.modelcontextprotocol/protocolVersion";
constexpr const char* capabilities_key = "io.modelcontextprotocol/clientCapabilities";
constexpr const char* server_key = "io.modelcontextprotocol/serverInfo";
constexpr const char* question_key = "approval";

std::unexpected<Fault> invalid(const Message& request, std::string message) {
  return std::unexpected(Fault{rpc::invalid_params, std::move(message), request.id});
}

bool is_handshake_version(const Json& version) {
  return version.is_string() && base::contains(handshake_versions, version.get<std::string>());
}

Json identity(const std::string& version) {
  return Json{{"name", "cordon"}, {"version", version}};
}

std::string complete(const Json& id, Generation generation, const std::string& version, Json result) {
  if (generation == Generation::stateless) {
    result.emplace("resultType", "complete");
    result["_meta"][server_key] = identity(version);
  }
  return rpc::result_line(id, std::move(result));
}

void allow_caching(Json& result, int milliseconds) {
  result["ttlMs"] = milliseconds;
  result["cacheScope"] = "private";
}

Json introduction(const Message& request, const Service& service) {
  Json result;
  if (request.method == "initialize") {
    const Json& asked = member(request.body, "protocolVersion");
    result["protocolVersion"] = is_handshake_version(asked) ? asked : Json(handshake_versions[0]);
    result["serverInfo"] = identity(service.version);
  } else {
    result["supportedVersions"].push_back(stateless_version);
    result["_meta"][server_key] = identity(service.version);
    // The instructions state the policy, which may change at any time.
    allow_caching(result, 0);
  }
  result["capabilities"]["tools"] = Json::object();
  result["instructions"] = service.instructions();
  return result;
}

Answer read_form(const Json& result) {
  const Json& action = member(result, "action");
  if (action == "decline") return Answer::reject;
  if (action == "cancel") return Answer::cancel;
  const Json& approve = member(member(result, "content"), "approve");
  if (action != "accept" || !approve.is_boolean()) return Answer::unavailable;
  if (approve == false) return Answer::reject;
  if (member(member(result, "content"), "project") == true) return Answer::allow_for_project;
  return member(member(result, "content"), "keep") == true ? Answer::allow_for_session : Answer::allow_once;
}

// The yes is a required field with no default, because some clients accept an empty form without showing it.
Json form_for(const Question& question) {
  Json schema;
  schema["type"] = "object";
  const auto add_box = [&](const char* name, const char* title) {
    schema["properties"][name]["type"] = "boolean";
    schema["properties"][name]["title"] = title;
  };
  add_box("approve", "Allow this call");
  if (question.can_be_kept) {
    add_box("keep", "Also keep this access for the rest of the session");
    add_box("project", "Also keep it always for this project");
    schema["properties"]["keep"]["default"] = schema["properties"]["project"]["default"] = false;
  }
  schema["required"].push_back("approve");
  return {{"message", question.prompt}, {"requestedSchema", std::move(schema)}};
}

std::string sorted_text(const Json& object) {
  std::map<std::string, std::string> members;
  for (auto entry = object.begin(); entry != object.end(); ++entry)
    members[report::dump(entry.key())] = report::dump(*entry);
  std::string text = "{";
  for (const auto& [name, value] : members)
    text += base::concat(text.size() > 1 ? "," : "", name, ":", value);
  return text + "}";
}

}  // namespace

std::expected<Generation, Fault> generation_of(const Message& request) {
  if (!request.body.is_null() && !request.body.is_object())
    return invalid(request, "params must be an object");
  const Json& meta = member(request.body, "_meta");
  const Json& version = member(meta, version_key);
  if (version.is_null() && request.method == "server/discover") return Generation::stateless;
  if (version.is_null() || is_handshake_version(version)) return Generation::handshake;
  if (!version.is_string()) return invalid(request, "the protocol version must be a string");
  if (version.get<std::string>() != stateless_version) {
    Fault fault{unsupported_version, "unsupported protocol version", request.id};
    fault.data["supported"].push_back(stateless_version);
    fault.data["requested"] = version;
    return std::unexpected(std::move(fault));
  }
  if (!member(meta, capabilities_key).is_object())
    return invalid(request, base::concat("_meta needs ", capabilities_key));
  return Generation::stateless;
}

std::expected<CallRequest, Fault> read_call(const Message& request, Generation generation,
                                            const Service& service) {
  const Json& name = member(request.body, "name");
  const Json& arguments = member(request.body, "arguments");
  const Json& state = member(request.body, "requestState");
  const Json& meta = member(request.body, "_meta");
  if (!name.is_string()) return invalid(request, "name must be a string");
  if (!arguments.is_null() && !arguments.is_object()) return invalid(request, "arguments must be an object");
  if (!state.is_null() && !state.is_string()) return invalid(request, "requestState must be a string");

  CallRequest call{.generation = generation,
                   .id = report::dump(request.id),
                   .tool = name.get<std::string>(),
                   .arguments = sorted_text(arguments),
                   .client_can_ask = can_ask(member(meta, capabilities_key)),
                   .version = service.version};
  if (const Json& token = member(meta, "progressToken"); token.is_string() || token.is_number_integer())
    call.progress_token = report::dump(token);
  if (state.is_string()) {
    call.state = state.get<std::string>();
    if (const Json& form = member(member(request.body, "inputResponses"), question_key); !form.is_null())
      call.answer = read_form(form);
  }
  return call;
}

bool can_ask(const Json& capabilities) {
  const Json& elicitation = member(capabilities, "elicitation");
  return elicitation.is_object() && (elicitation.contains("form") || !elicitation.contains("url"));
}

bool asks_for_older_version(const Message& request) {
  const Json& asked = member(request.body, "protocolVersion");
  return is_handshake_version(asked) && asked.get<std::string>() < "2025-11-25";
}

bool asks_for_batches(const Message& request) {
  return member(request.body, "protocolVersion") == "2025-03-26";
}

Answer read_answer(const Message& response) {
  if (response.kind == Message::Kind::result) return read_form(response.body);
  return member(response.body, "code") == rpc::method_not_found ? Answer::pass : Answer::unavailable;
}

std::string answer_directly(const Message& request, Generation generation, const Service& service) {
  Json result = Json::object();
  if (request.method == "initialize" || request.method == "server/discover") {
    result = introduction(request, service);
  } else if (request.method == "tools/list") {
    result["tools"] = Json::parse(service.tools);
    if (generation == Generation::stateless) allow_caching(result, cache_ms);
  } else if (request.method != "ping") {
    return rpc::error_line(
        {rpc::method_not_found, "unknown method " + base::quote(request.method.substr(0, 100)), request.id});
  }
  return complete(request.id, generation, service.version, std::move(result));
}

std::string call_result(const CallRequest& call, const ToolResult& result) {
  Json body;
  body["content"].push_back({{"type", "text"}, {"text", result.text}});
  body["isError"] = result.is_error;
  body["structuredContent"] = Json::parse(result.structured);
  if (!result.image_type.empty()) {
    body["content"].push_back(
        Json{{"type", "image"}, {"mimeType", result.image_type}, {"data", base::base64(result.image)}});
  }
  return complete(Json::parse(call.id), call.generation, call.version, std::move(body));
}

std::string call_refusal(const CallRequest& call, const Error& error) {
  if (error.code != codes::invalid_arguments || !call.takes_argument_errors)
    return call_failure(call, rpc::invalid_params, error.message);
  return call_result(call, tools::encode_reply({.error = error}));
}

std::string call_failure(const CallRequest& call, int code, std::string message) {
  return rpc::error_line({code, std::move(message), Json::parse(call.id)});
}

std::string call_progress(const CallRequest& call, std::uint64_t seconds, std::string_view text) {
  Json params{{"progressToken", Json::parse(call.progress_token)}, {"progress", seconds}};
  if (!text.empty()) params["message"] = text;
  return rpc::notification_line("notifications/progress", std::move(params));
}

std::string call_question(const CallRequest& call, const Question& question, const std::string& token) {
  if (call.generation == Generation::handshake)
    return rpc::request_line(token, "elicitation/create", form_for(question));
  Json result{{"resultType", "input_required"}, {"requestState", token}};
  result["inputRequests"][question_key] = {{"method", "elicitation/create"}, {"params", form_for(question)}};
  return complete(Json::parse(call.id), call.generation, call.version, std::move(result));
}

std::string question_withdrawn(const std::string& token) {
  return rpc::notification_line("notifications/cancelled", {{"requestId", token}});
}

}  // namespace cordon::mcp
