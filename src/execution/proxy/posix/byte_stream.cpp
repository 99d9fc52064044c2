#include "execution/proxy/posix/byte_stream.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "base/text.hpp"
#include "execution/proxy/failure.hpp"
#include "execution/proxy/posix/nonblocking.hpp"
#include "execution/proxy/posix/openssl.hpp"

namespace cordon::proxy {
namespace {

constexpr std::size_t stream_buffer_size = std::size_t{128} << 10;

ssize_t receive_from(Socket& socket, char* buffer, std::size_t size) {
  if (socket.unread.empty()) return socket.receive_some(buffer, size);
  const std::size_t count = socket.unread.copy(buffer, size);
  socket.unread.erase(0, count);
  return static_cast<ssize_t>(count);
}

/// OpenSSL's own for sockets would miss `unread`, which holds the start of the handshake.
const BIO_METHOD* socket_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "cordon socket");
    BIO_meth_set_read(made, [](BIO* bio, char* buffer, int size) {
      BIO_clear_retry_flags(bio);
      const ssize_t count = receive_from(*static_cast<Socket*>(BIO_get_data(bio)), buffer, size);
      if (count < 0 && should_retry()) BIO_set_retry_read(bio);
      return static_cast<int>(count);
    });
    BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int size) {
      BIO_clear_retry_flags(bio);
      const ssize_t count =
          static_cast<Socket*>(BIO_get_data(bio))->send_some({bytes, static_cast<std::size_t>(size)});
      if (count < 0 && should_retry()) BIO_set_retry_write(bio);
      return static_cast<int>(count);
    });
    BIO_meth_set_ctrl(made,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

}  // namespace

bool ByteStream::awaits_after(int returned) {
  const int error = SSL_get_error(tls_.get(), returned);
  if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) return false;
  awaited_ |= error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  return true;
}

pollfd ByteStream::take_awaited() {
  return {socket_.descriptor.get(), std::exchange(awaited_, 0), 0};
}

Result<> ByteStream::start_tls(TlsConnection connection, Deadline deadline) {
  tls_ = std::move(connection);
  BIO* const bio = BIO_new(socket_method());
  if (bio == nullptr) return openssl_failure("set up TLS");
  BIO_set_data(bio, &socket_);
  BIO_set_init(bio, 1);
  SSL_set_bio(tls_.get(), bio, bio);
  while (true) {
    ERR_clear_error();
    const int returned = SSL_do_handshake(tls_.get());
    if (returned == 1) return {};
    if (!awaits_after(returned)) break;
    pollfd watched = take_awaited();
    if (Clock::now() >= deadline || !wait_for({&watched, 1}, deadline))
      return fail(failure::unreachable, "the TLS handshake timed out");
  }
  const long verdict = SSL_get_verify_result(tls_.get());
  if (verdict == X509_V_OK) return openssl_failure("finish the TLS handshake");
  return fail(failure::unreachable,
              base::concat("its certificate is not trusted: ", X509_verify_cert_error_string(verdict)));
}

std::string_view ByteStream::receive() {
  if (!buffer_) buffer_ = std::make_unique_for_overwrite<char[]>(stream_buffer_size);
  std::size_t filled = 0;
  while (input_ == Input::open && filled < stream_buffer_size) {
    const std::size_t room = stream_buffer_size - filled;
    if (tls_) ERR_clear_error();
    const ssize_t count = tls_ ? SSL_read(tls_.get(), &buffer_[filled], static_cast<int>(room))
                               : receive_from(socket_, &buffer_[filled], room);
    if (count > 0) {
      filled += count;
      continue;
    }
    if (tls_ ? awaits_after(static_cast<int>(count)) : count < 0 && should_retry()) {
      if (!tls_) awaited_ |= POLLIN;
      break;
    }
    const bool is_orderly =
        tls_ ? (SSL_get_shutdown(tls_.get()) & SSL_RECEIVED_SHUTDOWN) != 0 &&
                   SSL_get_error(tls_.get(), static_cast<int>(count)) == SSL_ERROR_ZERO_RETURN
             : count == 0;
    input_ = is_orderly ? Input::ended : Input::cut;
  }
  return {buffer_.get(), filled};
}

bool ByteStream::has_hung_up() {
  pollfd peer{socket_.descriptor.get(), POLLRDHUP, 0};
  if (poll(&peer, 1, 0) > 0) return true;
  awaited_ |= POLLRDHUP;
  return false;
}

void ByteStream::send_some(std::string_view& bytes) {
  while (takes_output_ && !bytes.empty()) {
    if (tls_) ERR_clear_error();
    const char* const start = std::to_address(bytes.begin());
    const ssize_t count =
        tls_ ? SSL_write(tls_.get(), start, static_cast<int>(bytes.size())) : socket_.send_some(bytes);
    if (count > 0) {
      bytes.remove_prefix(count);
      continue;
    }
    takes_output_ = tls_ ? awaits_after(static_cast<int>(count)) : should_retry();
    if (!tls_ && takes_output_) awaited_ |= POLLOUT;
    return;
  }
}

void ByteStream::end_output() {
  // Once: a peer that has stopped reading is not waited for.
  if (tls_ && takes_output_ && input_ != Input::cut && SSL_is_init_finished(tls_.get()) == 1)
    SSL_shutdown(tls_.get());
  shutdown(socket_.descriptor.get(), SHUT_WR);
  takes_output_ = false;
}

}  // namespace cordon::proxy
