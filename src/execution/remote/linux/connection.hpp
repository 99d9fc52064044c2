#pragma once

#include <map>
#include <thread>

#include "execution/remote/linux/client_process.hpp"

namespace cordon::remote {

/// The host's end of one connection. Once it is lost, every call on it fails. Thread-safe.
class Connection {
 public:
  Connection(std::string target, std::unique_ptr<ClientProcess> client);
  /// Waits for the server to end.
  ~Connection();

  /// A request that has been sent, and the frames that come for it. The connection must outlive it.
  class Call : public Exchange {
   public:
    Call(Connection& connection, std::uint64_t id);
    ~Call();

   private:
    Connection& connection_;
    const std::uint64_t id_;
  };

  [[nodiscard]] Result<std::unique_ptr<Call>> open(std::string_view request);

  /// Ends the connection, unless it is lost already, and returns its ENVIRONMENT_LOST.
  [[nodiscard]] Error give_up(std::string why);
  [[nodiscard]] bool is_lost();
  [[nodiscard]] std::chrono::milliseconds patience() const { return client_->channel->patience(); }

 private:
  [[nodiscard]] Result<> read_frames();
  void end(const Error& seen);

  const std::string target_;
  const std::unique_ptr<ClientProcess> client_;
  std::atomic<std::uint64_t> calls_made_{0};
  std::mutex mutex_;
  std::condition_variable ended_;
  std::map<std::uint64_t, Call*> calls_;
  /// Why the host gave up, if it did.
  std::string reason_;
  bool is_ending_ = false;
  std::optional<Error> loss_;
  std::jthread reader_;
};

}  // namespace cordon::remote
