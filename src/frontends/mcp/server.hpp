#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string_view>

#include "frontends/mcp/service.hpp"

namespace cordon::mcp {

/// One client's connection, apart from how its bytes travel. Calls run on threads of their own.
class Server {
 public:
  /// `send` gets the lines piece by piece, on a thread of its own. If it is stuck, it outlives the server.
  Server(Service service, std::function<void(std::string_view)> send);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  /// Cancels the calls that are left, and waits for them.
  ~Server();

  /// From one thread only. Waits neither for a call nor for a client that has stopped reading.
  void receive(std::string_view bytes);
  /// The client will send no more. Lets calls finish for up to `patience`, then cancels the rest.
  void finish(std::chrono::milliseconds patience);

 private:
  class Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace cordon::mcp
