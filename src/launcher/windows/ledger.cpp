#include "launcher/windows/ledger.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "base/windows/pure/identity.hpp"
#include "launcher/windows/access_list.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_record_bytes = 32768;

std::string record_of(const std::string& ledger, const std::string& workspace) {
  return base::child_of(ledger, win::workspace_sid(workspace));
}

/// One path to a line. No Windows path has a line break.
std::vector<std::string> paths_in(const std::string& record) {
  const std::string text = base::read_file(record, max_record_bytes).value_or("");
  const std::vector<std::string_view> lines = base::split(text, '\n');
  return {lines.begin(), lines.end()};
}

/// Windows changes the top of a tree first, so its list does not show whether a change reached the bottom.
/// This file exists until one has.
std::string unfinished_mark(const std::string& ledger, const std::string& path) {
  return record_of(ledger, path) + ".unfinished";
}

Result<> set_mark(const std::string& mark) {
  CORDON_TRY(base::make_directories(base::parent_of(mark), 0700));
  return base::write_file(mark, "");
}

Result<Release> release_one(const std::string& ledger, const std::string& path) {
  // A link that has taken a workspace's place has no entry of its own.
  if (!base::exists(path) || base::kind_of(path) == base::FileKind::link) return Release::path_gone;
  const AccessList list = CORDON_TRY(AccessList::open(path));
  const AccessList::Turn turn = CORDON_TRY(list.take_turn());
  const std::string mark = unfinished_mark(ledger, path);
  if (!CORDON_TRY(list.names(win::is_own_sid))) {
    if (!base::exists(mark)) return Release::no_entry;
    // Gives Windows a change to carry down again.
    if (const Result<> added = list.allow(win::workspace_sid(path)); !added) {
      if (added.error().code != codes::sandbox_unavailable) return std::unexpected(added.error());
      CORDON_TRY(base::remove_tree(mark));
      return Release::no_entry;
    }
  }
  CORDON_TRY(set_mark(mark));
  CORDON_TRY(list.revoke(win::is_own_sid));
  CORDON_TRY(base::remove_tree(mark));
  return Release::removed;
}

}  // namespace

Result<> record_workspace(const std::string& ledger, const std::vector<std::string>& paths) {
  const std::string record = record_of(ledger, paths[0]);
  const std::vector<std::string> known = paths_in(record);
  std::vector<std::string> all = paths;
  for (const std::string& path : known) {
    base::add_once(all, path);
  }
  if (all == known) return {};
  CORDON_TRY(base::make_directories(ledger, 0700));
  return base::write_file(record, base::join(all, "\n"));
}

Result<> allow_lastingly(const std::string& ledger, const std::string& path, const std::string& sid) {
  const auto is_it = [&](std::string_view each) { return each == sid; };
  const AccessList list = CORDON_TRY(AccessList::open(path));
  const AccessList::Turn turn = CORDON_TRY(list.take_turn());
  const std::string mark = unfinished_mark(ledger, path);
  if (CORDON_TRY(list.names(is_it)) && !base::exists(mark)) return {};
  CORDON_TRY(set_mark(mark));
  CORDON_TRY(list.revoke(is_it));
  CORDON_TRY(list.allow(sid));
  return base::remove_tree(mark);
}

std::vector<std::string> recorded_workspaces(const std::string& ledger) {
  std::vector<std::string> workspaces;
  for (const std::string& name : base::list_directory(ledger)) {
    const std::vector<std::string> paths = paths_in(base::child_of(ledger, name));
    if (!paths.empty() && name == win::workspace_sid(paths[0])) workspaces.push_back(paths[0]);
  }
  std::ranges::sort(workspaces);
  return workspaces;
}

Result<Release> release_path(const std::string& ledger, const std::string& path) {
  const std::string record = record_of(ledger, path);
  const Release outcome = CORDON_TRY(release_one(ledger, path));
  for (const std::string& other : paths_in(record)) {
    if (other != path) CORDON_TRY(release_one(ledger, other));
  }
  CORDON_TRY(base::remove_tree(record));
  return outcome;
}

}  // namespace cordon::launcher
