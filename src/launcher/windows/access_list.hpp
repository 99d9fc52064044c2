#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace cordon::launcher {

/// The access list of one file or directory, held by handle so that a move or a link cannot redirect a
/// change. Windows copies each change to everything below, which takes time in a large tree.
class AccessList {
 public:
  using Choice = std::function<bool(std::string_view sid)>;
  struct EndTurn {
    void operator()(void* mutex) const;
  };
  using Turn = std::unique_ptr<void, EndTurn>;

  /// Takes a resolved path.
  [[nodiscard]] static Result<AccessList> open(const std::string& path);

  /// Keeps other launches from changing the list, which is read and written whole. Turns nest.
  [[nodiscard]] Result<Turn> take_turn() const;
  /// Whether a chosen SID has an entry here, and not just by inheritance.
  [[nodiscard]] Result<bool> names(const Choice& chosen) const;
  /// Lets `sid` write and delete here and below. Changes nothing if it has its entry. Fails with
  /// SANDBOX_UNAVAILABLE only on a filesystem that keeps no entries.
  [[nodiscard]] Result<> allow(const std::string& sid) const;
  [[nodiscard]] Result<> revoke(const Choice& chosen) const;

 private:
  AccessList(base::Descriptor file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  base::Descriptor file_;
  std::string path_;
};

}  // namespace cordon::launcher
