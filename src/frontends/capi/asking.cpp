#include "calls/approval/answerers.hpp"
#include "frontends/capi/call.hpp"

struct cordon_request {
  std::string prompt;
  std::string json;
  bool can_be_kept;
  std::stop_token withdrawn;
};

namespace cordon::capi {
namespace {

Answer answer_of(int given) {
  switch (given) {
    case CORDON_REJECT:
      return Answer::reject;
    case CORDON_ALLOW_ONCE:
      return Answer::allow_once;
    case CORDON_ALLOW_FOR_SESSION:
      return Answer::allow_for_session;
    case CORDON_ALLOW_FOR_PROJECT:
      return Answer::allow_for_project;
    case CORDON_CANCEL:
      return Answer::cancel;
    case CORDON_PASS:
      return Answer::pass;
    default:
      return Answer::unavailable;
  }
}

}  // namespace

Asking asking_for(const cordon_call& call) {
  if (call.on_approval == nullptr) return {};
  const auto ask = [&call](const Escalation& asked, std::stop_token withdrawn) {
    const cordon_request request{render_prompt(asked), approval::request_json(asked, call.runner->session()),
                                 asked.can_be_kept(), std::move(withdrawn)};
    return answer_of(call.on_approval(call.approval_user, &request));
  };
  return {.answerer = ask, .answers_waiting_calls = call.asks_while_waiting};
}

}  // namespace cordon::capi

const char* cordon_request_prompt(const cordon_request* request) {
  return request != nullptr ? request->prompt.c_str() : nullptr;
}

const char* cordon_request_json(const cordon_request* request) {
  return request != nullptr ? request->json.c_str() : nullptr;
}

int cordon_request_can_be_kept(const cordon_request* request) {
  return request != nullptr && request->can_be_kept;
}

int cordon_request_withdrawn(const cordon_request* request) {
  return request != nullptr && request->withdrawn.stop_requested();
}
