#include "execution/remote/linux/connection.hpp"

#include <csignal>

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::remote {

Connection::Connection(std::string target, std::unique_ptr<ClientProcess> client)
    : target_(std::move(target)), client_(std::move(client)) {
  reader_ = std::jthread([this] {
    // Signals are for the program's own threads.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    try {
      end(read_frames().error());
    } catch (const std::bad_alloc& error) {
      end(base::error_of(error));
    }
  });
}

Connection::~Connection() {
  client_->channel->close_output();
  std::unique_lock lock(mutex_);
  if (!ended_.wait_for(lock, patience(), [&] { return is_ending_; })) client_->channel->abandon();
}

Result<> Connection::read_frames() {
  for (;;) {
    Frame frame = CORDON_TRY(client_->channel->receive());
    const std::scoped_lock lock(mutex_);
    const auto call = calls_.find(frame.call);
    if (call != calls_.end() && !call->second->deliver(std::move(frame)))
      return fail(codes::environment_lost, "it sent more than was asked for");
  }
}

void Connection::end(const Error& seen) {
  std::unique_lock lock(mutex_);
  is_ending_ = true;
  const Error first = reason_.empty() ? seen : Error{.message = reason_};
  lock.unlock();
  const std::string cause = client_->finish(first);

  lock.lock();
  loss_ = {std::string(codes::environment_lost),
           base::concat("lost the connection to ", target_, ": ", cause)};
  for (const auto& [id, call] : calls_) call->close();
  ended_.notify_all();
}

Error Connection::give_up(std::string why) {
  std::unique_lock lock(mutex_);
  if (reason_.empty()) reason_ = std::move(why);
  client_->channel->abandon();
  ended_.wait(lock, [&] { return loss_.has_value(); });
  return *loss_;
}

bool Connection::is_lost() {
  const std::scoped_lock lock(mutex_);
  return is_ending_;
}

Result<std::unique_ptr<Connection::Call>> Connection::open(std::string_view request) {
  if (request.size() > max_frame_bytes) {
    return fail(codes::usage,
                base::concat("the request is larger than the ", std::to_string(max_frame_bytes >> 20),
                             " MiB that can be sent to ", target_));
  }
  auto call = std::make_unique<Call>(*this, ++calls_made_);
  call->send(Frame::Kind::request, request);
  return call;
}

Connection::Call::Call(Connection& connection, std::uint64_t id)
    : Exchange(*connection.client_->channel, id), connection_(connection), id_(id) {
  const std::scoped_lock lock(connection.mutex_);
  connection.calls_[id] = this;
  if (connection.loss_) close();
}

Connection::Call::~Call() {
  const std::scoped_lock lock(connection_.mutex_);
  connection_.calls_.erase(id_);
}

}  // namespace cordon::remote
