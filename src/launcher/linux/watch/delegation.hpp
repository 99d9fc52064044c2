#pragma once

#include <atomic>
#include <mutex>

#include "launcher/linux/watch/call_queue.hpp"
#include "launcher/linux/watch/resolve.hpp"
#include "launcher/linux/watch/saver.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

struct Watcher;

/// The directories in which the host is asked about each removal. Thread-safe.
class AskedDirectories {
 public:
  explicit AskedDirectories(std::vector<std::string> paths)
      : paths_(std::move(paths)), is_empty_(paths_.empty()) {}

  void add(const std::string& path);
  [[nodiscard]] bool empty() const { return is_empty_; }
  [[nodiscard]] bool holds(const std::string& path) const;
  [[nodiscard]] bool lists(const std::string& path) const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> paths_;
  std::atomic<bool> is_empty_;
};

/// Asks the host about a call that a guard stands in the way of, and has the front make it after a yes.
///
/// Such a call never goes on to the kernel, which would read its arguments again. What is asked about, and
/// then done, is a copy: of the names, of their directories' identities, and of a file's bytes.
class Delegation {
 public:
  /// Saves what a call is about to change, for undo.
  using Save = std::function<void(const Call&, const CallPaths&)>;

  Delegation(Watcher& watcher, Caller& caller, const Credentials& credentials, Save save)
      : watcher_(watcher), caller_(caller), credentials_(credentials), save_(std::move(save)) {}

  /// True for some calls that the rules allow, but that a mount or the host may be against. Quick for others.
  [[nodiscard]] bool may_concern(const Call& call) const;

  /// Absent if the call is to be treated by its `refusals`, to which a no may have added one.
  [[nodiscard]] std::optional<Response> decide(const Call& call, const Resolved& target,
                                               std::vector<protocol::Refusal>& refusals,
                                               std::uint64_t call_id);

  /// For a call that `paths` allow, and that a mount stands in the way of.
  [[nodiscard]] Response make(const Call& call, const Resolved& target, const Resolved& source,
                              const PathRules& paths) const;

 private:
  [[nodiscard]] bool concerns(const Call& call, const std::string& path) const;
  [[nodiscard]] protocol::DelegatedCall copy_call(const Call& call, const Resolved& target,
                                                  const Resolved& source, const PathRules& paths) const;
  void save_before(const Call& call, const protocol::DelegatedCall& copy) const;

  Watcher& watcher_;
  Caller& caller_;
  const Credentials& credentials_;
  Save save_;
};

}  // namespace cordon::launcher
