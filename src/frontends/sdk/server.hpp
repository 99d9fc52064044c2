#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "frontends/rpc/workers.hpp"
#include "frontends/sdk/methods.hpp"

namespace cordon::sdk {

/// The npm package's connection, apart from how its bytes travel. Calls run on threads of their own.
class Server {
 public:
  /// `send` gets the lines piece by piece, on a thread of its own.
  Server(Service& service, std::function<void(std::string_view)> send);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  /// Cancels the calls that are left, and waits for them.
  ~Server();

  /// From one thread only. Never waits for a call.
  void receive(std::string_view bytes);
  /// Whether the client has asked for more than a description.
  [[nodiscard]] bool was_used() const { return was_used_; }

 private:
  using Method = Result<Json> (*)(const Request&);

  [[nodiscard]] Result<> handle(rpc::Message& message);
  [[nodiscard]] Result<> pass_to_call(const rpc::Message& message);
  void serve(std::uint64_t id, Method method, Exchange& exchange, const Json& params);

  Service& service_;
  rpc::Outbox outbox_;
  rpc::Framer framer_;
  bool was_used_ = false;
  std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<Exchange>> calls_;
  rpc::Workers workers_;
};

}  // namespace cordon::sdk
