#include "launcher/linux/watch/refusal_log.hpp"

#include <utility>

#include "base/text.hpp"

namespace cordon::launcher {

void RefusalLog::add(protocol::Refusal refusal) {
  const std::scoped_lock lock(mutex_);
  const bool is_noise = refusal.noise != protocol::Noise::no;
  std::string key = base::concat(refusal.operation, is_noise ? "~" : " ", refusal.program, "/", refusal.path);
  if (const auto known = listed_.find(key); known != listed_.end()) {
    ++known->second.count;
  } else if (is_noise ? listed_noise_ == max_listed_noise : listed_.size() - listed_noise_ == max_listed) {
    ++unlisted_.omitted;
  } else {
    if (is_noise) ++listed_noise_;
    report_(refusal);
    listed_.emplace(std::move(key), std::move(refusal));
  }
}

void RefusalLog::add_unreadable() {
  const std::scoped_lock lock(mutex_);
  ++unlisted_.unreadable;
  report_first_loss();
}

void RefusalLog::add_unjudged(int error) {
  const std::scoped_lock lock(mutex_);
  ++unlisted_.unjudged;
  unlisted_.unjudged_error = error;
  report_first_loss();
}

// At once, so that it is known even if the keeper never gets to finish.
void RefusalLog::report_first_loss() {
  if (!std::exchange(has_reported_loss_, true)) report_(std::exchange(unlisted_, {}));
}

void RefusalLog::finish(std::uint64_t interrupted) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, refusal] : listed_) {
    if (refusal.count > 1) report_(refusal);
  }
  unlisted_.interrupted = interrupted;
  if (unlisted_ != protocol::Unlisted{}) report_(unlisted_);
}

}  // namespace cordon::launcher
