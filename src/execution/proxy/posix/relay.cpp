#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/result.hpp"
#include "execution/proxy/failure.hpp"
#include "execution/proxy/posix/nonblocking.hpp"
#include "execution/proxy/socket.hpp"

namespace cordon::proxy {
namespace {

constexpr std::size_t buffer_size = std::size_t{256} << 10;
// For a server to take more of what a client sent before it was cut off.
constexpr std::chrono::seconds last_chance{2};

// One direction. It reads only when it has nothing left to write, which is all the back-pressure needed.
class Flow {
 public:
  Flow(Socket& from, Socket& to, const Filter& filter) : from_(from), to_(to), filter_(filter) {
    to_.set_resets_on_close(true);
  }

  [[nodiscard]] bool is_open() const { return open_; }
  /// All was passed on, and then an orderly end.
  [[nodiscard]] bool is_whole() const { return whole_; }
  void close() {
    open_ = false;
    if (whole_) from_.undelivered.reset();
  }

  [[nodiscard]] pollfd awaited() const {
    if (!open_) return {-1, 0, 0};
    return pending_.empty() ? pollfd{from_.descriptor.get(), POLLIN, 0}
                            : pollfd{to_.descriptor.get(), POLLOUT, 0};
  }

  /// `bytes` must stay valid until they are written.
  Result<> queue(std::string_view bytes) {
    pending_ = filter_ ? CORDON_TRY(filter_(bytes)) : bytes;
    return {};
  }

  /// Once the awaited event has come.
  Result<> advance(Flow& opposite) {
    if (pending_.empty()) {
      const ssize_t count = from_.receive_some(buffer_.get(), buffer_size);
      if (count < 0 && should_retry()) return {};
      if (count <= 0) {
        whole_ = count == 0;
        if (whole_) {
          to_.set_resets_on_close(false);
          shutdown(to_.descriptor.get(), SHUT_WR);
        } else {
          // A peer that only ended its output still listens; one that failed does not.
          opposite.close();
        }
        close();
        return {};
      }
      CORDON_TRY(queue({buffer_.get(), static_cast<std::size_t>(count)}));
    }
    if (!pending_.empty()) write_pending();
    return {};
  }

 private:
  void write_pending() {
    const ssize_t count = to_.send_some(pending_);
    if (count >= 0) {
      pending_.remove_prefix(count);
    } else if (!should_retry()) {
      // The opposite flow goes on: a server may answer and close before it has read an upload.
      open_ = false;
    }
  }

  Socket& from_;
  Socket& to_;
  const Filter& filter_;
  std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(buffer_size);
  std::string_view pending_;
  bool open_ = true;
  bool whole_ = false;
};

}  // namespace

Result<> relay(Socket& client, Socket& server, const Filter& to_server, const Filter& to_client,
               Clock::duration idle) {
  Flow up(client, server, to_server);
  Flow down(server, client, to_client);
  CORDON_TRY(up.queue(client.unread));
  CORDON_TRY(down.queue(server.unread));
  while (up.is_open() || down.is_open()) {
    // Asked for no event, the client still tells when it was reset or shut down.
    std::array watched{up.awaited(), down.awaited(),
                       pollfd{down.is_open() ? client.descriptor.get() : -1, 0, 0}};
    if (!wait_for(watched, Clock::now() + idle))
      return fail(failure::timed_out, "the connection was idle too long");
    if (watched[2].revents != 0) {
      down.close();
      idle = last_chance;
    }
    if (watched[0].revents != 0) CORDON_TRY(up.advance(down));
    if (watched[1].revents != 0 && down.is_open()) CORDON_TRY(down.advance(up));
  }
  if (up.is_whole() && down.is_whole()) return {};
  client.cut();
  server.cut();
  return fail(failure::reset, "the connection was reset");
}

}  // namespace cordon::proxy
