#include <mutex>
#include <tuple>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/disk.hpp"
#include "calls/session/store.hpp"

// ID.jsonl holds the header and then one event a line. ID.checkpoint holds the fold after the last append,
// and counts only while the log's stamp is the one that it names.

namespace cordon::session {
namespace {

using Access = DiskFile::Access;

constexpr std::string_view log_suffix = ".jsonl";
constexpr std::string_view checkpoint_suffix = ".checkpoint";

/// The lines in the first `size` bytes of a file, with a byte-order mark and carriage returns left out.
class LineReader {
 public:
  LineReader(const DiskFile& file, std::uint64_t size) : file_(file), size_(size) {}

  /// Absent at the end. The view lasts until the next call. An overlong line comes cut short.
  Result<std::optional<std::string_view>> next() {
    line_start_ = read_ - (buffer_.size() - used_);
    std::size_t end = buffer_.find('\n', used_);
    while (end == std::string::npos && read_ < size_ && buffer_.size() - used_ <= max_record_bytes + 1) {
      buffer_.erase(0, std::exchange(used_, 0));
      const std::size_t wanted =
          std::min<std::uint64_t>(size_ - read_, std::max<std::size_t>(buffer_.size(), 16384));
      const std::size_t count = CORDON_TRY(file_.read_at(read_, wanted, buffer_));
      if (count == 0) size_ = read_;
      read_ += count;
      end = buffer_.find('\n');
    }
    if (used_ == buffer_.size()) return std::nullopt;
    unfinished_ = end == std::string::npos && read_ == size_;
    std::string_view line = std::string_view(buffer_).substr(used_, end - used_);
    used_ = std::min(used_ + line.size() + 1, buffer_.size());
    if (line_start_ == 0 && line.starts_with(base::utf8_mark)) line.remove_prefix(base::utf8_mark.size());
    if (line.ends_with('\r')) line.remove_suffix(1);
    return line;
  }

  [[nodiscard]] std::uint64_t line_start() const { return line_start_; }
  /// The last line given ended with the file, not with a newline.
  [[nodiscard]] bool unfinished() const { return unfinished_; }

 private:
  const DiskFile& file_;
  std::uint64_t size_;
  std::uint64_t read_ = 0;
  std::uint64_t line_start_ = 0;
  std::string buffer_;
  std::size_t used_ = 0;
  bool unfinished_ = false;
};

struct Paths {
  Paths(const std::string& directory, const std::string& id)
      : log(base::child_of(directory, base::concat(id, log_suffix))),
        checkpoint(base::child_of(directory, base::concat(id, checkpoint_suffix))) {}
  std::string log;
  std::string checkpoint;
};

Result<DiskFile> open_log(const Paths& paths, const std::string& id, Access access) {
  Result<DiskFile> file = DiskFile::open(paths.log, access);
  const std::string directory = base::parent_of(paths.log);
  const bool hidden = base::exists(directory) && !base::can_enter_directory(directory);
  if (!file && !hidden && !base::exists(paths.log)) return not_found(id);
  return file;
}

std::optional<Checkpoint> load_checkpoint(const Paths& paths) {
  const std::string text = base::read_file(paths.checkpoint, max_record_bytes).value_or("");
  return read_checkpoint(std::string_view(text).substr(0, text.find('\n')));
}

/// Overwrites in place, and may fail or be cut short: the next reader then scans the log.
Result<> save_checkpoint(const Paths& paths, const DiskFile& log, Fold fold) {
  const std::string record = checkpoint_record({std::move(fold), CORDON_TRY(log.status()).stamp});
  return CORDON_TRY(DiskFile::open(paths.checkpoint, Access::update_or_create)).write_at(0, record + "\n");
}

std::string as_lines(const std::vector<std::string>& records) {
  return records.empty() ? "" : base::join(records, "\n") + "\n";
}

/// Whether `earlier` allows no more than `later`, whatever the config's defaults and presets are.
bool is_surely_no_wider(const Fold& earlier, const Fold& later) {
  const SessionSettings& was = earlier.settings;
  const SessionSettings& is = later.settings;
  const auto is_still_kept = [&](const KeptGrant& grant) { return base::contains(later.grants, grant); };
  return was.preset == is.preset && std::ranges::all_of(earlier.grants, is_still_kept) &&
         (was.mode == is.mode || was.mode.value_or(Mode::danger_full_access) <= is.mode) &&
         (was.approval == is.approval || was.approval == ApprovalPolicy::never ||
          is.approval == ApprovalPolicy::ask);
}

class JsonlLog final : public Log {
 public:
  JsonlLog(SessionHeader header, Paths paths) : Log(std::move(header)), paths_(std::move(paths)) {}

  Result<Fold> read() override {
    const std::lock_guard turn(mutex_);
    return CORDON_TRY(current(CORDON_TRY(hold(Access::read)))).fold;
  }

  Result<Fold> scan(const Visit& visit) override {
    Held held = CORDON_TRY(hold(Access::read));
    held.file.unlock();
    return CORDON_TRY(replay(held, visit)).fold;
  }

  Result<EventNumber> append(Durability durability, const Decide& decide) override {
    const std::lock_guard turn(mutex_);
    const Held held = CORDON_TRY(hold(Access::update));
    Contents contents = CORDON_TRY(current(held));
    const std::string lines =
        as_lines(CORDON_TRY(extend(contents.fold, header(), CORDON_TRY(decide(contents.fold)))));
    if (lines.empty()) return contents.fold.length;

    if (contents.end < held.status.size) CORDON_TRY(held.file.truncate(contents.end));
    Result<> stored = held.file.write_at(contents.end, contents.lacks_newline ? "\n" + lines : lines);
    if (stored && durability == Durability::synced) stored = held.file.sync();
    if (!stored) {
      std::ignore = held.file.truncate(contents.end);
      return std::unexpected(stored.error());
    }
    std::ignore = save_checkpoint(paths_, held.file, contents.fold);
    return contents.fold.length;
  }

 private:
  struct Held {
    DiskFile file;
    DiskFile::Status status;
    std::optional<Checkpoint> checkpoint;
  };

  struct Contents {
    Fold fold;
    /// Where the next event goes. Anything past it is a torn line.
    std::uint64_t end = 0;
    bool lacks_newline = false;
  };

  Result<Held> hold(Access access) const {
    DiskFile file = CORDON_TRY(open_log(paths_, header().id, access));
    CORDON_TRY(file.lock(lock_patience));
    DiskFile::Status status = CORDON_TRY(file.status());
    if (status.removed) return not_found(header().id);
    return Held{std::move(file), std::move(status), load_checkpoint(paths_)};
  }

  Result<Contents> current(const Held& held) const {
    if (held.checkpoint && held.checkpoint->stamp == held.status.stamp) {
      return Contents{held.checkpoint->fold, held.status.size};
    }
    return replay(held, [](EventNumber, std::string_view) {});
  }

  Result<Contents> replay(const Held& held, const Visit& visit) const {
    LineReader lines(held.file, held.status.size);
    CORDON_TRY(read_header(header().id, CORDON_TRY(lines.next()).value_or("")));
    Contents contents{.end = held.status.size, .lacks_newline = lines.unfinished()};
    while (const std::optional<std::string_view> line = CORDON_TRY(lines.next())) {
      if (lines.unfinished() && could_be_torn(*line)) {
        contents.end = lines.line_start();
        break;
      }
      CORDON_TRY(fold_in(contents.fold, header(), *line));
      contents.lacks_newline = lines.unfinished();
      visit(contents.fold.length, *line);
    }
    // A change of settings is on disk before its checkpoint is written, so no crash explains its absence.
    const EventNumber lines_found = contents.fold.length + (contents.end < held.status.size ? 1 : 0);
    if (contents.fold.length < header().seed_length ||
        (held.checkpoint && lines_found < held.checkpoint->fold.revision)) {
      return corrupt(header().id, "its log has been cut short");
    }
    if (held.checkpoint && contents.fold.length < held.checkpoint->fold.revision &&
        !is_surely_no_wider(contents.fold, held.checkpoint->fold)) {
      return corrupt(header().id, "its log has been cut inside a change that may have narrowed it");
    }
    return contents;
  }

  Paths paths_;
  /// Spares this process's threads from polling for the file lock.
  std::mutex mutex_;
};

class JsonlStore final : public Store {
 public:
  explicit JsonlStore(std::string directory) : directory_(std::move(directory)) {}

  Result<> create(const SessionHeader& header, const std::vector<std::string>& records,
                  const Fold& fold) override {
    const Paths paths(directory_, header.id);
    const std::string unfinished = paths.log + ".new";
    DiskFile file = CORDON_TRY(DiskFile::open(unfinished, Access::update_or_create));
    Result<> made = file.lock(lock_patience);
    if (made) made = file.write_at(0, base::concat(header_record(header), "\n", as_lines(records)));
    if (made) made = file.sync();
    if (made) made = publish(unfinished, paths.log);
    std::ignore = made ? save_checkpoint(paths, file, fold) : base::remove_tree(unfinished);
    return made;
  }

  Result<std::shared_ptr<Log>> open(const std::string& id) override {
    Paths paths(directory_, id);
    const DiskFile file = CORDON_TRY(open_log(paths, id, Access::read));
    LineReader lines(file, CORDON_TRY(file.status()).size);
    SessionHeader header = CORDON_TRY(read_header(id, CORDON_TRY(lines.next()).value_or("")));
    return std::make_shared<JsonlLog>(std::move(header), std::move(paths));
  }

  Result<std::vector<std::string>> list() override {
    std::vector<std::string> ids;
    for (const std::string& name : base::list_directory(directory_)) {
      if (name.ends_with(log_suffix)) ids.push_back(name.substr(0, name.size() - log_suffix.size()));
    }
    return ids;
  }

  Result<> remove(const std::string& id) override {
    const Paths paths(directory_, id);
    DiskFile file = CORDON_TRY(open_log(paths, id, Access::read));
    CORDON_TRY(file.lock(lock_patience));
    CORDON_TRY(base::remove_tree(paths.log));
    return base::remove_tree(paths.checkpoint);
  }

 private:
  std::string directory_;
};

}  // namespace

std::unique_ptr<Store> jsonl_store(std::string directory) {
  return std::make_unique<JsonlStore>(std::move(directory));
}

}  // namespace cordon::session
