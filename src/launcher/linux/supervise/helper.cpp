#include "launcher/linux/supervise/helper.hpp"

#include <csignal>

#include "base/codec.hpp"
#include "base/linux/frames.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::launcher {

Result<protocol::Strings> Helper::start(const protocol::Plan& plan, const char* job,
                                        std::vector<int> descriptors) {
  const std::string program = base::child_of(base::parent_of(plan.host.launcher), "cordon");
  base::Pipe pair = CORDON_TRY(make_socket_pair());
  std::erase(descriptors, -1);
  descriptors.insert(descriptors.begin(), {pair.read.get(), -1, -1});
  auto started = base::Process::spawn(
      {.argv = {program, protocol::helpers::command, job}, .directory = "/", .descriptors = descriptors});
  errno = started ? 0 : started.error();
  if (!started) return base::system_failure("start", program);
  process_.emplace(*std::move(started));
  channel_ = std::move(pair.write);
  pair.read.reset();
  base::send_frame(channel(), protocol::seal(plan));
  auto answer =
      base::decode<protocol::helpers::Answer>(base::receive_frame(channel(), SIZE_MAX).value_or(""));
  if (!answer) return fail(codes::sandbox_unavailable, base::quote(program) + " did not take on the " + job);
  if (answer->failure) return std::unexpected(*answer->failure);
  return std::move(answer->texts);
}

void Helper::stop() {
  if (!channel_) return;
  shutdown(std::exchange(channel_, {}).get(), SHUT_RDWR);
  process_->signal(SIGCONT);
  process_->wait();
}

}  // namespace cordon::launcher
