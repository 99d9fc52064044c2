#include "frontends/tools/encoding.hpp"

#include <array>
#include <cmath>

#include "base/text.hpp"
#include "calls/report/json.hpp"

namespace cordon::tools {
namespace {

using base::concat;
using report::Json;
using Type = Parameter::Type;

constexpr double max_count = 1e12;

constexpr std::string_view output_schema = R"({"type": "object", "properties": {
  "policy_context": {"type": "string"}, "notices": {"type": "array", "items": {"type": "string"}},
  "error": {"type": "object"}, "sandbox": {"type": "object"}}, "required": ["notices"]})";

Json schema_of(const Parameter& parameter) {
  Json schema;
  schema["type"] = parameter.type == Type::count   ? "integer"
                   : parameter.type == Type::flag  ? "boolean"
                   : parameter.type == Type::texts ? "array"
                                                   : "string";
  if (parameter.type == Type::count) schema["minimum"] = 0;
  if (parameter.type == Type::texts) schema["items"]["type"] = "string";
  if (parameter.type == Type::mode) {
    for (const Mode mode : {Mode::workspace_write, Mode::danger_full_access})
      schema["enum"].push_back(to_string(mode));
  }
  schema["description"] = parameter.description;
  return schema;
}

Json definition_of(const Tool& tool) {
  Json input;
  input["type"] = "object";
  input["properties"] = Json::object();
  for (const Parameter& parameter : tool.parameters) {
    input["properties"][std::string(parameter.name)] = schema_of(parameter);
    if (parameter.required) input["required"].push_back(parameter.name);
  }
  input["additionalProperties"] = false;

  Json definition;
  definition["name"] = tool.name;
  definition["description"] = tool.description;
  definition["inputSchema"] = std::move(input);
  definition["outputSchema"] = Json::parse(std::string(output_schema));
  definition["annotations"] = {{"readOnlyHint", tool.effect == Effect::looks},
                               {"destructiveHint", tool.effect != Effect::looks},
                               {"idempotentHint", tool.effect == Effect::ends_work},
                               {"openWorldHint", tool.effect == Effect::anything}};
  return definition;
}

/// Gives the value its parameter's type. Returns what it should have been if that cannot be done.
std::string_view conform(const Parameter& parameter, Json& value) {
  if (parameter.type == Type::flag) return value.is_boolean() ? "" : "true or false";
  if (parameter.type == Type::count) {
    const double number = value.is_number() ? value.get<double>() : -1;
    if (number < 0 || std::trunc(number) != number) return "a whole number, 0 or more";
    value = static_cast<std::int64_t>(std::min(number, max_count));
    return "";
  }
  if (parameter.type != Type::texts) return value.is_string() ? "" : "a string";
  // Models write a port or a step as a number, whatever the schema says.
  const bool takes_numbers = base::contains(std::array{"publish", "local_ports", "steps"}, parameter.name);
  for (Json& item : value) {
    if (takes_numbers && item.is_number_integer()) item = item.dump();
  }
  const auto is_text = [](const Json& item) { return item.is_string(); };
  return value.is_array() && std::all_of(value.begin(), value.end(), is_text) ? "" : "a list of strings";
}

Json structure_of(const Reply& reply) {
  Json object = Json::object();
  if (!reply.context.empty()) object["policy_context"] = reply.context;
  if (reply.error) object["error"] = report::to_json(*reply.error)["error"];
  object.update(reply.fields);
  Json& notices = object["notices"] = Json::array();
  for (const std::string& notice : reply.notices) notices.push_back(concat("[", notice, "]"));
  if (reply.sandbox) object["sandbox"] = report::to_json(*reply.sandbox);
  if (reply.changes) object["changes"] = report::to_json(*reply.changes);
  return object;
}

std::string text_of(const Reply& reply) {
  std::string text = reply.context.empty() ? reply.body : concat(reply.context, "\n\n", reply.body);
  const auto add_line = [&](const std::string& line) {
    text += concat(text.empty() || text.ends_with('\n') ? "" : "\n", line);
  };
  if (reply.error) add_line(concat("Error: ", reply.error->message, " [", reply.error->code, "]"));
  for (const std::string& notice : reply.notices) add_line(concat("[", notice, "]"));
  return text;
}

}  // namespace

std::string encode_catalog(const std::vector<Tool>& tools) {
  Json list = Json::array();
  for (const Tool& tool : tools) list.push_back(definition_of(tool));
  return report::dump(list);
}

Result<Arguments> decode_arguments(const Tool& tool, const std::string& json) {
  const auto invalid = [&](const auto&... parts) {
    return fail(codes::invalid_arguments, concat(tool.name, ": ", parts...));
  };
  Json object = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return invalid("the arguments must be a JSON object");

  Arguments arguments;
  for (auto member = object.begin(); member != object.end(); ++member) {
    if (member->is_null()) continue;
    const auto parameter = std::ranges::find(tool.parameters, member.key(), &Parameter::name);
    if (parameter == tool.parameters.end()) {
      std::vector<std::string> names;
      names.reserve(tool.parameters.size());
      for (const Parameter& known : tool.parameters) names.emplace_back(known.name);
      return invalid("unknown argument ", base::quote(member.key().substr(0, 100)), "; it takes ",
                     names.empty() ? "none" : base::join(names, ", "));
    }
    // Models fill unused fields with an empty string, whatever their type.
    if (!parameter->required && member->is_string() && member->get_ref<const std::string&>().empty())
      continue;
    if (const std::string_view wanted = conform(*parameter, *member); !wanted.empty())
      return invalid(parameter->name, " must be ", wanted);
    arguments.values[member.key()] = std::move(*member);
  }
  for (const Parameter& parameter : tool.parameters) {
    if (parameter.required && !arguments.values.contains(parameter.name))
      return invalid(parameter.name, " is required");
  }
  return arguments;
}

ToolResult encode_reply(const Reply& reply) {
  return {text_of(reply), report::dump(structure_of(reply)), reply.error.has_value(), reply.image,
          reply.image_type};
}

std::string encode_hook_input(const ToolCall& call, const Session& session, const Reply* reply) {
  Json input;
  input["when"] = reply == nullptr ? "before" : "after";
  input["session"] = session.id();
  input["tool"] = call.name;
  input["arguments"] = Json::parse(call.arguments);
  if (reply != nullptr) input["result"] = structure_of(*reply);
  return report::dump(input) + "\n";
}

}  // namespace cordon::tools
