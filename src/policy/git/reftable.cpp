#include "policy/git/reftable.hpp"

#include "policy/git/numbers.hpp"

namespace cordon::policy::git {
namespace {

constexpr std::uint64_t max_bytes_read = 256 << 20;
constexpr std::size_t block_head_size = 4;

enum class Found { yes, not_yet, no, damage };

class Search {
 public:
  explicit Search(std::string_view name) : name_(name) {}

  [[nodiscard]] const std::string& value() const { return value_; }

  Found in_table(const PartReader& read) {
    const std::string header = read(0, 28);
    if (header.size() < 28 || !header.starts_with("REFT") || (header[4] != 1 && header[4] != 2))
      return Found::damage;
    hash_size_ = header[4] == 2 && header.ends_with("s256") ? 32 : 20;
    const std::size_t padded_size = big_endian(header, 5, 3);
    // The first block has the header in it.
    for (std::uint64_t start = 0, skip = header[4] == 1 ? 24 : 28;; skip = 0) {
      const std::string head = read(start + skip, block_head_size);
      if (head.size() < block_head_size) return Found::damage;
      if (head[0] != 'r') return Found::no;
      const std::size_t size = big_endian(head, 1, 3);
      bytes_read_ += std::max(size, padded_size);
      if (bytes_read_ > max_bytes_read) return Found::damage;
      const std::string block = read(start, size + 1);
      if (block.size() <= size || size < skip + block_head_size + 2) return Found::damage;
      const Found found = in_block(std::string_view(block).substr(0, size), skip + block_head_size);
      if (found != Found::not_yet) return found;
      start += block.back() == '\0' ? std::max(size, padded_size) : size;
    }
  }

 private:
  Found in_block(std::string_view block, std::size_t at) {
    const std::size_t restarts_size = 2 + std::size_t{3} * big_endian(block, block.size() - 2, 2);
    if (restarts_size > block.size()) return Found::damage;
    block.remove_suffix(restarts_size);
    for (std::string key; at < block.size();) {
      const std::optional<std::uint64_t> shared = take_varint(block, at);
      const std::optional<std::uint64_t> length_and_type = take_varint(block, at);
      if (!shared || !length_and_type || *shared > key.size() || *length_and_type / 8 > block.size() - at)
        return Found::damage;
      key.resize(*shared);
      key += block.substr(at, *length_and_type / 8);
      at += *length_and_type / 8;
      // 0 is a deletion, 1 and 2 have that many ids, and 3 has a name.
      const std::uint64_t type = *length_and_type % 8;
      if (!take_varint(block, at) || type > 3) return Found::damage;
      const std::optional<std::uint64_t> length = type == 3 ? take_varint(block, at) : type * hash_size_;
      if (!length || *length > block.size() - at) return Found::damage;
      if (key > name_) return Found::no;
      if (key == name_) {
        value_ = type == 3 ? "ref: " : "";
        value_ += block.substr(at, type == 2 ? hash_size_ : *length);
        return Found::yes;
      }
      at += *length;
    }
    return Found::not_yet;
  }

  std::string_view name_;
  std::string value_;
  std::size_t hash_size_ = 0;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace

std::optional<std::string> look_up_ref(const std::vector<PartReader>& tables, std::string_view name) {
  Search search(name);
  for (std::size_t left = tables.size(); left-- > 0;) {
    const Found found = search.in_table(tables[left]);
    if (found == Found::damage) return std::nullopt;
    if (found == Found::yes) return search.value();
  }
  return "";
}

}  // namespace cordon::policy::git
