#include "execution/undo/posix/scan/scan.hpp"

#include <fcntl.h>

#include "base/path.hpp"
#include "execution/undo/posix/scan/differences.hpp"
#include "execution/undo/posix/stored_step.hpp"

namespace cordon::undo {

Scan::Scan(journal::Header header, std::vector<std::string> unread, std::string store,
           const HistorySettings& settings)
    : header_(std::move(header)),
      store_(std::move(store)),
      rules_{.skipped = std::move(unread), .max_names = settings.max_scanned_names} {
  header_.id = base::concat(scanned_prefix, base::random_name());
  rules_.skipped.insert(rules_.skipped.end(), {store_, "/dev", "/proc", "/sys"});
  for (const std::string& path : header_.skipped) {
    if (!header_.covers(path)) rules_.skipped.push_back(path);
  }
  base::PathSet taken;
  for (const std::string& root : header_.roots) {
    if ((!base::is_root(root) && header_.covers(base::parent_of(root))) || !taken.insert(root)) continue;
    Result<Baseline> baseline = Baseline::take(store_, root, rules_, settings);
    if (baseline) {
      roots_.emplace_back(root, *std::move(baseline));
    } else if (header_.gap.empty()) {
      header_.gap = base::concat("the scan left out ", base::quote(root), ": ", baseline.error().message);
    }
  }
  began_ = journal::current_time();
}

protocol::Saved Scan::finish() {
  // What a command has just made must not cost the copies of what it has destroyed.
  constexpr std::uint64_t allowed_growth = 4;
  rules_.time = WalkRules::Time::after;
  rules_.max_names *= allowed_growth;
  const Descriptor store(open(store_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const Descriptor everything = journal::open_root();
  journal::StepWriter step({store.get(), everything.get(), header_});
  for (const auto& [root, baseline] : std::exchange(roots_, {})) {
    const std::optional<Walked> now = walk_tree(root, baseline.top(), rules_);
    if (!now) step.note_gap(base::quote(root) + " has grown too far past max_scanned_names to be scanned");
    if (now && now->differs) record_differences(root, baseline, now->top, began_, store_, step);
  }
  step.end();
  return {step.has_begun() ? header_.id : "", step.header().gap};
}

}  // namespace cordon::undo
