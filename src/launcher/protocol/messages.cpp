#include "launcher/protocol/messages.hpp"

#include <utility>

#include "base/codec.hpp"
#include "base/descriptor.hpp"

namespace cordon::protocol {
namespace {

constexpr std::size_t max_length_bytes = 10;

}  // namespace

std::string encode(const Report& report) {
  return base::encode(base::encode(report));
}

std::string encode(const Instruction& instruction) {
  return base::encode(base::encode(instruction));
}

std::string encode(const ProxyReport& report) {
  return base::encode(base::encode(report));
}

template <class Message>
void MessageReader<Message>::add(std::string_view bytes) {
  bytes_.erase(0, std::exchange(taken_, 0));
  if (!is_broken_) bytes_ += bytes;
}

template <class Message>
bool MessageReader<Message>::read_from(int descriptor) {
  bytes_.erase(0, std::exchange(taken_, 0));
  return !is_broken_ && base::read_some(descriptor, bytes_);
}

template <class Message>
std::optional<Message> MessageReader<Message>::next() {
  std::string_view rest = std::string_view(bytes_).substr(taken_);
  std::size_t size = 0;
  const bool must_have_length = rest.size() >= max_length_bytes;
  const bool has_length = base::take(rest, size);
  is_broken_ = is_broken_ || (has_length ? size > max_size_ : must_have_length);
  if (is_broken_ || !has_length || size > rest.size()) return std::nullopt;
  taken_ = bytes_.size() - rest.size() + size;
  std::optional<Message> message = base::decode<Message>(rest.substr(0, size));
  is_broken_ = !message;
  return message;
}

template class MessageReader<Report>;
template class MessageReader<Instruction>;
template class MessageReader<ProxyReport>;

}  // namespace cordon::protocol
