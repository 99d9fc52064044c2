#include "policy/caches.hpp"

#include <tuple>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/overlays.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

constexpr std::size_t max_label = 8192;

std::string label_of(const std::string& entry) {
  return base::child_of(entry, "workspace");
}

}  // namespace

std::string usual_cache_home() {
  const std::optional<std::string> base = base::xdg_directory("XDG_CACHE_HOME", ".cache");
  return base ? base::child_of(*base, "cordon") : "";
}

std::string prepare_cache(const std::string& cache_home, const std::string& workspace) {
  // A collision is caught by the label.
  const WorkspaceCache cache{workspace, base::child_of(cache_home, base::stable_digest(workspace))};
  const std::string label = label_of(cache.entry);
  const base::FileKind kind = base::kind_of(label);
  const std::string owner =
      kind == base::FileKind::regular ? base::read_file(label, max_label).value_or("") : "";
  if (owner == workspace && base::kind_of(cache.data()) == base::FileKind::directory) return cache.data();
  // Inside another sandbox, which has a cache of its own, making one would only be refused.
  if (base::is_within(base::variable(cache_marker).value_or(""), cache_home)) return "";
  // The label is empty while another launch is writing it.
  const bool is_free = kind == base::FileKind::absent ||
                       (kind == base::FileKind::regular && (owner.empty() || owner == workspace));
  if (!is_free || base::kind_of(cache.entry) == base::FileKind::link ||
      !base::make_directories(cache.data(), 0700))
    return "";
  if (base::has_overlays) std::ignore = base::make_directories(layers_in(cache_home), 0700);
  if (kind == base::FileKind::absent && !base::create_file(label, workspace) &&
      base::kind_of(label) != base::FileKind::regular)
    return "";
  return base::kind_of(cache.data()) == base::FileKind::directory ? cache.data() : "";
}

std::vector<WorkspaceCache> list_caches(const std::string& cache_home) {
  std::vector<WorkspaceCache> caches;
  for (const std::string& name : base::list_directory(cache_home)) {
    const std::string entry = base::child_of(cache_home, name);
    if (base::kind_of(entry) != base::FileKind::directory ||
        base::kind_of(label_of(entry)) != base::FileKind::regular)
      continue;
    caches.push_back({base::read_file(label_of(entry), max_label).value_or(""), entry});
  }
  std::ranges::sort(caches, {}, &WorkspaceCache::workspace);
  return caches;
}

}  // namespace cordon::policy
