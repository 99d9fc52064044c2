#include "execution/sandbox/linux/shown_files.hpp"

#include <sys/stat.h>

#include <optional>
#include <utility>

#include "base/listing.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/private_home.hpp"

namespace cordon::sandbox {
namespace {

constexpr std::size_t max_neighbours = 1000;

std::vector<ShownFile> shown_in_home(const policy::PrivateHome& home, const protocol::FileRules& rules) {
  std::vector<ShownFile> files;
  base::PathSet apart(rules.hide);
  for (const std::string& root : rules.write) apart.insert(root);
  for (const auto& [path, syntax] : home.settings) {
    const bool has_copy = home.rules.has_copy_of(path);
    const bool has_secret = base::contains(home.with_secrets, path);
    files.push_back({path, ShownFile::Role::settings,
                     has_copy || has_secret ? base::FileIdentity::of(path) : base::FileIdentity(), syntax,
                     has_copy && !has_secret});
    apart.insert(path);
  }
  const base::PathSet overlaid(rules.overlaid());
  for (const std::string& path : home.rules.shown) {
    if (!apart.has_any_within(path) && !overlaid.covers(path))
      files.push_back({path, ShownFile::Role::in_home, base::FileIdentity::of(path)});
  }
  return files;
}

/// Only names that are there now: a later one may be the draft of a hidden file.
std::vector<ShownFile> neighbours_of_hidden(const ConfinedPolicy& confined,
                                            const protocol::FileRules& rules) {
  const std::string home = policy::own_home();
  const base::PathSet roots(rules.write);
  const base::PathSet overlaid(rules.overlaid());
  std::set<std::string> directories;
  for (const std::string& path : home.empty() ? std::vector<std::string>() : rules.hide) {
    if (roots.covers(path)) continue;
    for (std::string above = base::parent_of(path);
         base::is_within(above, home) && directories.insert(above).second;)
      above = base::parent_of(above);
  }
  std::vector<ShownFile> files;
  for (const std::string& directory : directories) {
    for (const auto& [name, kind] :
         base::read_listing(directory, max_neighbours).value_or(base::Listing()).entries) {
      const std::string path = base::child_of(directory, name);
      if (kind == base::FileKind::regular && !roots.covers(path) && !overlaid.covers(path) &&
          confined.may_read(path).allowed)
        files.push_back({path, ShownFile::Role::neighbour, base::FileIdentity::of(path)});
    }
  }
  return files;
}

}  // namespace

ShownFiles ShownFiles::of(const ConfinedPolicy& confined, const protocol::FileRules& rules) {
  const policy::PrivateHome* home = confined.private_home();
  return {.files = home != nullptr ? shown_in_home(*home, rules) : neighbours_of_hidden(confined, rules)};
}

void ShownFiles::add_to(WatchedChanges& changes) const {
  for (const ShownFile& file : files) changes.paths[file.path] |= file.role == ShownFile::Role::settings;
}

std::vector<protocol::Mend> ShownFiles::look(const protocol::BackendFeatures& features, ViewLapses& lapses) {
  using enum ShownFile::Role;
  const bool has_mounts = protocol::uses_mounts(features.backend);
  std::vector<protocol::Mend> mends;
  for (ShownFile& file : files) {
    const base::FileIdentity before = std::exchange(file.seen, base::FileIdentity::of(file.path));
    const bool is_new = !file.seen.is_same_file(before);
    if (!file.seen.exists() || S_ISLNK(file.seen.mode)) continue;
    if (!is_new && (file.role != settings || file.seen == before)) continue;
    if (!has_mounts && is_new && (file.role != settings || std::exchange(file.is_original, false)))
      base::add_once(lost, file.path);
    if (file.role == settings) {
      const std::optional<std::string> text = policy::read_settings(file.path);
      std::optional<std::string> copy = text ? policy::without_tokens(*text, file.syntax) : std::nullopt;
      if (!has_mounts && file.is_original && (!copy || copy != text)) lapses.changed.insert(file.path);
      if (copy) mends.push_back({protocol::Mend::Kind::copy, file.path, *std::move(copy)});
    } else if (file.role == in_home || (features.landlock_abi > 0 && S_ISREG(file.seen.mode))) {
      mends.push_back({protocol::Mend::Kind::show, file.path});
    }
  }
  return mends;
}

std::string ShownFiles::note_on_lost() const {
  if (lost.empty()) return "";
  return base::concat(
      some_of({lost.begin(), lost.end()}),
      " changed while the command ran, and Landlock cannot show it the new file; start it again");
}

}  // namespace cordon::sandbox
