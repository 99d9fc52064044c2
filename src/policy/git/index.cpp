#include "policy/git/index.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "policy/git/numbers.hpp"

namespace cordon::policy::git {
namespace {

constexpr std::size_t header_size = 12;
constexpr std::size_t stat_size = 40;
constexpr std::size_t max_entry_size = 4200;
constexpr std::size_t piece_size = 16 << 10;
constexpr std::uint64_t max_index_size = 1 << 30;
constexpr std::uint32_t length_mask = 0xfff;
constexpr std::uint32_t extended_flag = 0x4000;

bool is_entry_mode(std::uint32_t mode) {
  return mode == 0100644 || mode == 0100755 || mode == 0120000 || mode == 0160000 || mode == 040000;
}

class IndexReader {
 public:
  explicit IndexReader(const Index& index) : index_(index), piece_(index.read(0, piece_size)) {
    if (piece_.size() < header_size || !piece_.starts_with("DIRC")) return;
    version_ = big_endian(piece_, 4);
    if (version_ >= 2 && version_ <= 4) left_ = big_endian(piece_, 8);
  }

  [[nodiscard]] const IndexEntry& entry() const { return entry_; }

  bool advance() {
    if (left_ == 0 || offset_ > max_index_size) return false;
    --left_;
    const std::size_t size = decode(bytes_at(offset_));
    offset_ += size;
    return size != 0;
  }

  /// Moves on to some entry that sorts before `name`, and close to it.
  void skip_towards(std::string_view name) {
    if (version_ == 4 || piece_.size() < piece_size) return;
    std::uint64_t step = piece_size;
    while (skip_if_before(name, step)) step *= 2;
    while ((step /= 2) >= piece_size) skip_if_before(name, step);
  }

 private:
  std::string_view bytes_at(std::uint64_t offset) {
    const bool is_last_piece = piece_.size() < piece_size;
    if (offset < start_ || (offset + max_entry_size > start_ + piece_size && !is_last_piece)) {
      start_ = offset;
      piece_ = index_.read(offset, piece_size);
    }
    return std::string_view(piece_).substr(std::min<std::uint64_t>(offset - start_, piece_.size()));
  }

  /// Entries start at multiples of eight. No name can pass for one, since a mode holds NUL bytes.
  bool skip_if_before(std::string_view name, std::uint64_t distance) {
    const std::uint64_t from = offset_ + distance;
    for (std::uint64_t at = from; at < std::min(from + max_entry_size, max_index_size); at += 8) {
      if (decode(bytes_at(at)) == 0) continue;
      if (entry_.name >= name) return false;
      offset_ = at;
      return true;
    }
    return false;
  }

  /// The size of the entry that starts `bytes`, or 0 if none does.
  std::size_t decode(std::string_view bytes) {
    std::size_t at = stat_size + index_.hash_size + 2;
    if (bytes.size() <= at || !is_entry_mode(big_endian(bytes, 24))) return 0;
    const std::uint32_t flags = big_endian(bytes, at - 2, 2);
    if ((flags & extended_flag) != 0) at += 2;
    // Version 4 starts a name with the number of bytes to drop from the end of the one before.
    const std::optional<std::uint64_t> dropped = version_ == 4 ? take_varint(bytes, at) : entry_.name.size();
    const std::size_t end = bytes.find('\0', at);
    if (!dropped || *dropped > entry_.name.size() || end == std::string_view::npos) return 0;
    entry_.name.resize(entry_.name.size() - *dropped);
    entry_.name += bytes.substr(at, end - at);
    if (entry_.name.size() > max_entry_size ||
        std::min<std::size_t>(entry_.name.size(), length_mask) != (flags & length_mask)) {
      return 0;
    }
    entry_.changed = {big_endian(bytes, 0), big_endian(bytes, 4)};
    entry_.inode = big_endian(bytes, 20);
    entry_.modified = big_endian(bytes, 8) * std::int64_t{1'000'000'000} + big_endian(bytes, 12);
    entry_.size = big_endian(bytes, 36);
    entry_.mode = big_endian(bytes, 24);
    entry_.object = bytes.substr(stat_size, index_.hash_size);
    entry_.flags = flags & ~length_mask;
    if ((flags & extended_flag) != 0)
      entry_.flags |= big_endian(bytes, stat_size + index_.hash_size + 2, 2) << 16;
    return version_ == 4 ? end + 1 : (end + 8) / 8 * 8;
  }

  const Index& index_;
  std::string piece_;
  std::uint64_t start_ = 0;
  std::uint64_t offset_ = header_size;
  std::uint32_t version_ = 0;
  std::uint32_t left_ = 0;
  IndexEntry entry_;
};

}  // namespace

Index index_from(PartReader read) {
  Index index{std::move(read)};
  if (first_entries(index, 1).empty() && !first_entries({index.read, 32}, 1).empty()) index.hash_size = 32;
  return index;
}

IndexEntry entry_from(const Index& index, std::string_view name) {
  IndexReader reader(index);
  reader.skip_towards(name);
  while (reader.advance()) {
    if (reader.entry().name >= name) return reader.entry();
  }
  return {};
}

bool lists_files_in(const Index& index, std::string_view directory) {
  const std::string prefix = base::concat(directory, "/");
  return entry_from(index, prefix).name.starts_with(prefix);
}

std::vector<IndexEntry> first_entries(const Index& index, std::size_t count) {
  std::vector<IndexEntry> entries;
  for (IndexReader reader(index); entries.size() < count && reader.advance();)
    entries.push_back(reader.entry());
  return entries;
}

}  // namespace cordon::policy::git
