// The part of the judge that asks the host about a call which a guard stands in the way of, and has the front
// make it after a yes. Such a call never goes on to the kernel, which would read its arguments again. What is
// asked about, and then done, is a copy: of the names, of their directories' identities, and of a file's
// bytes.

#include <cstdio>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/linux/watch/executor.hpp"
#include "launcher/linux/watch/judge.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

using protocol::Operation;

bool copy_contents(const Resolved& file, std::string& into) {
  if (!S_ISREG(file.status.st_mode)) return false;
  Result<std::string> contents = base::read_file(magic_link(file.object.get()), protocol::max_installed_size);
  if (!contents) return false;
  into = *std::move(contents);
  return true;
}

bool is_removal(const Call& call) {
  return call.action == Action::unlink || call.action == Action::rmdir;
}

bool would_be_removed(const Call& call, const Resolved& target) {
  if (call.action == Action::unlink) return !S_ISDIR(target.status.st_mode);
  return S_ISDIR(target.status.st_mode) && base::list_directory(magic_link(target.object.get())).empty();
}

/// A program that is told to end, or runs on, must still be able to take its lock files away.
bool may_go_on_unasked(const protocol::WatchRules& watch, const std::string& path,
                       const std::vector<std::string>& arguments) {
  const std::string lines = base::join(arguments, "\n") + "\n";
  return !base::contains(watch.kept_unasked, path) &&
         std::ranges::none_of(watch.refused_unasked,
                              [&](const std::string& part) { return lines.contains(part); });
}

/// The operation is `other` for whatever the front does not do.
protocol::DelegatedCall copy_call(const Call& call, const CallNames& names, const PathRules& paths,
                                  const Credentials& credentials, bool may_install = true) {
  const auto& [target, source] = names;
  protocol::DelegatedCall copy{.target = identify(target),
                               .source = identify(source),
                               .target_exists = static_cast<bool>(target.object),
                               .mode = source.status.st_mode & 0666,
                               .user = credentials.user,
                               .group = credentials.group,
                               .groups = credentials.groups,
                               .capabilities = credentials.capabilities};
  if (copy.target.path.empty()) return {};
  if (is_removal(call)) copy.operation = call.action == Action::rmdir ? Operation::rmdir : Operation::unlink;
  if (call.action != Action::rename || copy.source.path.empty() || (call.flags & ~RENAME_NOREPLACE) != 0)
    return copy;
  if (!may_install || !S_ISREG(source.status.st_mode) ||
      !paths.may_write(source.path, Effect::subtree).allowed) {
    copy.operation = Operation::rename;
  } else if (copy_contents(source, copy.contents) &&
             (!target.object || copy_contents(target, copy.replaced))) {
    copy.operation = Operation::install;
  }
  return copy;
}

}  // namespace

bool Judge::may_concern_host(const Call& call) {
  if (!watcher_.plan.watch.ask_about_protected || (!is_removal(call) && call.action != Action::rename))
    return false;
  if (call.action != Action::rmdir && watcher_.asked_directories.lock()->empty()) return false;
  const std::string path = resolve_plain(is_removal(call) ? call.target : call.source, caller_).path;
  return path.empty() || concerns_host(call, path);
}

bool Judge::concerns_host(const Call& call, const std::string& path) {
  if (!watcher_.paths.may_write(path, Effect::name).allowed) return false;
  if (call.action == Action::rename) return base::contains(*watcher_.asked_directories.lock(), path);
  // A directory above a guarded path is a mount point.
  if (call.action == Action::rmdir && watcher_.paths.may_write(path, Effect::subtree).rule == rules::protect)
    return true;
  return is_removal(call) && base::is_within_any(path, *watcher_.asked_directories.lock());
}

std::optional<Response> Judge::ask_about_guard(const Call& call, const CallNames& names, Refusals& refusals) {
  const auto is_protected = [](const protocol::Refusal& refusal) { return refusal.rule == rules::protect; };
  if (!watcher_.plan.watch.ask_about_protected || !std::ranges::all_of(refusals, is_protected))
    return std::nullopt;
  const auto& [target, source] = names;
  const bool renames = call.action == Action::rename;
  if (call.action == Action::open && drop_held_removal(target.path)) return hold(call, target);
  const Resolved& subject = renames ? source : target;
  if (refusals.empty() &&
      !(subject.object && concerns_host(call, subject.path) && (renames || would_be_removed(call, target)))) {
    return std::nullopt;
  }

  // A guard is all that a yes sets aside, so each directory has to lie in a writable root.
  const auto is_in_a_root = [&](const Resolved& name) {
    return name.parent && base::is_within_any(base::parent_of(name.path), watcher_.plan.files.write);
  };
  protocol::DelegatedCall copy = is_in_a_root(target) && (!renames || is_in_a_root(source))
                                     ? copy_call(call, names, watcher_.paths, credentials_, !refusals.empty())
                                     : protocol::DelegatedCall{};
  // The host hears of one path only, and must not take it for the whole call.
  if (own_failure || (renames && copy.operation == Operation::other)) return std::nullopt;
  protocol::Question question{.refusal = refusals.empty()
                                             ? protocol::Refusal{.operation = operation_of(call.action),
                                                                 .rule = std::string(rules::protect)}
                                             : refusals[0],
                              .operation = copy.operation,
                              .destination = copy.operation == Operation::rename ? target.path : "",
                              .contents = copy.contents,
                              .replaced = copy.replaced,
                              .arguments = caller_.arguments()};
  if (copy.operation != Operation::other || refusals.empty())
    question.refusal.path = copy.operation == Operation::rename ? source.path : target.path;
  if (refusals.empty() && renames) question.refusal.remedy = source.path;

  const protocol::Answer answer = watcher_.questions.ask(question);
  const bool may_pass =
      !watcher_.must_keep_mounts && base::is_within_any(target.path, watcher_.plan.files.write);
  if (answer.is_held && may_pass) return hold(call, target);
  if (answer.allowed && may_pass && copy.operation == Operation::other && can_execute_on_host(call, names)) {
    const std::optional<mode_t> mask = caller_.status().first("Umask", 8);
    if (!mask || !is_waiting()) return Response{ESRCH};
    save(call, CallPaths{target.path});
    return execute_on_host(watcher_.host_root, call, names, *mask);
  }
  const bool is_replaceable = copy.operation == Operation::install &&
                              base::parent_of(source.path) == base::parent_of(target.path) &&
                              base::contains(watcher_.plan.files.protect_by_name, target.path);
  const bool goes_on_unasked = answer.is_missing && (refusals.empty() || is_replaceable) &&
                               watcher_.paths.may_write(subject.path, Effect::subtree).allowed &&
                               may_go_on_unasked(watcher_.plan.watch, subject.path, question.arguments);
  if (answer.is_unguarded || goes_on_unasked) {
    save(call, CallPaths{target.path, source.path});
    return Response{};
  }
  const bool can_be_made = copy.operation == Operation::install ||
                           (copy.operation != Operation::other && !watcher_.must_keep_mounts);
  if (answer.allowed && can_be_made) {
    if (!is_waiting()) return Response{ESRCH};
    if (protocol::uses_mounts(watcher_.features.backend)) copy.uncover = answer.uncover;
    const protocol::Answer done = send_to_front(call, copy);
    // The mounts below a directory move with it, to names that no rule knows.
    if (done.allowed && copy.operation == Operation::rename)
      base::add_once(*watcher_.asked_directories.lock(), target.path);
    if (done.allowed && (done.error == 0 || copy.operation != Operation::install))
      return Response{done.error};
  }
  if (refusals.empty()) refusals.push_back(std::move(question.refusal));
  return std::nullopt;
}

Response Judge::execute_past_mount(const Call& call, const CallNames& names, const PathRules& paths) {
  if (call.action == Action::rename && (call.flags & RENAME_NOREPLACE) != 0) return {EEXIST};
  const protocol::DelegatedCall copy = copy_call(call, names, paths, credentials_);
  // A mount would move with its name, to one that no rule knows.
  if (own_failure || copy.operation == Operation::other || copy.operation == Operation::rename)
    return {EBUSY};
  const protocol::Answer done = send_to_front(call, copy);
  return {done.allowed ? done.error : EBUSY};
}

protocol::Answer Judge::send_to_front(const Call& call, const protocol::DelegatedCall& copy) {
  const std::string& target = copy.target.path;
  for (const std::string& path : copy.uncover) {
    const bool is_moved = base::is_within(path, target);
    save({.action = Action::unlink},
         CallPaths{is_moved ? copy.source.path + path.substr(target.size()) : path});
  }
  if (copy.operation == Operation::install) {
    // The front writes into the old file, so a hard link would not keep it.
    save({.action = Action::truncate}, CallPaths{target});
    save({.action = Action::unlink}, CallPaths{copy.source.path});
  } else {
    save(call, CallPaths{target, copy.source.path});
  }
  return watcher_.questions.ask(copy);
}

}  // namespace cordon::launcher
