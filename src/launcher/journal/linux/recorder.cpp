#include "launcher/journal/linux/recorder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/journal/records.hpp"

namespace cordon::journal {
namespace {

constexpr std::uint64_t block_bytes = 4096;
/// A large copy must not take the last of the disk from the command.
constexpr std::uint64_t large_bytes = 1 << 20;
constexpr std::uint64_t spare_disk_bytes = 64 << 20;

std::uint64_t on_disk(std::uint64_t size) {
  return (size / block_bytes + 1) * block_bytes;
}

/// Past this a write would end the process with SIGXFSZ.
std::uint64_t largest_writable_file() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

bool append_to(const Descriptor& file, std::string_view bytes) {
  return file && base::write_all(file.get(), bytes).has_value();
}

template <class Record>
bool write_record(int directory, const char* name, Record& record, std::uint64_t& bytes) {
  std::string encoded(format_mark);
  put(encoded, record);
  bytes += on_disk(encoded.size());
  unlinkat(directory, name, 0);
  return append_to(create_private(directory, name), encoded);
}

bool make_private_directory(int parent, const std::string& name) {
  return mkdirat(parent, name.c_str(), 0700) == 0 || errno == EEXIST;
}

bool is_empty_directory(int parent, const std::string& name, const FileState& found) {
  const OpenedUp readable(parent, name, found);
  const Descriptor directory = open_directory(parent, name);
  const std::optional<std::vector<std::string>> names = directory ? names_in(directory.get()) : std::nullopt;
  return names && names->empty();
}

}  // namespace

Recorder::Recorder(RecorderSetup setup) : setup_(std::move(setup)) {}

void Recorder::note_gap(const std::string& reason) {
  failure_ = reason;
  if (setup_.header.gap.empty()) setup_.header.gap = reason;
}

void Recorder::add_root(std::string root) {
  if (has_begun()) Originals::record_root(unwritten_, root);
  setup_.header.roots.push_back(std::move(root));
}

bool Recorder::fail_to(std::string_view action, std::string_view path) {
  note_gap(base::system_failure(action, path).error().message);
  return false;
}

bool Recorder::begin() {
  if (has_begun()) return true;
  if (setup_.store < 0) {
    note_gap("the undo store cannot be opened");
    return false;
  }
  if (name_.empty()) name_ = base::child_of(open_steps_name, base::random_name());
  Descriptor directory;
  if (make_private_directory(setup_.store, open_steps_name) && make_private_directory(setup_.store, name_))
    directory = open_directory(setup_.store, name_);
  if (directory) journal_ = create_private(directory.get(), journal_name);
  std::optional<FileState> top = look_at(setup_.root, "");
  // The lock tells others that this step is not abandoned.
  if (!journal_ || !top || flock(journal_.get(), LOCK_EX | LOCK_NB) != 0)
    return fail_to("write to the undo store", "");
  directory_ = std::move(directory);
  setup_.max_copy_bytes = std::min(setup_.max_copy_bytes, largest_writable_file());
  unwritten_ = format_mark;
  put(unwritten_, setup_.header);
  Originals::record(unwritten_, originals_.add("/", *std::move(top)));
  return true;
}

bool Recorder::flush() {
  // After a record that was cut short, no later one could be read.
  if (!is_journal_broken_ && !unwritten_.empty() && !append_to(journal_, unwritten_))
    is_journal_broken_ = !fail_to("write to the undo store", "");
  unwritten_.clear();
  return !is_journal_broken_;
}

bool Recorder::is_new(std::string_view path) const {
  if (originals_have_new_names_ || new_paths_.empty()) return false;
  for (; !path.empty(); path = path.substr(0, path.rfind('/'))) {
    if (new_paths_.contains(path)) return true;
  }
  return false;
}

bool Recorder::before(const std::string& path, Intent intent) {
  if (is_new(path) || !setup_.header.covers(path)) return true;
  const bool is_saved = touch(path, intent);
  return flush() && is_saved;
}

bool Recorder::save_source(const std::string& from, const std::string& to) {
  const Header& header = setup_.header;
  if (header.covers(from))
    return is_new(from) || (header.covers(to) ? touch(from, Intent::move) : save_tree(from));
  bool is_saved = true;
  for (const std::string& root : header.roots) {
    if (base::is_within(root, from)) is_saved = save_tree(root) && is_saved;
  }
  return is_saved;
}

bool Recorder::before_rename(const std::string& from, const std::string& to, Intent at_target) {
  const bool has_source = save_source(from, to);
  const bool has_target = at_target == Intent::move ? save_source(to, from) : before(to, at_target);
  return flush() && has_source && has_target;
}

bool Recorder::before_link(const std::string& from, const std::string& to) {
  // A write through a name outside the roots would not be seen.
  const bool has_source = before(from, setup_.header.covers(to) ? Intent::link : Intent::write);
  return before(to, Intent::create) && has_source;
}

// What leaves the roots can be changed unseen, so all of it is copied.
bool Recorder::save_tree(const std::string& path) {
  const bool is_saved = touch(path, Intent::move) && touch(path, Intent::write);
  const Descriptor directory = open_directory(setup_.root, path);
  if (!directory) return was_absent() ? touch(path, Intent::remove) && is_saved : fail_to("save", path);
  const Descriptor parent = open_directory(setup_.root, base::parent_of(path));
  const OpenedUp readable(parent.get(), std::string(base::name_of(path)),
                          look_at(directory.get(), "").value_or(FileState{}));
  const std::optional<std::vector<std::string>> names = names_in(directory.get());
  const std::optional<Original*> original =
      names && begin() ? directory_at(path, directory.get()) : std::nullopt;
  if (!original) return fail_to("save", path);
  bool has_all = true;
  for (const std::string& name : *names) has_all = save_tree(base::child_of(path, name)) && has_all;
  if (*original != nullptr && has_all) {
    (*original)->has_all_names = true;
    Originals::record(unwritten_, **original);
  }
  return is_saved && has_all;
}

std::optional<Original*> Recorder::directory_at(const std::string& path, int directory) {
  if (base::is_root(path)) return originals_.at(1);
  const std::optional<FileState> found = look_at(directory, "");
  if (!found) return std::nullopt;
  if (Original* const known = originals_.recognise(*found, nullptr)) return known;

  const std::string above = base::parent_of(path);
  const Descriptor parent = open_directory(setup_.root, above);
  const std::optional<Original*> holder = parent ? directory_at(above, parent.get()) : std::nullopt;
  if (!holder) return std::nullopt;
  const std::string name(base::name_of(path));
  Original* const original = meet(*holder, name, *found);
  if (original == nullptr) {
    new_paths_.insert(path);
  } else {
    if (!original->state.knows_attributes) read_attributes(parent.get(), name, original->state);
    Originals::record(unwritten_, *original);
  }
  return original;
}

// No call can have changed a name before the first that comes here with it.
Original* Recorder::meet(Original* parent, const std::string& name, const FileState& found) {
  if (parent == nullptr) return originals_.recognise(found, nullptr);
  if (const auto known = parent->names.find(name); known != parent->names.end())
    return originals_.recognise(found, &known->second);
  Original* original = originals_.recognise(found, nullptr);
  if (parent->has_all_names) return original;
  if (original == nullptr && found.exists()) {
    original = &originals_.add(base::child_of(parent->path, name), found);
    Originals::record(unwritten_, *original);
  }
  const Name entry = parent->names[name] = {.object = original != nullptr ? original->number : 0};
  Originals::record(unwritten_, *parent, name, entry);
  return original;
}

bool Recorder::touch(const std::string& path, Intent intent) {
  if (base::is_root(path)) return true;
  const std::string above = base::parent_of(path);
  const std::string name(base::name_of(path));
  const Descriptor directory = open_directory(setup_.root, above);
  const std::optional<FileState> found = directory ? look_at(directory.get(), name) : std::nullopt;
  // The call itself will fail for either reason.
  if (!found) return was_absent() || (directory && errno == EACCES) || fail_to("look at", path);
  const bool needs_object =
      intent == Intent::change_metadata || intent == Intent::link || intent == Intent::move;
  if (found->exists() ? intent == Intent::create : needs_object) return true;
  if (!begin()) return false;
  const std::optional<Original*> parent = directory_at(above, directory.get());
  if (!parent) return fail_to("look at", above);

  Original* const original = meet(*parent, name, *found);
  if (!found->exists()) new_paths_.insert(path);
  if (*parent != nullptr && (intent == Intent::remove || intent == Intent::move)) {
    if (const auto entry = (*parent)->names.find(name); entry != (*parent)->names.end()) {
      entry->second.may_be_vacated = true;
      Originals::record(unwritten_, **parent, name, entry->second);
    }
  }
  if (original == nullptr) return true;
  const bool is_saved = save(*original, directory.get(), name, *found, intent);
  Originals::record(unwritten_, *original);
  return is_saved;
}

bool Recorder::save(Original& original, int directory, const std::string& name, const FileState& found,
                    Intent intent) {
  const bool removes = intent == Intent::remove;
  const bool writes = intent == Intent::write && found.is_file();
  const bool loses_contents = removes && found.is_file() && setup_.header.action != Action::dry_run;
  if (loses_contents && (!original.has_copy || found.links > 1)) keep_link(original, directory, name);
  const bool needs_copy = writes || (loses_contents && !original.has_link);
  if (needs_copy && !original.has_copy && !original.may_be_written) keep_copy(original, directory, name);
  // A kept link has the attributes in it.
  if (!original.state.knows_attributes && !original.may_have_new_metadata && !(removes && original.has_link))
    read_attributes(directory, name, original.state);

  if (removes && found.is_directory() && is_empty_directory(directory, name, found))
    original.has_all_names = true;
  original.may_be_removed |= removes && (!found.is_directory() || original.has_all_names);
  original.may_be_written |= writes;
  original.may_have_new_metadata |= intent == Intent::change_metadata;
  original.may_be_moved |= intent == Intent::move;
  originals_have_new_names_ |= intent == Intent::move || intent == Intent::link;
  if (!needs_copy || original.has_copy) return true;
  failure_ = base::concat(base::quote(original.path), " ", original.failure);
  return false;
}

bool Recorder::has_room_for(Original& original) {
  if (on_disk(original.state.size) <= setup_.max_bytes - std::min(bytes_, setup_.max_bytes)) return true;
  original.failure = "does not fit into the undo store's max_size_mib";
  return false;
}

void Recorder::keep_link(Original& original, int directory, const std::string& name) {
  if (original.has_link || !setup_.may_link || (!original.has_copy && !has_room_for(original))) return;
  original.has_link =
      linkat(directory, name.c_str(), directory_.get(), link_name(original.number).c_str(), 0) == 0;
  if (original.has_link) bytes_ += on_disk(original.state.size);
}

void Recorder::keep_copy(Original& original, int directory, const std::string& name) {
  const std::uint64_t size = original.state.size;
  struct statvfs disk{};
  if (size > setup_.max_copy_bytes) {
    original.failure = "is larger than the undo store's max_file_mib";
  } else if (size > large_bytes && fstatvfs(directory_.get(), &disk) == 0 && disk.f_blocks != 0 &&
             disk.f_bavail * disk.f_frsize < size + spare_disk_bytes) {
    original.failure = "does not fit on the disk of the undo store";
  } else if (has_room_for(original)) {
    const std::string kept = copy_name(original.number);
    const Descriptor from = open_to_read(directory, name);
    const Descriptor to = from ? create_private(directory_.get(), kept) : Descriptor();
    original.has_copy = to && copy_contents(from.get(), to.get());
    if (original.has_copy) {
      bytes_ += on_disk(size);
    } else {
      original.failure = "could not be copied: " + base::describe_errno(errno);
      unlinkat(directory_.get(), kept.c_str(), 0);
    }
  }
}

void Recorder::note_overlap(const std::set<std::string>& paths) const {
  if (!has_begun()) return;
  const Descriptor file(openat(directory_.get(), overlap_name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  // Without it, undoing both steps at once may need --force.
  for (const std::string& path : paths) std::ignore = base::write_all(file.get(), path + '\0');
}

FiledStep Recorder::finish(Ending ending) {
  if (ending == Ending::keep_even_if_empty) std::ignore = begin();
  return finish(compare_with_disk(), ending);
}

Comparison Recorder::compare_with_disk() {
  return has_begun() ? compare(originals_, setup_.header, setup_.root, directory_.get(), sure_until_)
                     : Comparison{};
}

FiledStep Recorder::finish(Comparison compared, Ending ending) {
  Header& header = setup_.header;
  if (!has_begun()) return {.gap = header.gap};
  if (!compared.gap.empty()) note_gap(compared.gap);
  if (ending != Ending::keep_even_if_empty && std::ranges::none_of(compared.entries, &Entry::is_changed)) {
    discard();
    return {.gap = header.gap};
  }

  std::vector<std::string> spare{journal_name};
  for (const Original& original : originals_.all()) {
    const bool keeps_copy = compared.needed_copies.contains(original.number);
    const bool keeps_link = compared.needed_links.contains(original.number);
    if (original.has_copy && !keeps_copy) spare.push_back(copy_name(original.number));
    if (original.has_link && !keeps_link) spare.push_back(link_name(original.number));
    header.bytes += on_disk(original.state.size) * ((keeps_copy ? 1 : 0) + (keeps_link ? 1 : 0));
  }
  header.was_interrupted = ending == Ending::interrupted;
  header.time = std::min(current_time(), sure_until_);
  const std::uint64_t number = file_step(compared.entries);
  // Otherwise the journal stays, and the step is finished like an abandoned one when there is room.
  if (number == 0) {
    fail_to("write to the undo store", "");
  } else {
    for (const std::string& name : spare) unlinkat(directory_.get(), name.c_str(), 0);
  }
  journal_.reset();
  return {number, header.gap, header.bytes};
}

// A rename cannot replace a directory that holds something, so two recorders never get one number.
std::uint64_t Recorder::file_step(std::vector<Entry>& entries) {
  Header& header = setup_.header;
  const std::string folder_name = folder_of(header.workspace);
  header.bytes += 2 * block_bytes;
  if (!write_record(directory_.get(), entries_name, entries, header.bytes) ||
      !write_record(directory_.get(), header_name, header, bytes_) ||
      !make_private_directory(setup_.store, folder_name))
    return 0;
  const Descriptor folder = open_directory(setup_.store, folder_name);
  const std::optional<std::vector<std::string>> taken = folder ? names_in(folder.get()) : std::nullopt;
  if (!taken) return 0;
  std::uint64_t number = 0;
  for (const std::string& name : *taken)
    number = std::max(number, base::parse_number<std::uint64_t>(name).value_or(0));
  while (renameat(setup_.store, name_.c_str(), folder.get(), std::to_string(++number).c_str()) != 0) {
    if (errno != ENOTEMPTY && errno != EEXIST) return 0;
  }
  return number;
}

void Recorder::discard() {
  if (!has_begun()) return;
  unlinkat(directory_.get(), journal_name, 0);
  for (const std::string& name : names_in(directory_.get()).value_or(std::vector<std::string>{}))
    unlinkat(directory_.get(), name.c_str(), 0);
  unlinkat(setup_.store, name_.c_str(), AT_REMOVEDIR);
  journal_.reset();
}

bool Recorder::adopt(const std::string& name) {
  name_ = base::child_of(open_steps_name, name);
  directory_ = open_directory(setup_.store, name_);
  if (directory_) journal_ = Descriptor(openat(directory_.get(), journal_name, O_RDONLY | O_CLOEXEC));
  // An empty journal may not be locked yet, and one that has lost its name was finished meanwhile.
  const std::optional<FileState> file = journal_ ? look_at(journal_.get(), "") : std::nullopt;
  if (!file || file->size == 0 || flock(journal_.get(), LOCK_EX | LOCK_NB) != 0) return false;
  const FileState still = look_at(setup_.store, base::child_of(name_, journal_name)).value_or(FileState{});
  // Inside a sandbox the store cannot be written, and the tree is not as the step saw it.
  if (!still.exists() || faccessat(directory_.get(), ".", W_OK, 0) != 0) return false;
  const std::string bytes = base::read_all(journal_.get(), SIZE_MAX - 1).value_or("");
  std::string_view rest = bytes;
  if (!rest.starts_with(format_mark)) return false;
  rest.remove_prefix(format_mark.size());
  if (!take(rest, setup_.header)) return false;
  originals_.replay(rest, setup_.header.roots);
  sure_until_ = still.modified + nanoseconds_per_second;
  note_gap("cordon was stopped before the step had ended");
  return !originals_.all().empty();
}

void Recorder::finish_abandoned(int store) {
  const Descriptor open_steps = open_directory(store, open_steps_name);
  if (!open_steps) return;
  for (const std::string& name : names_in(open_steps.get()).value_or(std::vector<std::string>{})) {
    const Descriptor root = open_root();
    Recorder recorder({.store = store, .root = root.get()});
    if (recorder.adopt(name)) std::ignore = recorder.finish(Ending::interrupted);
  }
}

}  // namespace cordon::journal
