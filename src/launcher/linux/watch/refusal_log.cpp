#include "launcher/linux/watch/refusal_log.hpp"

#include "base/text.hpp"

namespace cordon::launcher {

void RefusalLog::add(protocol::Refusal refusal) {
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

void RefusalLog::finish() const {
  for (const auto& [key, refusal] : listed_) {
    if (refusal.count > 1) report_(refusal);
  }
  report_(unlisted_);
}

}  // namespace cordon::launcher
