// A record has the file `ran`, with a line for each command that has ended; `running`, with a mark for each
// that has not; `alive`, in which each of those locks the byte at its starting time; and `known`, with a file
// for each fact.
#include "execution/sandbox/git/repository_record.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/git/disk.hpp"

namespace cordon::sandbox {
namespace {

/// Some 25,000 commands. As many again are kept in an older file.
constexpr off_t max_span_bytes = 1 << 20;

CommandTimes::Time present_time() {
  return std::chrono::system_clock::now().time_since_epoch();
}

CommandTimes::Time time_in(std::string_view text) {
  return CommandTimes::Time(base::parse_number<std::int64_t>(text.substr(0, text.find('-'))).value_or(0));
}

/// The mark stays if its span cannot be written.
void close_span(const std::string& record, const std::string& mark) {
  const std::string log = base::child_of(record, "ran");
  const base::Descriptor file(open(log.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  const std::string line = base::concat(std::to_string(time_in(base::name_of(mark)).count()), " ",
                                        std::to_string(present_time().count()), "\n");
  if (!base::write_all(file.get(), line)) return;
  unlink(mark.c_str());
  if (lseek(file.get(), 0, SEEK_CUR) > max_span_bytes)
    std::ignore = std::rename(log.c_str(), (log + ".old").c_str());
}

struct flock byte_at(CommandTimes::Time start, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = start.count(), .l_len = 1};
}

void close_abandoned_spans(const std::string& record, int alive) {
  for (const std::string& name : base::list_directory(record + "/running")) {
    struct flock byte = byte_at(time_in(name), F_WRLCK);
    if (fcntl(alive, F_OFD_GETLK, &byte) == 0 && byte.l_type == F_UNLCK)
      close_span(record, base::concat(record, "/running/", name));
  }
}

}  // namespace

bool CommandTimes::rule_out(const std::string& file, Time slack) const {
  const std::optional<policy::git::FileStamp> stamp = policy::git::stamp_of(file);
  if (!stamp) return false;
  const Time changed = std::chrono::seconds(stamp->changed.seconds) + Time(stamp->changed.nanoseconds);
  return std::ranges::none_of(
      spans, [&](const Span& span) { return span.start <= changed + slack && changed <= span.end; });
}

RepositoryRecord::RepositoryRecord(const std::string& repository) : start_(present_time()) {
  const std::string directory = base::in_state_directory("repositories/" + base::stable_digest(repository));
  if (repository.empty() || directory.empty()) return;
  // Inside another sandbox, trying would be reported as a refusal.
  const bool may_be_nested = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 0;
  if ((may_be_nested && !base::proves_writable(base::nearest_existing(directory))) ||
      !base::make_directories(directory + "/running", 0700))
    return;
  const std::string alive = base::child_of(directory, "alive");
  base::Descriptor lock(open(alive.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
  close_abandoned_spans(directory, lock.get());
  // Shared, because a command can take such a lock too, which would keep out an exclusive one.
  const struct flock byte = byte_at(start_, F_RDLCK);
  if (fcntl(lock.get(), F_OFD_SETLK, &byte) != 0) return;
  mark_ = base::concat(directory, "/running/", std::to_string(start_.count()), "-", base::random_name());
  // A link slows the launch less than a new file, but not every filesystem has links.
  if (link(alive.c_str(), mark_.c_str()) != 0 && !base::create_file(mark_, "")) return;
  lock_ = std::move(lock);
  directory_ = directory;
}

RepositoryRecord::~RepositoryRecord() {
  end(false);
}

void RepositoryRecord::end(bool has_kept_processes) {
  if (!lock_) return;
  if (has_kept_processes) {
    static std::mutex mutex;
    static std::map<std::string, base::Descriptor> kept;
    const std::scoped_lock guard(mutex);
    // The first such span takes in what comes later.
    if (!kept.contains(directory_)) kept[directory_] = std::exchange(lock_, {});
  }
  if (lock_) close_span(directory_, mark_);
  lock_.reset();
}

CommandTimes RepositoryRecord::other_commands() const {
  if (directory_.empty()) return {{CommandTimes::Span{}}};
  // In the order in which a span moves, so that none is missed.
  CommandTimes times;
  for (const std::string& name : base::list_directory(directory_ + "/running")) {
    if (name != base::name_of(mark_)) times.spans.push_back({time_in(name)});
  }
  for (const char* name : {"ran", "ran.old"}) {
    const std::string log = base::child_of(directory_, name);
    if (!base::exists(log)) continue;
    const Result<std::string> text = base::read_file(log, static_cast<std::size_t>(max_span_bytes) * 2);
    if (!text) return {{CommandTimes::Span{}}};
    for (const std::string_view line : base::split(*text, '\n')) {
      const std::vector<std::string_view> words = base::split(line, ' ');
      if (words.size() == 2) times.spans.push_back({time_in(words[0]), time_in(words[1])});
    }
  }
  return times;
}

CommandTimes RepositoryRecord::all_commands() const {
  CommandTimes times = other_commands();
  times.spans.push_back({start_});
  return times;
}

void RepositoryRecord::remember(std::string_view fact) const {
  if (directory_.empty() || !base::make_directories(directory_ + "/known", 0700)) return;
  std::ignore = base::create_file(base::concat(directory_, "/known/", base::stable_digest(fact)), fact);
}

bool RepositoryRecord::remembers(std::string_view fact) const {
  const std::string path = base::concat(directory_, "/known/", base::stable_digest(fact));
  return !directory_.empty() && base::read_file(path, fact.size()).value_or("") == fact;
}

}  // namespace cordon::sandbox
