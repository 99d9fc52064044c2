#include "launcher/protocol/messages.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "base/descriptor.hpp"

// A message is its length, its place in the variant, and its fields. A number is eight bytes in this
// machine's order; a text or a list is its length and then its contents.

namespace cordon::protocol {
namespace {

using Number = std::uint64_t;

template <class T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept HasFields = requires(T& value) { value.fields(); };

constexpr Number highest(Backend /*kind*/) {
  return std::to_underlying(Backend::none);
}
constexpr Number highest(Noise /*kind*/) {
  return std::to_underlying(Noise::if_command_succeeds);
}
constexpr Number highest(Operation /*kind*/) {
  return std::to_underlying(Operation::install);
}
constexpr Number highest(Limit /*kind*/) {
  return std::to_underlying(Limit::processes);
}
constexpr Number highest(GuardStrength /*kind*/) {
  return std::to_underlying(GuardStrength::enforced);
}

struct Encoder {
  void put(Scalar auto value) {
    const auto number = static_cast<Number>(value);
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  void put(const std::string& text) {
    put(text.size());
    bytes += text;
  }
  template <class Value>
  void put(std::vector<Value>& list) {
    put(list.size());
    for (Value& value : list) put(value);
  }
  template <class Value>
  void put(std::map<std::string, Value>& map) {
    put(map.size());
    for (auto& [key, value] : map) {
      put(key);
      put(value);
    }
  }
  void put(HasFields auto& message) {
    std::apply([&](auto&... fields) { (put(fields), ...); }, message.fields());
  }

  std::string bytes;
};

struct Decoder {
  template <Scalar Value>
  bool take(Value& value) {
    Number number = 0;
    if (rest.size() < sizeof number) return false;
    std::memcpy(&number, rest.data(), sizeof number);
    rest.remove_prefix(sizeof number);
    if constexpr (std::is_enum_v<Value>) {
      if (number > highest(Value{})) return false;
    }
    value = static_cast<Value>(number);
    return true;
  }
  bool take(std::string& text) {
    Number size = 0;
    if (!take(size) || size > rest.size()) return false;
    text = rest.substr(0, size);
    rest.remove_prefix(size);
    return true;
  }
  template <class Value>
  bool take(std::vector<Value>& list) {
    return take_each([&] { return take(list.emplace_back()); });
  }
  template <class Value>
  bool take(std::map<std::string, Value>& map) {
    std::string key;
    return take_each([&] { return take(key) && take(map[key]); });
  }
  bool take(HasFields auto& message) {
    return std::apply([&](auto&... fields) { return (take(fields) && ...); }, message.fields());
  }

  bool take_each(const auto& take_one) {
    Number count = 0;
    if (!take(count)) return false;
    while (count > 0 && take_one()) --count;
    return count == 0;
  }

  template <std::size_t candidate = 0, class Message>
  bool take_alternative(Number index, Message& message) {
    if constexpr (candidate == std::variant_size_v<Message>) {
      return false;
    } else {
      return index == candidate ? take(message.template emplace<candidate>())
                                : take_alternative<candidate + 1>(index, message);
    }
  }

  std::string_view rest;
};

std::string encode_variant(auto& message) {
  Encoder body;
  body.put(message.index());
  std::visit([&](auto& alternative) { body.put(alternative); }, message);
  Encoder frame;
  frame.put(body.bytes);
  return std::move(frame.bytes);
}

void apply_refusal(Status& status, const Refusal& refusal) {
  const auto identity = [](const Refusal& r) { return std::tie(r.operation, r.path, r.program, r.noise); };
  for (Refusal& known : status.refusals) {
    if (identity(known) != identity(refusal)) continue;
    known.count = refusal.count;
    return;
  }
  status.refusals.push_back(refusal);
}

}  // namespace

std::string encode(Report report) {
  return encode_variant(report);
}

std::string encode(Instruction instruction) {
  return encode_variant(instruction);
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
  Decoder frame{std::string_view(bytes_).substr(taken_)};
  Number size = 0;
  if (is_broken_ || !frame.take(size) || size > frame.rest.size()) return std::nullopt;
  taken_ += sizeof size + size;

  Decoder body{frame.rest.substr(0, size)};
  Number index = 0;
  Message message;
  is_broken_ = !body.take(index) || !body.take_alternative(index, message) || !body.rest.empty();
  return is_broken_ ? std::nullopt : std::optional(std::move(message));
}

template class MessageReader<Report>;
template class MessageReader<Instruction>;

bool holds_cancel(MessageReader<Instruction>& reader) {
  bool found = false;
  while (const std::optional<Instruction> instruction = reader.next())
    found = found || std::holds_alternative<Cancel>(*instruction);
  return found;
}

void Status::apply(const Report& report) {
  if (const auto* started = std::get_if<Started>(&report)) {
    features = started->features;
    assessment = started->assessment;
  } else if (const auto* failed = std::get_if<Failed>(&report)) {
    failure = failed->error;
  } else if (const auto* refusal = std::get_if<Refusal>(&report)) {
    apply_refusal(*this, *refusal);
  } else if (const auto* more = std::get_if<Unlisted>(&report)) {
    unlisted.omitted += more->omitted;
    unlisted.unreadable += more->unreadable;
    unlisted.unjudged += more->unjudged;
    if (unlisted.unjudged_error == 0) unlisted.unjudged_error = more->unjudged_error;
    unlisted.interrupted += more->interrupted;
  } else if (const auto* step = std::get_if<Saved>(&report)) {
    saved.push_back(*step);
  } else if (const auto* note = std::get_if<Note>(&report)) {
    notes.push_back(note->text);
  } else if (const auto* ended = std::get_if<Ending>(&report)) {
    ending = *ended;
  }
}

bool Status::is_benign(const Refusal& refusal) const {
  return refusal.noise == Noise::always ||
         (refusal.noise == Noise::if_command_succeeds && (!ending || ending->wait_status == 0));
}

}  // namespace cordon::protocol
