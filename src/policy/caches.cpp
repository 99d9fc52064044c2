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

/// Inside another sandbox, which has a cache of its own, any change would only be refused.
bool is_confined_out_of(const std::string& cache_home) {
  return base::is_within(base::variable(cache_marker).value_or(""), cache_home);
}

constexpr std::string_view old_layer_prefix = "layer";

/// Makes the directory of layers, and moves those of all workspaces there, since any may hold a copy of a
/// file that is to be hidden.
void prepare_layers(const std::string& cache_home) {
  const std::string layers = layers_in(cache_home);
  const std::string mark = base::child_of(layers, layout_mark);
  if (!base::has_overlays || base::exists(mark) || is_confined_out_of(cache_home) ||
      !base::make_directories(layers, 0700) || !base::is_directory(layers))
    return;
  bool is_complete = true;
  for (const std::string& old : old_layers(cache_home)) {
    const std::string place = base::concat(base::child_of(layers, base::name_of(base::parent_of(old))),
                                           base::name_of(old).substr(old_layer_prefix.size()));
    if (base::is_layer_in_use(old)) {
      is_complete = false;
      continue;
    }
    // Without a witness, all that it got before the last restart would count as torn.
    for (const char* name : {carried_mark, witness_file}) std::ignore = base::create_file(old + name, "\n");
    is_complete &=
        base::move_idle_layer(old, base::exists(place) ? place + "-" + base::random_name() : place);
  }
  if (is_complete) std::ignore = base::create_file(mark, "");
}

}  // namespace

std::string usual_cache_home() {
  const std::optional<std::string> base = base::xdg_directory("XDG_CACHE_HOME", ".cache");
  return base ? base::child_of(*base, "cordon") : "";
}

std::string prepare_cache(const std::string& cache_home, const std::string& workspace) {
  prepare_layers(cache_home);
  // A collision is caught by the label.
  const WorkspaceCache cache{workspace, base::child_of(cache_home, base::stable_digest(workspace))};
  const std::string label = label_of(cache.entry);
  const base::FileKind kind = base::kind_of(label);
  const std::string owner =
      kind == base::FileKind::regular ? base::read_file(label, max_label).value_or("") : "";
  if (owner == workspace && base::is_directory(cache.data())) return cache.data();
  if (is_confined_out_of(cache_home)) return "";
  // The label is empty while another launch is writing it.
  const bool is_free = kind == base::FileKind::absent ||
                       (kind == base::FileKind::regular && (owner.empty() || owner == workspace));
  if (!is_free || base::kind_of(cache.entry) == base::FileKind::link ||
      !base::make_directories(cache.data(), 0700))
    return "";
  if (kind == base::FileKind::absent && !base::create_file(label, workspace) && !base::is_regular_file(label))
    return "";
  return base::is_directory(cache.data()) ? cache.data() : "";
}

std::vector<std::string> old_layers(const std::string& cache_home) {
  std::vector<std::string> layers;
  if (!base::has_overlays || base::exists(base::child_of(layers_in(cache_home), layout_mark))) return layers;
  for (const WorkspaceCache& cache : list_caches(cache_home)) {
    for (const std::string& name : base::list_directory(cache.entry)) {
      std::string path = base::child_of(cache.entry, name);
      if (name.starts_with(old_layer_prefix) && base::is_directory(path)) layers.push_back(std::move(path));
    }
  }
  return layers;
}

std::vector<std::string> layers_of(const std::string& entry) {
  const std::string directory = layers_in(base::parent_of(entry));
  std::vector<std::string> layers;
  for (const std::string& name : base::list_directory(directory)) {
    if (name.starts_with(base::name_of(entry))) layers.push_back(base::child_of(directory, name));
  }
  for (std::string& old : old_layers(base::parent_of(entry))) {
    if (base::is_within(old, entry)) layers.push_back(std::move(old));
  }
  return layers;
}

std::vector<WorkspaceCache> list_caches(const std::string& cache_home) {
  std::vector<WorkspaceCache> caches;
  for (const std::string& name : base::list_directory(cache_home)) {
    const std::string entry = base::child_of(cache_home, name);
    if (!base::is_directory(entry) || !base::is_regular_file(label_of(entry))) continue;
    caches.push_back({base::read_file(label_of(entry), max_label).value_or(""), entry});
  }
  std::ranges::sort(caches, {}, &WorkspaceCache::workspace);
  return caches;
}

}  // namespace cordon::policy
