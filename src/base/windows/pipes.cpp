#include "base/windows/pipes.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace cordon::win {

Result<std::size_t> write_without_waiting(int pipe, std::string_view bytes) {
  DWORD mode = PIPE_NOWAIT;
  CORDON_TRY(check(SetNamedPipeHandleState(handle_of(pipe), &mode, nullptr, nullptr), "set up a pipe"));
  // A piece that is larger than the room left may not be taken at all.
  const DWORD wanted = std::min<std::size_t>(bytes.size(), 4096);
  DWORD count = 0;
  if (wanted > 0)
    CORDON_TRY(check(WriteFile(handle_of(pipe), &bytes.front(), wanted, &count, nullptr), "write"));
  return count;
}

struct Inbox::State {
  static constexpr std::size_t max_pieces = 16;

  /// False if nobody will take it.
  bool post(Piece piece) {
    std::unique_lock lock(mutex);
    has_room.wait(lock, [this] { return closed || pieces.size() < max_pieces; });
    pieces.push_back(std::move(piece));
    return !closed && SetEvent(handle_of(ready)) != FALSE;
  }

  base::Descriptor ready;
  std::mutex mutex;
  std::condition_variable has_room;
  std::deque<Piece> pieces;
  bool closed = false;
};

Result<Inbox> Inbox::open() {
  auto state = std::make_shared<State>();
  state->ready = CORDON_TRY(make_event());
  return Inbox(std::move(state));
}

Inbox::~Inbox() {
  if (!state_) return;
  const std::scoped_lock lock(state_->mutex);
  state_->closed = true;
  state_->has_room.notify_all();
}

void Inbox::add(int source, base::Descriptor pipe) {
  ++open_sources_;
  // It holds all that it uses, and ends with the pipe.
  std::thread([state = state_, source, pipe = std::move(pipe)] {
    for (bool has_more = true; has_more;) {
      Piece piece{source, {}};
      has_more = base::read_some(pipe.get(), piece.bytes);
      has_more = state->post(std::move(piece)) && has_more;
    }
  }).detach();
}

HANDLE Inbox::ready() const {
  return handle_of(state_->ready);
}

std::optional<Inbox::Piece> Inbox::take(DWORD patience_ms) {
  if (WaitForSingleObject(ready(), patience_ms) != WAIT_OBJECT_0) return std::nullopt;
  const std::scoped_lock lock(state_->mutex);
  Piece piece = std::move(state_->pieces.front());
  state_->pieces.pop_front();
  if (state_->pieces.empty()) ResetEvent(ready());
  state_->has_room.notify_all();
  if (piece.bytes.empty()) --open_sources_;
  return piece;
}

std::optional<Inbox::Piece> Inbox::take_rest() {
  if (open_sources_ == 0 || patience_.count() <= 0) return std::nullopt;
  const auto started = std::chrono::steady_clock::now();
  std::optional<Piece> piece = take(patience_.count());
  patience_ -= std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - started);
  return piece;
}

}  // namespace cordon::win
