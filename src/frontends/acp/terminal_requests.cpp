#include "frontends/acp/terminal_requests.hpp"

#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/acp/envelope.hpp"
#include "frontends/acp/params.hpp"

namespace cordon::acp {
namespace {

using rpc::Json;
using rpc::member;

constexpr std::string_view terminal_methods[] = {
    "terminal/create", "terminal/output", "terminal/wait_for_exit", "terminal/kill", "terminal/release"};
constexpr std::size_t max_unreleased = 128;
/// Agents mention a terminal in a tool call's last update, after they have released it.
constexpr std::size_t released_kept = 16;

Json output_json(const Terminal::View& view) {
  Json result{{"output", view.output}, {"truncated", view.truncated}};
  if (view.exit) result["exitStatus"] = exit_json(*view.exit);
  return result;
}

}  // namespace

TerminalRequests::~TerminalRequests() {
  live_updates_ = {};
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    for (Entry& entry : entries_) entry.terminal->kill();
  }
  entries_.clear();
}

void TerminalRequests::set_directory(const std::string& session, std::string directory) {
  const std::scoped_lock lock(mutex_);
  directories_[session] = std::move(directory);
}

bool TerminalRequests::serve(const rpc::Message& request) {
  if (!base::contains(terminal_methods, request.method)) return false;
  const std::scoped_lock lock(mutex_);
  Result<Json> result = request.method == "terminal/create" ? create(request.body) : act_on(request);
  if (!result || !result->is_null()) agent_.send(response_line(request.id, std::move(result)));
  return true;
}

Result<> TerminalRequests::make_room() {
  const auto is_done = [](const Entry& entry) { return entry.released && entry.ended; };
  auto done = static_cast<std::size_t>(std::ranges::count_if(entries_, is_done));
  for (; done > released_kept; --done) entries_.erase(std::ranges::find_if(entries_, is_done));
  const std::size_t max_running = runner_.shell_settings().max_jobs;
  const auto is_running = [](const Entry& entry) { return !entry.released && !entry.ended; };
  if (static_cast<std::size_t>(std::ranges::count_if(entries_, is_running)) >= max_running)
    return fail(codes::job_limit, std::to_string(max_running) + " terminals are running; end one first");
  if (entries_.size() - done >= max_unreleased)
    return fail(codes::job_limit, std::to_string(max_unreleased) + " terminals are held; release one first");
  return {};
}

Result<Json> TerminalRequests::create(const Json& params) {
  const std::string session = CORDON_TRY(text_field(params, "sessionId"));
  TerminalRequest request = CORDON_TRY(terminal_request(params));
  if (const auto known = directories_.find(session); known != directories_.end() && request.directory.empty())
    request.directory = known->second;
  CORDON_TRY(make_room());
  Entry& entry =
      entries_.emplace_back(Entry{.id = "cordon-terminal-" + std::to_string(++created_),
                                  .session = session,
                                  .terminal = std::make_unique<Terminal>(runner_, request.output_limit)});
  const Result<> started =
      entry.terminal->start(request, editor_.asking_in(session), [this, &entry] { on_end(entry); });
  if (!started) {
    entries_.pop_back();
    return std::unexpected(started.error());
  }
  return Json{{"terminalId", entry.id}};
}

Result<Json> TerminalRequests::act_on(const rpc::Message& request) {
  const std::string id = CORDON_TRY(text_field(request.body, "terminalId"));
  const auto entry = std::ranges::find(entries_, id, &Entry::id);
  if (entry == entries_.end() || entry->released || member(request.body, "sessionId") != entry->session)
    return fail(codes::job_not_found, "this session has no terminal " + base::quote(id));

  if (request.method == "terminal/output") return output_json(entry->terminal->view());
  if (request.method == "terminal/wait_for_exit") {
    if (entry->ended) return exit_json(*entry->terminal->view().exit);
    entry->waiting.push_back(request.id);
    return Json();
  }
  entry->terminal->kill();
  entry->released = request.method == "terminal/release";
  return Json::object();
}

bool TerminalRequests::cancel(const Json& id) {
  const std::scoped_lock lock(mutex_);
  for (Entry& entry : entries_) {
    if (std::erase(entry.waiting, id) == 0) continue;
    agent_.send(response_line(id, fail(request_cancelled, "the wait was cancelled")));
    return true;
  }
  return false;
}

void TerminalRequests::show_output(const Entry& entry, std::size_t limit) {
  editor_.update_tool_call(entry.session,
                           {{"toolCallId", entry.shown_by}, {"content", with_output(entry.shown_in, limit)}});
}

void TerminalRequests::show_live_output(const std::stop_token& stop) {
  // Each update replaces the last, so they are spaced out and carry only the end.
  constexpr std::chrono::milliseconds interval{250};
  constexpr std::size_t live_bytes = 16384;
  const auto is_live = [](const Entry& entry) { return !entry.ended && !entry.shown_by.is_null(); };
  std::unique_lock lock(mutex_);
  while (shown_.wait(lock, stop, [&] { return std::ranges::any_of(entries_, is_live); }) &&
         !shown_.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
    for (Entry& entry : entries_) {
      const std::uint64_t seen = entry.terminal->bytes_seen();
      if (is_live(entry) && std::exchange(entry.bytes_shown, seen) != seen) show_output(entry, live_bytes);
    }
  }
}

void TerminalRequests::on_end(Entry& entry) {
  const std::scoped_lock lock(mutex_);
  if (closing_) return;
  entry.ended = true;
  // First, so that the editor has the output before anything that the agent says about it.
  if (!entry.shown_by.is_null()) show_output(entry, SIZE_MAX);
  const Json exit = exit_json(*entry.terminal->view().exit);
  for (const Json& id : std::exchange(entry.waiting, {})) agent_.send(response_line(id, exit));
}

TerminalRequests::Entry* TerminalRequests::shown_terminal(const Json& item) {
  if (member(item, "type") != "terminal") return nullptr;
  for (Entry& entry : entries_) {
    if (member(item, "terminalId") == entry.id) return &entry;
  }
  return nullptr;
}

Json TerminalRequests::with_output(Json content, std::size_t limit) {
  for (Json& item : content) {
    if (const Entry* entry = shown_terminal(item))
      item = verbatim_content(entry->terminal->view(limit).output);
  }
  return content;
}

bool TerminalRequests::relay_if_shown(rpc::Message& message) {
  const char* const holder = message.method == "session/update" ? "update" : "toolCall";
  const Json& call = member(message.body, holder);
  const Json& content = member(call, "content");
  if (!message.method.starts_with("session/") || !content.is_array()) return false;

  const std::scoped_lock lock(mutex_);
  for (Entry& entry : entries_) {
    if (entry.shown_by == member(call, "toolCallId") && member(message.body, "sessionId") == entry.session)
      entry.shown_by = nullptr;
  }
  bool is_shown = false;
  for (const Json& item : content) {
    Entry* const entry = shown_terminal(item);
    if (entry == nullptr) continue;
    entry->shown_by = member(call, "toolCallId");
    entry->shown_in = content;
    entry->bytes_shown = entry->terminal->bytes_seen();
    is_shown = true;
  }
  if (!is_shown) return false;
  if (!live_updates_.joinable())
    live_updates_ = std::jthread([this](const std::stop_token& stop) { show_live_output(stop); });
  shown_.notify_all();
  message.body[holder]["content"] = with_output(content);
  editor_.send(line_of(message));
  return true;
}

}  // namespace cordon::acp
