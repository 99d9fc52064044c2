#include "frontends/acp/params.hpp"

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::acp {
namespace {

using rpc::Json;
using rpc::member;

std::unexpected<Error> must_be(std::string_view name, std::string_view what) {
  return fail(codes::usage, base::concat("\"", name, "\" must be ", what));
}

int protocol_code(std::string_view code) {
  constexpr int resource_not_found = -32002;
  constexpr int cancelled = -32800;
  if (code == codes::usage) return rpc::invalid_params;
  if (code == codes::fs_not_found || code == codes::job_not_found) return resource_not_found;
  return code == codes::approval_cancelled || code == request_cancelled ? cancelled : rpc::internal_error;
}

}  // namespace

Result<std::string> text_field(const Json& params, std::string_view name) {
  const Json& value = member(params, name);
  if (!value.is_string()) return must_be(name, "a string");
  return value.get<std::string>();
}

Result<std::uint64_t> count_field(const Json& params, std::string_view name, std::uint64_t absent) {
  // Beyond any file, and safe to add to.
  constexpr std::uint64_t plenty = std::uint64_t{1} << 48;
  const Json& value = member(params, name);
  if (value.is_null()) return absent;
  if (!value.is_number_unsigned()) return must_be(name, "a whole number, 0 or more");
  return std::min(value.get<std::uint64_t>(), plenty);
}

Result<TerminalRequest> terminal_request(const Json& params) {
  constexpr std::uint64_t max_output_bytes = 4 << 20;
  TerminalRequest request{.command = CORDON_TRY(text_field(params, "command"))};
  for (const char* name : {"args", "env"}) {
    if (!member(params, name).is_null() && !member(params, name).is_array()) return must_be(name, "an array");
  }
  for (const Json& argument : member(params, "args")) {
    if (!argument.is_string()) return must_be("args", "an array of strings");
    request.arguments.push_back(argument.get<std::string>());
  }
  for (const Json& variable : member(params, "env")) {
    std::string name = CORDON_TRY(text_field(variable, "name"));
    std::string value = CORDON_TRY(text_field(variable, "value"));
    request.variables.emplace_back(std::move(name), std::move(value));
  }
  if (!member(params, "cwd").is_null()) request.directory = CORDON_TRY(text_field(params, "cwd"));
  request.output_limit =
      std::min(CORDON_TRY(count_field(params, "outputByteLimit", request.output_limit)), max_output_bytes);
  return request;
}

Json exit_json(const base::ExitStatus& exit) {
  return {{"exitCode", exit.code ? Json(*exit.code) : Json()},
          {"signal", exit.signal ? Json(base::signal_name(*exit.signal)) : Json()}};
}

std::string response_line(const Json& id, Result<Json> result) {
  if (result) return rpc::result_line(id, *std::move(result));
  const auto& [code, message] = result.error();
  return rpc::error_line({protocol_code(code), message, id, {{"code", code}}});
}

}  // namespace cordon::acp
