// The part of the judge that lets a protected file be written in place, as git does it. An open does not say
// what will be written, so the caller writes into memory, and its next call waits until the host has judged
// those bytes. The file itself is never open to the command.

#include <sys/mman.h>

#include <algorithm>
#include <csignal>

#include "base/files.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/linux/watch/executor.hpp"
#include "launcher/linux/watch/judge.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_held_writes = 16;

Result<std::string> held_contents(const Descriptor& file) {
  return file ? base::read_file(magic_link(file.get()), protocol::max_installed_size) : std::string();
}

}  // namespace

std::optional<Response> Judge::hold(const Call& call, const Resolved& target) {
  const bool writes = call.action == Action::open;
  const Result<std::string> replaced = held_contents(target.object);
  const std::optional<mode_t> mask = caller_.status().first("Umask", 8);
  HeldWrite held{caller_.process(),
                 {.refusal = attributed({.operation = writes ? "write" : "unlink",
                                         .path = target.path,
                                         .rule = std::string(rules::protect),
                                         .remedy = std::string(watcher_.paths.may_write(target.path).path)}),
                  .operation = protocol::Operation::install,
                  .replaced = replaced.value_or(""),
                  .arguments = caller_.arguments()},
                 {.operation = writes ? protocol::Operation::install : protocol::Operation::unlink,
                  .target = identify(target),
                  .target_exists = static_cast<bool>(target.object),
                  .replaced = replaced.value_or(""),
                  .mode = call.mode & 0777 & ~mask.value_or(077),
                  .user = credentials_.user,
                  .group = credentials_.group,
                  .groups = credentials_.groups,
                  .capabilities = credentials_.capabilities},
                 Descriptor(writes ? memfd_create("held", MFD_CLOEXEC) : -1)};
  const auto all = watcher_.held_writes.lock();
  if (!replaced || (writes && !held.file) || all->size() == max_held_writes) return std::nullopt;
  Response response =
      writes ? Response::hand_in(Descriptor(fcntl(held.file.get(), F_DUPFD_CLOEXEC, 0)), call.flags)
             : Response{0};
  all->push_back(std::move(held));
  watcher_.holds_writes = true;
  return response;
}

bool Judge::drop_held_removal(const std::string& path) {
  return std::erase_if(*watcher_.held_writes.lock(), [&](const HeldWrite& held) {
           return !held.file && held.call.target.path == path && held.process == caller_.process();
         }) > 0;
}

void Judge::settle_held_writes(Action next) {
  const auto is_complete = [&, process = caller_.process()](const HeldWrite& held) {
    if (held.process != process) return kill(held.process, 0) != 0 && errno == ESRCH;
    // Git removes a file before it writes the new one.
    return held.file || next != Action::open;
  };
  for (;;) {
    HeldWrite held;
    {
      const auto all = watcher_.held_writes.lock();
      watcher_.holds_writes = !all->empty();
      const auto first = std::ranges::find_if(*all, is_complete);
      if (first == all->end()) return;
      held = std::move(*first);
      all->erase(first);
    }
    const Result<std::string> contents = held_contents(held.file);
    held.question.contents = held.call.contents = contents.value_or("");
    protocol::Answer answer = contents ? watcher_.questions.ask(held.question) : protocol::Answer{};
    if (answer.allowed) answer = send_to_front({.action = Action::unlink}, held.call);
    if (!answer.allowed || answer.error != 0) watcher_.log.add(std::move(held.question.refusal));
  }
}

}  // namespace cordon::launcher
