#include "execution/undo/posix/stored_step.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

#include "base/encoding.hpp"
#include "base/path.hpp"
#include "execution/undo/posix/filing.hpp"

namespace cordon::undo {
std::string Origin::encode() const {
  return base::base64(base::encode(*this));
}

Result<Origin> Origin::decode(const std::string& text) {
  const std::string encoded = base::from_base64(text).value_or("");
  std::string_view rest = encoded;
  if (Origin origin; base::take(rest, origin)) return origin;
  return fail(codes::io_error, "a step's journal does not say whose it is");
}

void Summary::set_changes(const Changes& changes) {
  counts = {changes.created, changes.modified, changes.deleted, changes.moved, changes.in_git};
  for (const auto& [path, change, from] : changes.paths) paths.push_back({path, change, from});
  runs_outside = changes.runs_outside;
}

Changes Summary::changes(const std::string& top, std::size_t max_paths) const {
  Changes all{.created = counts[0],
              .modified = counts[1],
              .deleted = counts[2],
              .moved = counts[3],
              .in_git = counts[4],
              .complete = gap.empty(),
              .reason = gap,
              .scanned = is_scanned()};
  const auto here = [&](const std::string& path) { return relocated(path, origin.project.top, top); };
  for (std::size_t at = 0; at < std::min(max_paths, paths.size()); ++at)
    all.paths.push_back({here(paths[at].path), paths[at].change, here(paths[at].from)});
  all.paths_omitted = counts[0] + counts[1] + counts[2] + counts[3] + counts[4] - all.paths.size();
  for (const std::string& path : runs_outside) all.runs_outside.push_back(here(path));
  return all;
}

Result<StoredStep> StoredStep::read(const std::string& folder, std::uint64_t number) {
  std::string directory = base::child_of(folder, std::to_string(number));
  Result<Summary> summary = read_record<Summary>(base::child_of(directory, summary_name));
  if (summary) return StoredStep{number, std::move(directory), *std::move(summary)};
  if (base::is_regular_file(directory))
    return StoredStep{number, directory, CORDON_TRY(read_record<Summary>(directory)), State::pruned};
  if (base::exists(base::child_of(directory, summary_name))) return std::unexpected(summary.error());
  return sum_up(number, directory);
}

std::string StoredStep::kept(journal::Kept kind, const Change& change) const {
  return base::child_of(directory, journal::kept_name(kind, change.kept));
}

std::string StoredStep::contents_before(const Change& change) const {
  for (const auto& [has, kind] :
       {std::pair(change.has_copy, journal::Kept::copy), std::pair(change.has_link, journal::Kept::link)}) {
    if (has && base::is_regular_file(kept(kind, change))) return kept(kind, change);
  }
  return "";
}

std::string StoredStep::contents_after(const Change& change) const {
  const std::string path = kept(journal::Kept::result, change);
  return change.has_result && change.digest != 0 && digest_at(path) == change.digest ? path : "";
}

std::string relocated(const std::string& path, const std::string& from, const std::string& to) {
  return from != to && !path.empty() && base::is_within(path, from) ? to + path.substr(from.size()) : path;
}

Descriptor open_contents(const std::string& path) {
  const Descriptor handle = path.empty() ? Descriptor() : handle_of(path);
  return handle ? journal::open_to_read(handle.get()) : Descriptor();
}

std::string read_contents(const std::string& path, std::size_t limit) {
  std::string bytes = base::read_all(open_contents(path).get(), limit).value_or("");
  bytes.resize(std::min(bytes.size(), limit));
  return bytes;
}

std::uint64_t digest_at(const std::string& path) {
  const Descriptor file = open_contents(path);
  const std::optional<FileState> state = file ? journal::look_at(file.get()) : std::nullopt;
  return state ? journal::digest_of(file.get(), state->size) : 0;
}

std::optional<FileState> state_at(const std::string& path, const Descriptor& root) {
  if (const Descriptor handle = journal::open_handle_as_owner(root.get(), path))
    return journal::look_at(handle.get());
  if (journal::was_absent()) return FileState{};
  // Only Linux has a handle on a socket, or on another user's private file.
  const Descriptor above = journal::open_handle_as_owner(root.get(), base::parent_of(path));
  if (!above) return std::nullopt;
  return journal::with_permission(
      above.get(), S_IXUSR, [&] { return journal::look_at(above.get(), std::string(base::name_of(path))); });
}

Descriptor lock_folder(const std::string& folder, std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds pause{10};
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (; lock && flock(lock.get(), LOCK_EX | LOCK_NB) != 0; patience -= pause) {
    if (errno != EWOULDBLOCK || patience < pause) return {};
    std::this_thread::sleep_for(pause);
  }
  return lock;
}

Result<> replace_file(const std::string& path, std::string_view bytes) {
  const std::string fresh = base::concat(path, ".", base::random_name());
  Result<> done = base::create_file(fresh, bytes);
  if (done) done = base::check(std::rename(fresh.c_str(), path.c_str()), "replace", path);
  if (!done) unlink(fresh.c_str());
  return done;
}

Result<> write_journal(const std::string& directory, journal::Header& header, std::vector<Change>& changes) {
  std::string bytes(journal::format_mark);
  journal::append_record(bytes, header);
  for (Change& change : changes) journal::append_record(bytes, change);
  return replace_file(base::child_of(directory, journal::journal_name), bytes);
}

std::unexpected<Error> unreadable(const std::string& path) {
  return fail(codes::io_error, base::quote(path) + " is damaged, or was written by a newer cordon");
}

}  // namespace cordon::undo
