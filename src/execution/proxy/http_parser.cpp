#include "execution/proxy/http_parser.hpp"

#include <llhttp.h>

#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/failure.hpp"

namespace cordon::proxy {
namespace {

bool is_line(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; });
}

bool is_word(std::string_view text) {
  return is_line(text) && text.find_first_of(" \t") == std::string_view::npos;
}

// How much llhttp lets through depends on its version and its build.
bool is_clean(const HttpHead& head) {
  return is_word(head.target) && is_line(head.reason) &&
         std::ranges::all_of(head.fields, [](const HttpHead::Field& field) {
           return !field.name.empty() && is_word(field.name) && is_line(field.value);
         });
}

// Whether every reader must frame the request's body as llhttp will: by one field at most, which says just
// that. llhttp skips some of its own checks when it sees an Upgrade field.
bool has_plain_framing(const HttpHead& request, bool chunked, std::uint64_t length) {
  int framings = 0;
  for (const HttpHead::Field& field : request.fields) {
    const std::string name = base::ascii_lower(field.name);
    if (name != "content-length" && name != "transfer-encoding") continue;
    const std::string value =
        base::ascii_lower(field.value.substr(0, field.value.find_last_not_of(" \t") + 1));
    const bool agrees = name == "content-length"
                            ? !chunked && base::parse_number<std::uint64_t>(value) == length
                            : chunked && value == "chunked";
    if (!agrees) return false;
    ++framings;
  }
  return framings == 1 || (framings == 0 && !chunked && length == 0);
}

std::unexpected<Error> malformed(std::string_view cause) {
  return fail(failure::malformed, base::concat("malformed HTTP: ", cause));
}

}  // namespace

struct HttpParser::State {
  enum class Stage { head, body, done };

  llhttp_settings_t settings{};
  llhttp_t parser{};
  Stage stage = Stage::head;
  std::size_t head_size = 0;
  HttpHead head;
  std::string field_name;
  bool chunked = false;
  bool keeps_body = true;
  std::string body;

  template <void (State::*take)(std::string_view)>
  static int on_text(llhttp_t* parser, const char* at, std::size_t length) {
    (static_cast<State*>(parser->data)->*take)({at, length});
    return HPE_OK;
  }
  template <llhttp_errno_t (State::*act)()>
  static int on_event(llhttp_t* parser) {
    return (static_cast<State*>(parser->data)->*act)();
  }

  void take_target(std::string_view text) { head.target += text; }
  void take_reason(std::string_view text) { head.reason += text; }
  void take_name(std::string_view text) {
    if (stage == Stage::head) field_name += text;
  }
  void take_value(std::string_view text) {
    if (stage == Stage::head && !head.fields.empty()) head.fields.back().value += text;
  }
  void take_body(std::string_view text) {
    if (!keeps_body) return;
    if (!chunked) {
      body += text;
    } else if (!text.empty()) {
      body.append(base::in_digits(text.size(), 16)).append("\r\n").append(text).append("\r\n");
    }
  }
  llhttp_errno_t end_name() {
    if (stage == Stage::head) head.fields.push_back({std::exchange(field_name, {}), {}});
    return HPE_OK;
  }
  llhttp_errno_t end_head() {
    stage = Stage::body;
    chunked = (parser.flags & F_CHUNKED) != 0;
    return HPE_PAUSED;
  }
  llhttp_errno_t end_message() {
    stage = Stage::done;
    if (chunked) body += "0\r\n\r\n";
    return HPE_PAUSED;
  }

  /// The number of bytes used, which is less than all where the head or the message ends.
  Result<std::size_t> execute(std::string_view bytes) {
    // llhttp takes a null position for "no text is open".
    const char* const begin = bytes.empty() ? "" : std::to_address(bytes.begin());
    const llhttp_errno_t outcome = llhttp_execute(&parser, begin, bytes.size());
    if (outcome == HPE_OK) return bytes.size();
    if (outcome != HPE_PAUSED) return malformed(llhttp_get_error_reason(&parser));
    const std::size_t used = llhttp_get_error_pos(&parser) - begin;
    llhttp_resume(&parser);
    return used;
  }

  Result<> complete_head() {
    if (parser.http_major != 1) return malformed("the version is not 1.0 or 1.1");
    if (chunked && parser.http_minor == 0) return malformed("HTTP/1.0 has no chunks");
    if (!is_clean(head)) return malformed("a stray space or control character");
    head.version = parser.http_minor == 0 ? "HTTP/1.0" : "HTTP/1.1";
    head.status = parser.status_code;
    head.keeps_alive = llhttp_should_keep_alive(&parser) != 0;
    head.has_body = chunked || parser.content_length > 0;
    if (parser.type != HTTP_REQUEST) return {};
    if (!has_plain_framing(head, chunked, parser.content_length)) {
      return malformed("a body needs one Content-Length, or else Transfer-Encoding: chunked");
    }
    head.method = llhttp_method_name(static_cast<llhttp_method_t>(parser.method));
    return {};
  }
};

HttpParser::HttpParser(Kind kind) : state_(std::make_unique<State>()) {
  llhttp_settings_t& settings = state_->settings;
  settings.on_url = State::on_text<&State::take_target>;
  settings.on_status = State::on_text<&State::take_reason>;
  settings.on_header_field = State::on_text<&State::take_name>;
  settings.on_header_field_complete = State::on_event<&State::end_name>;
  settings.on_header_value = State::on_text<&State::take_value>;
  settings.on_headers_complete = State::on_event<&State::end_head>;
  settings.on_body = State::on_text<&State::take_body>;
  settings.on_message_complete = State::on_event<&State::end_message>;
  llhttp_init(&state_->parser, kind == Kind::request ? HTTP_REQUEST : HTTP_RESPONSE, &settings);
  state_->parser.data = state_.get();
}

HttpParser::HttpParser(HttpParser&&) noexcept = default;
HttpParser& HttpParser::operator=(HttpParser&&) noexcept = default;
HttpParser::~HttpParser() = default;

Result<bool> HttpParser::read_head(std::string_view& bytes) {
  const std::size_t used = CORDON_TRY(state_->execute(bytes.substr(0, largest_head - state_->head_size)));
  bytes.remove_prefix(used);
  state_->head_size += used;
  if (state_->stage != State::Stage::head) {
    CORDON_TRY(state_->complete_head());
    return true;
  }
  if (state_->head_size < largest_head) return false;
  return fail(failure::too_large,
              base::concat("the header is larger than ", std::to_string(largest_head >> 10), " KiB"));
}

const HttpHead& HttpParser::head() const {
  return state_->head;
}

Result<std::string_view> HttpParser::read_body(std::string_view bytes) {
  return take_body(bytes);
}

Result<std::string_view> HttpParser::take_body(std::string_view& bytes) {
  state_->body.clear();
  if (state_->stage == State::Stage::body) bytes.remove_prefix(CORDON_TRY(state_->execute(bytes)));
  return state_->body;
}

Result<> HttpParser::skip_body(std::string_view& bytes) {
  state_->keeps_body = false;
  CORDON_TRY(take_body(bytes));
  return {};
}

bool HttpParser::is_whole() const {
  return state_->stage == State::Stage::done;
}

}  // namespace cordon::proxy
