#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "calls/session/fold.hpp"

namespace cordon::session {

/// Either way an append outlives its process. `synced` also outlives a power cut, with all before it.
enum class Durability { written, synced };

/// How long to wait for another holder of a log before SESSION_BUSY.
inline constexpr std::chrono::milliseconds lock_patience{30'000};

/// One session's header and events. Safe across threads and processes.
class Log {
 public:
  using Decide = std::function<Result<std::vector<Draft>>(const Fold&)>;
  /// Given each checked record with its number.
  using Visit = std::function<void(EventNumber, std::string_view)>;

  explicit Log(SessionHeader header) : header_(std::move(header)) {}
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  virtual ~Log() = default;

  [[nodiscard]] const SessionHeader& header() const { return header_; }
  /// Costs the same however long the log is, unless something other than cordon has touched it.
  [[nodiscard]] virtual Result<Fold> read() = 0;
  /// Reads and checks every event. Holds no lock while `visit` runs.
  [[nodiscard]] virtual Result<Fold> scan(const Visit& visit) = 0;
  /// Appends what `decide` makes of the current fold, with no other append in between. Returns the new
  /// length.
  [[nodiscard]] virtual Result<EventNumber> append(Durability durability, const Decide& decide) = 0;

  /// Returns the event's number.
  [[nodiscard]] Result<EventNumber> add(Durability durability, Draft draft) {
    return append(durability, [&](const Fold&) { return std::vector{std::move(draft)}; });
  }

 private:
  SessionHeader header_;
};

/// Ids have been checked by the caller. An unknown one is SESSION_NOT_FOUND.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// All at once and durably. `fold` is that of `records`.
  [[nodiscard]] virtual Result<> create(const SessionHeader& header, const std::vector<std::string>& records,
                                        const Fold& fold) = 0;
  [[nodiscard]] virtual Result<std::shared_ptr<Log>> open(const std::string& id) = 0;
  [[nodiscard]] virtual Result<std::vector<std::string>> list() = 0;
  [[nodiscard]] virtual Result<> remove(const std::string& id) = 0;
};

/// Both keep their files in `directory`.
[[nodiscard]] std::unique_ptr<Store> jsonl_store(std::string directory);
[[nodiscard]] std::unique_ptr<Store> sqlite_store(std::string directory);

}  // namespace cordon::session
