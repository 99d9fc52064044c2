#include "execution/sandbox/view_watch.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <tuple>
#include <utility>

#include "base/codec.hpp"
#include "base/descriptor.hpp"
#include "base/linux/memory_file.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/linux/hidden_names.hpp"
#include "execution/sandbox/linux/shown_files.hpp"
#include "execution/sandbox/linux/view_alarm.hpp"
#include "execution/sandbox/linux/view_lapses.hpp"
#include "execution/sandbox/programs.hpp"

namespace cordon::sandbox {
namespace {

using protocol::Mend;

class InodeWatch final : public ViewWatch {
 public:
  InodeWatch(HiddenNames::State hidden, ShownFiles shown, bool requires_full)
      : hidden_(std::move(hidden)), shown_(std::move(shown)), requires_full_(requires_full) {}

  void prepare(const Policy& given, const Command& command, protocol::Plan& plan) {
    if (command.is_agent) hidden_.match_again(given, plan.watch);
    hidden_.take_from(command.later_hidden, plan.watch);
    if (plan.lifetime.keep_running && !(hidden_.state().names.empty() && shown_.files.empty()))
      program_ = reserve_own_program(plan);
    plan.lifetime.needs_mending = !program_.empty();
  }

  [[nodiscard]] int descriptor() const override { return alarm_.descriptor(); }

  std::vector<protocol::Instruction> attend(const protocol::BackendFeatures& features) override {
    if (!alarm_.has_rung()) return {};
    const ViewAlarm::Clock::time_point start = ViewAlarm::Clock::now();
    if (alarm_.wants_events()) {
      WatchedChanges changes;
      hidden_.add_to(changes);
      shown_.add_to(changes);
      alarm_.listen_for(changes);
    }
    std::vector<protocol::Instruction> instructions;
    for (std::string& path : hidden_.look(features, lapses_))
      instructions.emplace_back(Mend{Mend::Kind::hide, std::move(path)});
    for (Mend& mend : shown_.look(features, lapses_)) instructions.emplace_back(std::move(mend));
    if (!protocol::uses_mounts(features.backend)) instructions.clear();
    if (must_end(features) && !std::exchange(has_cancelled_, true))
      instructions.emplace_back(protocol::Cancel{});
    alarm_.rest(start);
    return instructions;
  }

  std::optional<Mend> note_call(const std::string& path, const protocol::BackendFeatures& features) override {
    std::string first = hidden_.note_call(path);
    if (first.empty() || !protocol::uses_mounts(features.backend)) return std::nullopt;
    return Mend{Mend::Kind::hide, std::move(first)};
  }

  void note_miss(const protocol::Missed& missed) override {
    hidden_.note_miss(missed.path, lapses_);
    alarm_.ring_soon();
  }

  std::optional<base::Process> hand_over(const protocol::BackendFeatures& features, int instructions,
                                         int reports) override {
    if (!protocol::uses_mounts(features.backend)) {
      if (std::ranges::any_of(shown_.files, &ShownFile::is_original))
        note_on_kept_ =
            "what runs on could read a token that is added to a settings file in the home directory";
      return std::nullopt;
    }
    if (const std::set<std::string> at_risk = hidden_.at_risk(features); !at_risk.empty()) {
      note_on_kept_ = base::concat(
          "if the hidden ", some_of(at_risk), " is replaced, what runs on can read it ",
          program_.empty() ? "from then on, because there is no 'cordon' beside the launcher to hide it again"
          : requires_full_ ? "for a moment, and is then ended"
                           : "for a moment, until hidden again");
    }
    if (program_.empty()) return std::nullopt;
    if (const base::Descriptor input =
            base::memory_file(base::encode(hidden_.state(), shown_, requires_full_, features))) {
      auto started = base::Process::spawn({.argv = {program_, std::string(stand_in_command)},
                                           .directory = "/",
                                           .environment = std::vector<std::string>(),
                                           .descriptors = {input.get(), instructions, -1, reports}});
      if (started) return *std::move(started);
      errno = started.error();
    }
    note_on_kept_ = base::concat("what the command left behind was ended, since ", base::quote(program_),
                                 " could not be started to keep files hidden: ", base::describe_errno(errno));
    return std::nullopt;
  }

  void note_ending(const protocol::BackendFeatures& features) override {
    if (std::exchange(has_ended_, true)) return;
    std::ignore = hidden_.look(features, lapses_);
    // With mounts, nothing that is shown can have been exposed or lost.
    if (!protocol::uses_mounts(features.backend)) std::ignore = shown_.look(features, lapses_);
  }

  void finish(const protocol::BackendFeatures& features, Outcome& outcome) override {
    note_ending(features);
    std::vector<std::string> notes = lapses_.notes(features);
    if (!note_on_kept_.empty()) notes.push_back(note_on_kept_);
    if (!notes.empty()) outcome.sandbox.guards[std::string(rules::hide)] = GuardStrength::best_effort;
    if (const std::string lost = shown_.note_on_lost(); outcome.exit_code != 0 && !lost.empty())
      notes.push_back(lost);
    if (must_end(features)) {
      notes.push_back(base::concat(
          outcome.cancelled && has_cancelled_ ? "the command was ended" : "the run has failed",
          ", since the hide guard did not hold", requires_full_ ? " as --require-full demands" : ""));
      if (outcome.exit_code == 0) outcome.exit_code = protocol::exit_refused;
    }
    base::append(outcome.sandbox.notes, notes);
  }

  [[nodiscard]] bool has_cancelled() const { return has_cancelled_; }

 private:
  [[nodiscard]] bool must_end(const protocol::BackendFeatures& features) const {
    return !lapses_.out_of_reach.empty() || (requires_full_ && !lapses_.notes(features).empty());
  }

  HiddenNames hidden_;
  ShownFiles shown_;
  bool requires_full_;
  ViewLapses lapses_;
  ViewAlarm alarm_;
  bool has_cancelled_ = false;
  bool has_ended_ = false;
  /// For the stand-in. May be empty.
  std::string program_;
  std::string note_on_kept_;
};

/// The watch goes on treating the originals as hidden, so it covers one that the host replaces.
void substitute(const std::vector<Substitute>& substitutes, protocol::FileRules& files) {
  base::PathSet replaced;
  for (const auto& [path, source] : substitutes) {
    if (!base::is_within_any(path, files.write) ||
        (!replaced.covers(path) && std::erase(files.hide, path) == 0))
      continue;
    replaced.insert(path);
    files.binds.push_back({path, source});
  }
}

}  // namespace

std::shared_ptr<ViewWatch> ViewWatch::make(const ConfinedPolicy& confined, const Policy& given,
                                           const Command& command, protocol::Plan& plan) {
  if (!plan.files.hides_any() || !protocol::is_native(plan.backends[0])) return nullptr;
  auto watch = std::make_shared<InodeWatch>(HiddenNames::at_launch(confined, plan.files),
                                            ShownFiles::of(confined, plan.files), plan.demands.require_full);
  watch->prepare(given, command, plan);
  substitute(command.substitutes, plan.files);
  return watch;
}

Result<> ViewWatch::stand_in() {
  constexpr std::size_t max_bytes = 64 << 20;
  const std::string bytes =
      isatty(STDIN_FILENO) != 0 ? "" : base::read_all(STDIN_FILENO, max_bytes).value_or("");
  auto given =
      base::decode<std::tuple<HiddenNames::State, ShownFiles, bool, protocol::BackendFeatures>>(bytes);
  if (!given) return fail(codes::usage, "cordon starts this command itself");
  auto& [hidden, shown, requires_full, features] = *given;
  InodeWatch watch(std::move(hidden), std::move(shown), requires_full);
  constexpr int reports = 3;
  protocol::MessageReader<protocol::Report> reader;
  // Once this has gone, the front ends what runs on.
  while (!watch.has_cancelled()) {
    std::array<pollfd, 2> sources{{{watch.descriptor(), POLLIN, 0}, {reports, POLLIN, 0}}};
    if (poll(sources.data(), sources.size(), -1) < 0 && errno != EINTR)
      return base::system_failure("wait for changes");
    if (sources[1].revents != 0 && !reader.read_from(reports)) break;
    while (const std::optional<protocol::Report> report = reader.next()) {
      if (const auto* missed = std::get_if<protocol::Missed>(&*report)) watch.note_miss(*missed);
    }
    for (const protocol::Instruction& instruction : watch.attend(features))
      CORDON_TRY(base::write_all(STDOUT_FILENO, protocol::encode(instruction)));
  }
  return {};
}

}  // namespace cordon::sandbox
