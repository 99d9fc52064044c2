#include "frontends/rpc/framer.hpp"

#include <utility>

#include "base/text.hpp"

namespace cordon::rpc {
namespace {

constexpr std::size_t max_token_bytes = 256;

}  // namespace

void Framer::feed(std::string_view bytes, const std::function<void(Frame)>& deliver) {
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, bytes.find('\n'));
    if (line_.frame.text.size() + part.size() > limits_.bytes)
      exceed("is longer than", limits_.bytes, "bytes");
    for (const char c : part) scan(c);
    if (line_.frame.excess.empty()) line_.frame.text += part;
    if (part.size() == bytes.size()) return;
    bytes.remove_prefix(part.size() + 1);

    Line line = std::exchange(line_, {});
    if (!line.has_method) line.frame.request_id.clear();
    if (!line.frame.excess.empty() || line.frame.text.find_first_not_of(" \t\r") != std::string::npos)
      deliver(std::move(line.frame));
  }
}

void Framer::exceed(std::string_view what, std::size_t limit, std::string_view unit) {
  if (!line_.frame.excess.empty()) return;
  line_.frame.excess = base::concat("the message ", what, " the limit of ", std::to_string(limit), " ", unit);
  std::string().swap(line_.frame.text);
}

void Framer::scan(char c) {
  Line& line = line_;
  if (line.depth == 1) scan_top_level(c);
  if (line.in_string) {
    line.in_string = line.escaped || c != '"';
    line.escaped = !line.escaped && c == '\\';
  } else if (c == '"') {
    line.in_string = true;
  } else if (c == '{' || c == '[') {
    if (++line.depth > limits_.depth) return exceed("nests deeper than", limits_.depth, "levels");
    line.members.push_back(0);
    ++line.values;
  } else if ((c == '}' || c == ']') && line.depth > 0) {
    if (line.depth-- <= limits_.depth) line.members.pop_back();
  } else if (c == ':' && !line.members.empty() && ++line.members.back() > limits_.members) {
    exceed("has an object with more than", limits_.members, "members");
  } else if (c == ',' && ++line.values > limits_.values) {
    exceed("has more than", limits_.values, "values");
  }
}

void Framer::scan_top_level(char c) {
  Line& line = line_;
  if (!line.in_string && c == ':') {
    line.member = std::exchange(line.token, {});
    line.has_method |= line.member == R"("method")";
  } else if (!line.in_string && (c == ',' || c == '}')) {
    if (line.member == R"("id")" && line.token.size() < max_token_bytes) line.frame.request_id = line.token;
    line.member.clear();
    line.token.clear();
  } else if ((line.in_string || (c != ' ' && c != '\t')) && line.token.size() < max_token_bytes) {
    line.token += c;
  }
}

}  // namespace cordon::rpc
