#include "launcher/linux/watch/decode.hpp"

#include <arpa/inet.h>
#include <linux/audit.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>

#include "base/result.hpp"

// Lets CORDON_TRY pass an errno value along.
namespace cordon::base {
template <class T>
T take_value(std::expected<T, int>&& result) {
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}
}  // namespace cordon::base

namespace cordon::launcher {
namespace {

template <class T = void>
using Decoded = std::expected<T, int>;

constexpr std::size_t page_size = 4096;

class Decoder {
 public:
  Decoder(const Syscall& entry, const seccomp_data& raw, const ReadMemory& read)
      : entry_(entry), raw_(raw), read_(read), is_32_bit_((raw.arch & __AUDIT_ARCH_64BIT) == 0) {}

  Decoded<Call> decode() {
    call_.action = entry_.action;
    if (entry_.flags >= 0) call_.flags = argument(entry_.flags);
    call_.target.follow = !entry_.is(Layout::no_follow);
    call_.source.follow = false;
    CORDON_TRY(read_details());
    CORDON_TRY(read_name(entry_.target, call_.target,
                         changes_metadata(call_.action) || call_.action == Action::execute));
    CORDON_TRY(read_name(entry_.source, call_.source, call_.action == Action::link));
    return std::move(call_);
  }

  [[nodiscard]] Decoded<std::vector<std::string>> read_arguments() const {
    const std::size_t max_argument_bytes = std::size_t{32} * getpagesize();
    constexpr std::size_t max_bytes = 6 << 20;
    const std::size_t pointer_bytes = is_32_bit_ ? 4 : 8;
    std::vector<std::string> words;
    for (std::uint64_t address = 0, bytes = 0; bytes <= max_bytes;) {
      if (value() != 0)
        CORDON_TRY(read_into(value() + words.size() * pointer_bytes, &address, pointer_bytes));
      if (address == 0) return words;
      words.push_back(CORDON_TRY(read_text(address, max_argument_bytes, E2BIG)));
      bytes += words.back().size() + pointer_bytes;
    }
    return std::unexpected(E2BIG);
  }

 private:
  [[nodiscard]] std::uint64_t argument(int position) const {
    return is_32_bit_ ? static_cast<std::uint32_t>(raw_.args[position]) : raw_.args[position];
  }
  [[nodiscard]] std::uint64_t value(int offset = 0) const { return argument(entry_.value + offset); }

  Decoded<> read_into(std::uint64_t address, void* buffer, std::size_t size) const {
    const int error = size == 0 ? 0 : read_(address, {static_cast<char*>(buffer), size});
    if (error != 0) return std::unexpected(error);
    return {};
  }

  template <class T>
  Decoded<T> read_object(std::uint64_t address) const {
    T object{};
    CORDON_TRY(read_into(address, &object, sizeof object));
    return object;
  }

  Decoded<> read_bytes(std::uint64_t address, std::uint64_t size, std::size_t limit) {
    if (size > limit) return std::unexpected(E2BIG);
    call_.bytes.resize(size);
    return read_into(address, call_.bytes.data(), size);
  }

  /// Never reads across a page, since the next may be unmapped.
  Decoded<std::string> read_text(std::uint64_t address, std::size_t limit, int too_long) const {
    std::string text;
    while (text.size() < limit) {
      std::array<char, 256> piece;
      const std::size_t size =
          std::min({piece.size(), limit - text.size(), page_size - (address + text.size()) % page_size});
      CORDON_TRY(read_into(address + text.size(), piece.data(), size));
      const std::size_t length = strnlen(piece.data(), size);
      text.append(piece.data(), length);
      if (length < size) return text;
    }
    return std::unexpected(too_long);
  }

  Decoded<> read_name(Operand operand, Name& name, bool may_be_empty) {
    if (operand.directory >= 0) name.directory = static_cast<int>(argument(operand.directory));
    if (operand.path < 0) {
      if (operand.directory >= 0) name.form = Name::Form::open_descriptor;
      return {};
    }
    const std::uint64_t address = argument(operand.path);
    if (address == 0 && call_.action == Action::utimensat && name.directory != AT_FDCWD) {
      if (at_flags_ != 0) return std::unexpected(EINVAL);
      name.form = Name::Form::open_descriptor;
      return {};
    }
    const bool empty_allowed = may_be_empty && (at_flags_ & AT_EMPTY_PATH) != 0;
    // The calls of Linux 6.13 and later take an empty or null path as "this open file".
    const bool is_recent = entry_.native > fchmodat2_number;
    if (address != 0 || !empty_allowed || !is_recent)
      name.path = CORDON_TRY(read_text(address, PATH_MAX, ENAMETOOLONG));
    if (!name.path.empty()) return {};
    if (!empty_allowed) return std::unexpected(ENOENT);
    name.form =
        is_recent && name.directory != AT_FDCWD ? Name::Form::open_descriptor : Name::Form::any_descriptor;
    return {};
  }

  Decoded<> read_details() {
    if (changes_metadata(entry_.action)) return read_metadata();
    switch (entry_.action) {
      case Action::open_how: {
        const auto how = CORDON_TRY(read_object<open_how>(value()));
        note_open(how.flags, how.mode);
        call_.number = static_cast<std::int64_t>(how.resolve);
        break;
      }
      case Action::creat:
        note_open(O_WRONLY | O_CREAT | O_TRUNC, value());
        break;
      case Action::open:
        note_open(call_.flags, value());
        break;
      case Action::symlink:
        call_.bytes = CORDON_TRY(read_text(value(), PATH_MAX, ENAMETOOLONG));
        break;
      case Action::unlink:
        if ((call_.flags & AT_REMOVEDIR) != 0) call_.action = Action::rmdir;
        break;
      case Action::mkdir:
      case Action::mknod:
        call_.mode = value();
        break;
      case Action::execute:
        at_flags_ = call_.flags;
        break;
      case Action::link:
        at_flags_ = call_.flags;
        call_.source.follow = (call_.flags & AT_SYMLINK_FOLLOW) != 0;
        break;
      case Action::bind:
      case Action::connect:
      case Action::send_to:
        return read_address();
      default:
        break;
    }
    return {};
  }

  void note_open(std::uint32_t flags, std::uint32_t mode) {
    call_.mode = mode;
    call_.action = Action::open;
    call_.flags = flags;
    call_.target.follow = (flags & O_NOFOLLOW) == 0 && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
  }

  Decoded<> read_metadata() {
    at_flags_ = std::exchange(call_.flags, 0);
    if ((at_flags_ & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0) return std::unexpected(EINVAL);
    if ((at_flags_ & AT_SYMLINK_NOFOLLOW) != 0) call_.target.follow = false;
    switch (entry_.action) {
      case Action::truncate:
        call_.number = !is_32_bit_               ? static_cast<std::int64_t>(value())
                       : entry_.is(Layout::wide) ? static_cast<std::int64_t>(value() | value(1) << 32)
                                                 : static_cast<std::int32_t>(value());
        if (call_.number < 0) return std::unexpected(EINVAL);
        return {};
      case Action::chmod:
        call_.number = static_cast<std::uint16_t>(value());
        return {};
      case Action::chown:
        call_.user = id(value());
        call_.group = id(value(1));
        return {};
      case Action::set_file_flags:
        return read_bytes(value(), value(1), page_size);
      case Action::ioctl:
        return read_ioctl();
      case Action::utime:
      case Action::utimes:
      case Action::utimensat:
        return read_times();
      default:
        return read_attribute();
    }
  }

  [[nodiscard]] std::uint32_t id(std::uint64_t raw) const {
    if (!entry_.is(Layout::short_ids)) return raw;
    return (raw & 0xffff) == 0xffff ? UINT32_MAX : raw & 0xffff;
  }

  Decoded<> read_ioctl() {
    for (const Ioctl& known : flag_ioctls()) {
      if (known.request != static_cast<std::uint32_t>(value())) continue;
      call_.number = is_32_bit_ ? known.native_request : known.request;
      return read_bytes(value(1), known.size, page_size);
    }
    return std::unexpected(ENOTTY);
  }

  Decoded<> read_times() {
    call_.action = Action::utimensat;
    if (value() == 0) return {};
    const bool seconds_only = entry_.action == Action::utime;
    const std::size_t width = is_32_bit_ && !entry_.is(Layout::wide) ? 4 : 8;
    std::array<char, 32> packed{};
    CORDON_TRY(read_into(value(), packed.data(), width * (seconds_only ? 2 : 4)));
    const auto field = [&](std::size_t index) {
      std::int64_t wide = 0;
      std::memcpy(&wide, &packed.at(index * width), width);
      return width == 4 ? static_cast<std::int32_t>(wide) : wide;
    };
    std::array<timespec, 2> times{};
    for (std::size_t i = 0; i < 2; ++i) {
      times[i] = seconds_only ? timespec{field(i), 0} : timespec{field(2 * i), field(2 * i + 1)};
      if (entry_.is(Layout::wide)) times[i].tv_nsec &= 0xffffffff;
      if (entry_.action != Action::utimes) continue;
      if (times[i].tv_nsec < 0 || times[i].tv_nsec >= 1'000'000) return std::unexpected(EINVAL);
      times[i].tv_nsec *= 1000;
    }
    call_.times = times;
    return {};
  }

  Decoded<> read_attribute() {
    call_.attribute = CORDON_TRY(read_text(value(), XATTR_NAME_MAX + 1, ERANGE));
    if (call_.attribute.empty()) return std::unexpected(ERANGE);
    if (entry_.action == Action::remove_attribute) return {};
    if (entry_.action == Action::set_attribute) {
      call_.flags = value(3);
      return read_bytes(value(1), value(2), XATTR_SIZE_MAX);
    }
    struct Packed {
      std::uint64_t value;
      std::uint32_t size;
      std::uint32_t flags;
    };
    if (value(2) < sizeof(Packed)) return std::unexpected(EINVAL);
    CORDON_TRY(read_bytes(value(1), value(2), page_size));
    if (call_.bytes.find_first_not_of('\0', sizeof(Packed)) != std::string::npos)
      return std::unexpected(E2BIG);
    Packed packed{};
    std::memcpy(&packed, call_.bytes.data(), sizeof packed);
    call_.action = Action::set_attribute;
    call_.flags = packed.flags;
    return read_bytes(packed.value, packed.size, XATTR_SIZE_MAX);
  }

  Decoded<> read_address() {
    if (entry_.action == Action::send_to && value() == 0) return {};
    sockaddr_storage storage{};
    const auto size = static_cast<std::uint32_t>(value(1));
    if (size < sizeof(sa_family_t) || size > sizeof storage) return std::unexpected(EINVAL);
    CORDON_TRY(read_into(value(), &storage, size));
    call_.address.family = storage.ss_family;
    if (storage.ss_family != AF_UNIX) call_.bytes.assign(reinterpret_cast<const char*>(&storage), size);
    if (storage.ss_family == AF_UNIX) {
      if (size > sizeof(sockaddr_un)) return std::unexpected(EINVAL);
      const std::string_view name(reinterpret_cast<const sockaddr_un&>(storage).sun_path,
                                  size - sizeof(sa_family_t));
      if (name.empty() || name[0] == '\0') {
        call_.address.exact_name = name;
        call_.address.text = name.empty() ? "@" : name.substr(0, name.find_last_not_of('\0') + 1);
        std::ranges::replace(call_.address.text, '\0', '@');
        if (call_.address.text.empty()) call_.address.text = "@";
      } else {
        call_.target.path = name.substr(0, name.find('\0'));
        call_.target.follow = entry_.action != Action::bind;
      }
    } else if (storage.ss_family == AF_INET) {
      const auto& address = reinterpret_cast<const sockaddr_in&>(storage);
      note_internet(AF_INET, &address.sin_addr, address.sin_port);
    } else if (storage.ss_family == AF_INET6) {
      const auto& address = reinterpret_cast<const sockaddr_in6&>(storage);
      const bool is_mapped = IN6_IS_ADDR_V4MAPPED(&address.sin6_addr);
      note_internet(is_mapped ? AF_INET : AF_INET6, &address.sin6_addr.s6_addr[is_mapped ? 12 : 0],
                    address.sin6_port);
    }
    return {};
  }

  void note_internet(int family, const void* address, in_port_t port) {
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    inet_ntop(family, address, buffer.data(), buffer.size());
    const std::string host = buffer.data();
    call_.address.is_loopback =
        host.starts_with("127.") || host == "0.0.0.0" || host == "::1" || host == "::";
    call_.address.port = ntohs(port);
    call_.address.text =
        (family == AF_INET ? host : "[" + host + "]") + ":" + std::to_string(call_.address.port);
  }

  const Syscall& entry_;
  const seccomp_data& raw_;
  const ReadMemory& read_;
  bool is_32_bit_;
  std::uint32_t at_flags_ = 0;
  Call call_;
};

}  // namespace

std::expected<Call, int> decode(const Syscall& entry, const seccomp_data& raw, const ReadMemory& read) {
  return Decoder(entry, raw, read).decode();
}

Decoded<std::vector<std::string>> decode_arguments(const Syscall& entry, const seccomp_data& raw,
                                                   const ReadMemory& read) {
  // Arguments lie side by side, so each page is fetched once.
  constexpr std::size_t max_pages = 16;
  std::map<std::uint64_t, std::array<char, page_size>> pages;
  const ReadMemory read_by_page = [&](std::uint64_t address, std::span<char> buffer) {
    const std::size_t offset = address % page_size;
    if (offset + buffer.size() > page_size) return read(address, buffer);
    if (pages.size() == max_pages) pages.clear();
    const auto [page, is_new] = pages.try_emplace(address - offset);
    const int error = is_new ? read(page->first, page->second) : 0;
    std::memcpy(buffer.data(), page->second.data() + offset, buffer.size());
    return error;
  };
  return Decoder(entry, raw, read_by_page).read_arguments();
}

}  // namespace cordon::launcher
