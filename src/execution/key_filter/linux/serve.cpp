#include "base/codec.hpp"
#include "base/encoding.hpp"
#include "base/linux/frames.hpp"
#include "execution/key_filter/agent_filter.hpp"

namespace cordon::key_filter {

void serve(int agent_count, const std::function<std::string(std::string_view)>& sha256) {
  enum : int { client = 3, call, first_agent };
  const auto ask = [](int socket, std::string_view request) {
    return base::round_trip(socket, request, max_message_bytes);
  };
  std::vector<AgentFilter::Agent> agents;
  agents.reserve(agent_count);
  for (int at = 0; at < agent_count; ++at) agents.emplace_back(std::bind_front(ask, first_agent + at));
  AgentFilter filter(std::move(agents), [&](KeyUse use) {
    const std::string digest = base::base64(sha256(use.host_key));
    if (!use.host_key.empty()) use.fingerprint = "SHA256:" + digest.substr(0, digest.find('='));
    return ask(call, base::encode(use)) == "y";
  });
  base::send_frame(call, "");
  while (const std::optional<std::string> request = base::receive_frame(client, max_message_bytes)) {
    if (!base::send_frame(client, filter.answer(*request))) return;
  }
}

}  // namespace cordon::key_filter
