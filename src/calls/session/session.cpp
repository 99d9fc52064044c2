#include "cordon/session.hpp"

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/effective.hpp"
#include "calls/session/events.hpp"
#include "calls/session/granted_paths.hpp"
#include "calls/session/running_calls.hpp"
#include "calls/session/store.hpp"
#include "execution/remote/remote.hpp"
#include "execution/remote/target.hpp"

namespace cordon {
namespace {

using session::Draft;
using session::Durability;
using session::Fold;
using session::Store;
using Drafts = Result<std::vector<Draft>>;

constexpr std::size_t new_id_length = 16;
constexpr std::size_t max_id_length = 64;

bool is_id(std::string_view id) {
  return id.size() <= max_id_length && base::has_only(id, "_-");
}

Result<std::string> store_directory(const Config& config) {
  if (config.state_directory.empty()) {
    return fail(codes::usage, "there is nowhere to keep sessions: set HOME or CORDON_STATE_DIR");
  }
  return base::child_of(config.state_directory, "sessions");
}

/// Tries `action` on the store that has the session.
template <class Action>
auto in_either_store(const Config& config, const std::string& id, Action action)
    -> std::invoke_result_t<Action, Store&> {
  if (!is_id(id)) {
    return fail(codes::usage, base::quote(id.substr(0, max_id_length + 1)) +
                                  " is not a session id, which has up to 64 letters, digits, '-' and '_'");
  }
  const std::string directory = CORDON_TRY(store_directory(config));
  auto result = action(*session::jsonl_store(directory));
  if (result || result.error().code != codes::session_not_found) return result;
  return action(*session::sqlite_store(directory));
}

/// Fills in what the child takes from its parent, all from one state of the parent's log. Returns the seed.
Result<std::vector<std::string>> inherit(const Config& config, const NewSession& request,
                                         SessionHeader& child) {
  const Session parent = CORDON_TRY(Session::open(config, *request.parent));
  std::vector<std::string> seed;
  const auto copy = [&](EventNumber, std::string_view record) { seed.emplace_back(record); };
  const Fold fold = CORDON_TRY(request.fork ? parent.log().scan(copy) : parent.log().read());
  const SessionStatus status = CORDON_TRY(session::status_of(parent.header(), fold, config));
  child.parent = parent.id();
  child.workspace = parent.header().workspace;
  child.target = CORDON_TRY(session::target_under(parent.header(), request.target));
  child.inherited = {status.mode, status.approval, status.selected_preset};
  const SessionSettings pinned = session::own_settings(parent.header(), fold);
  child.mode_follows_config = !pinned.mode;
  child.approval_follows_config = !pinned.approval;
  child.seed_length = seed.size();
  return seed;
}

bool is_the_call_shown(Machine& machine, const Call& call, const std::string& workspace, const Call& shown) {
  const Result<base::ResolvedPath> directory = machine.resolve(
      base::is_absolute(call.directory) ? call.directory : base::child_of(workspace, call.directory),
      workspace);
  return call.tool == shown.tool && call.command == shown.command && call.path == shown.path &&
         call.detail == shown.detail && directory && directory->path == shown.directory;
}

/// They have gone either way, so a log that cannot be written is no failure of this.
Result<std::size_t> log_ended(session::Log& log, std::string_view cause, Result<std::size_t> count) {
  if (count.value_or(0) > 0)
    std::ignore = log.add(Durability::written, session::processes_ended(*count, cause));
  return count;
}

}  // namespace

Result<Session> Session::create(const Config& config, const NewSession& request) {
  if (request.fork && !request.parent) return fail(codes::usage, "a fork needs a parent session");
  const SessionSettings settings = CORDON_TRY(session::spelled_out(request.settings, config));
  SessionHeader header{.id = base::random_name().substr(0, new_id_length),
                       .created = session::utc_now(),
                       .target = request.target};
  if (!request.target.empty()) CORDON_TRY(remote::check_target(request.target));
  std::vector<std::string> records;
  if (request.parent) records = CORDON_TRY(inherit(config, request, header));
  if (!request.parent || !request.workspace.empty()) {
    header.workspace =
        CORDON_TRY(remote::machine_of(header.target, config.provider)->choose_workspace(request.workspace));
  }

  Fold fold;
  for (const std::string& record : records) CORDON_TRY(session::fold_in(fold, header, record));
  base::append(records, CORDON_TRY(session::extend(fold, header, session::settings_changed(settings))));

  const std::string directory = CORDON_TRY(store_directory(config));
  CORDON_TRY(base::make_directories(directory, 0700));
  const std::unique_ptr<Store> store = config.session_store == SessionStore::sqlite
                                           ? session::sqlite_store(directory)
                                           : session::jsonl_store(directory);
  CORDON_TRY(store->create(header, records, fold));
  std::shared_ptr<session::Log> log = CORDON_TRY(store->open(header.id));
  return Session(std::move(log), std::move(header), config.state_directory);
}

Result<Session> Session::open(const Config& config, const std::string& id) {
  const std::shared_ptr<session::Log> log =
      CORDON_TRY(in_either_store(config, id, [&](Store& store) { return store.open(id); }));
  return Session(log, log->header(), config.state_directory);
}

Result<std::vector<std::string>> Session::list(const Config& config) {
  const std::string directory = CORDON_TRY(store_directory(config));
  std::vector<std::string> ids = CORDON_TRY(session::jsonl_store(directory)->list());
  base::append(ids, CORDON_TRY(session::sqlite_store(directory)->list()));
  std::erase_if(ids, std::not_fn(is_id));
  std::ranges::sort(ids);
  return ids;
}

Result<> Session::remove(const Config& config, const std::string& id) {
  CORDON_TRY(in_either_store(config, id, [&](Store& store) { return store.remove(id); }));
  const std::string running = session::running_directory(config.state_directory, id);
  if (!base::exists(running)) return {};
  CORDON_TRY(session::end_all_calls(running));
  return base::remove_tree(running);
}

std::vector<RunningCall> Session::running() const {
  return session::running_calls(session::running_directory(state_directory_, id()))
      .value_or(std::vector<RunningCall>());
}

Result<std::size_t> Session::stop() const {
  return log_ended(*log_, "stopped",
                   session::end_all_calls(session::running_directory(state_directory_, id())));
}

Result<SessionStatus> Session::status(const Config& config) const {
  return session::status_of(header_, CORDON_TRY(log_->read()), config);
}

Result<> Session::set(const Config& config, const SessionSettings& change) const {
  CORDON_TRY(log_->append(Durability::synced, [&](const Fold& fold) -> Drafts {
    return session::settings_changed(CORDON_TRY(session::news_in(change, header_, fold, config)));
  }));
  const std::string running = session::running_directory(state_directory_, id());
  const Result<SessionStatus> now = status(config);
  CORDON_TRY(
      log_ended(*log_, "narrowed",
                now ? session::end_wider_calls(running, *now, config) : session::end_all_calls(running)));
  return {};
}

Result<> Session::revoke(std::optional<EventNumber> grant) const {
  CORDON_TRY(log_->append(Durability::synced, [&](const Fold& fold) -> Drafts {
    std::vector<Draft> drafts;
    for (const KeptGrant& kept : fold.grants) {
      if (!grant || kept.id == *grant) drafts.push_back(session::grant_revoked(kept.id));
    }
    if (!grant || !drafts.empty()) return drafts;
    return fail(codes::usage, base::concat("session ", id(), " has no grant ", std::to_string(*grant),
                                           "; see 'cordon session show ", id(), "'"));
  }));
  const Fold fold = CORDON_TRY(log_->read());
  const std::string running = session::running_directory(state_directory_, id());
  CORDON_TRY(log_ended(*log_, "revoked", session::end_calls_with_other_grants(running, fold.grants)));
  return {};
}

Result<bool> Session::log_context(const std::string& text) const {
  // The log could not give other bytes back, and would then never match them.
  const std::string storable = base::is_utf8(text) ? text : base::inert(text);
  const std::string sum = session::checksum(storable);
  bool differs = false;
  CORDON_TRY(log_->append(Durability::written, [&](const Fold& fold) -> Drafts {
    differs = fold.context_checksum != sum;
    return differs ? std::vector{session::context_given(storable)} : std::vector<Draft>();
  }));
  return differs;
}

Result<EventNumber> Session::begin_call(const Call& call, const CallPolicy& policy) const {
  const std::shared_ptr<Machine> machine = remote::machine_of(header_.target);
  if (policy.policy.target != header_.target)
    return session::other_environment(header_, policy.policy.target);
  if (policy.approved &&
      (policy.approved->session != id() ||
       !is_the_call_shown(*machine, call, policy.policy.workspace, policy.approved->call))) {
    return fail(codes::approval_mismatch, "that approval was given for another call, directory or session");
  }
  if (policy.approved && policy.approved->spent.exchange(true)) {
    return fail(codes::approval_spent, "that approval was for one call, which has been made");
  }
  for (Widening granted : {policy.kept, policy.approved ? policy.approved->widening : Widening()}) {
    if (const std::vector<std::string> moved = CORDON_TRY(session::take_redirected_paths(*machine, granted));
        !moved.empty()) {
      return fail(codes::grant_redirected,
                  base::concat("the granted path ", base::quote(moved[0]), " now goes through a link"));
    }
  }
  return log_->append(
      policy.approved ? Durability::synced : Durability::written, [&](const Fold& now) -> Drafts {
        if (policy.approved && now.revision != policy.revision) {
          return fail(codes::approval_cancelled,
                      "the approval was cancelled: the session's policy changed before the call began");
        }
        return std::vector{session::call_started(call, policy)};
      });
}

Result<> Session::end_command_call(EventNumber call, const Result<Outcome>& result) const {
  if (!result) return end_file_call(call, std::unexpected(result.error()));
  CORDON_TRY(log_->add(Durability::written, session::call_ended(call, *result)));
  return {};
}

Result<> Session::end_file_call(EventNumber call, const Result<>& result) const {
  CORDON_TRY(log_->add(Durability::written, session::call_ended(call, result)));
  return {};
}

Result<> Session::read_events(const std::function<void(const SessionEvent&)>& visit) const {
  CORDON_TRY(log_->scan([&](EventNumber number, std::string_view record) {
    visit({number, std::string(session::event_type(record, number).value_or("")), std::string(record)});
  }));
  return {};
}

}  // namespace cordon
