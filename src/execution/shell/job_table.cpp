#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/shell.hpp"

namespace cordon {
namespace {

constexpr std::size_t max_ended = 32;

bool has_ended(const JobTable::Entry& entry) {
  return entry.job->end().has_value();
}

}  // namespace

Result<> JobTable::check_room() const {
  const std::vector<Entry> entries = list();
  if (entries.size() - std::ranges::count_if(entries, has_ended) < max_running_) return {};
  return fail(codes::job_limit, base::concat(std::to_string(max_running_), " ", noun_,
                                             "s are running, which is the limit; end one first"));
}

Result<JobTable::Entry> JobTable::add(std::string label,
                                      const std::function<Result<std::shared_ptr<Job>>()>& start) {
  const std::scoped_lock one_at_a_time(adding_);
  CORDON_TRY(check_room());
  std::shared_ptr<Job> job = CORDON_TRY(start());
  const std::scoped_lock lock(mutex_);
  if (std::cmp_greater_equal(std::ranges::count_if(entries_, has_ended), max_ended))
    entries_.erase(std::ranges::find_if(entries_, has_ended));
  entries_.push_back({base::concat(noun_, "-", std::to_string(++added_)), std::move(label), std::move(job)});
  return entries_.back();
}

Result<JobTable::Entry> JobTable::find(std::string_view id) const {
  std::vector<std::string> known;
  for (Entry& entry : list()) {
    if (entry.id == id) return std::move(entry);
    known.push_back(entry.id);
  }
  return fail(codes::job_not_found,
              base::concat("there is no ", noun_, " ", base::quote(id.substr(0, 100)),
                           known.empty() ? "" : "; there are: " + base::join(known, ", ")));
}

std::vector<JobTable::Entry> JobTable::list() const {
  const std::scoped_lock lock(mutex_);
  return entries_;
}

void JobTable::request_stop() {
  for (const Entry& entry : list()) entry.job->request_stop();
}

}  // namespace cordon
