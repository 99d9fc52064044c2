#include "launcher/journal/step.hpp"

#include "base/codec.hpp"
#include "base/path.hpp"

namespace cordon::journal {

bool Header::covers(std::string_view path) const {
  const auto nearest = [&](const std::vector<std::string>& list) {
    std::size_t length = 0;
    for (const std::string& each : list) {
      if (base::is_within(path, each)) length = std::max(length, each.size());
    }
    return length;
  };
  const std::size_t root = nearest(roots);
  return root > 0 && root >= nearest(skipped);
}

void append_record(std::string& journal, Header& header) {
  base::put(journal += 'h', header);
}

[[gnu::flatten]] void append_record(std::string& journal, Change& change) {
  base::put(journal += 'c', change);
}

bool Journal::decode(std::string_view bytes) {
  if (!bytes.starts_with(format_mark)) return false;
  bytes.remove_prefix(format_mark.size());
  bool has_header = false;
  for (char kind = 0; base::take(bytes, kind);) {
    if (Header read; kind == 'h' && base::take(bytes, read)) {
      header = std::move(read);
      has_header = true;
    } else if (Change change; kind != 'c' || !base::take(bytes, change)) {
      break;
    } else if (change.kind == Change::Kind::none) {
      changes.erase(change.number);
    } else {
      Change& place = changes[change.number];
      place = std::move(change);
    }
  }
  return has_header;
}

std::string Journal::encode() {
  std::string bytes(format_mark);
  append_record(bytes, header);
  for (auto& [number, change] : changes) append_record(bytes, change);
  return bytes;
}

std::string kept_name(Kept kind, std::uint64_t number) {
  return static_cast<char>(kind) + std::to_string(number);
}

}  // namespace cordon::journal
