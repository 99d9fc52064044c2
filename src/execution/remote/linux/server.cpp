#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/programs.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/config.hpp"
#include "execution/remote/linux/programs.hpp"
#include "execution/remote/linux/served_command.hpp"
#include "execution/remote/remote.hpp"
#include "execution/shell/native_shell.hpp"
#include "execution/shell/spill.hpp"
#include "policy/caches.hpp"

namespace cordon::remote {
namespace {

/// Also keeps the long output that the host has sent back, where commands can read it.
class ServedEnvironment final : public LocalEnvironment {
 public:
  using LocalEnvironment::LocalEnvironment;

  Result<std::string> save_output(const std::string& path, std::string_view bytes) override {
    const std::scoped_lock lock(mutex_);
    if (path.empty()) {
      files_.push_back(CORDON_TRY(spills_.create()));
      if (files_.size() > shell::SpillDirectory::max_files) files_.pop_front();
    }
    const auto file =
        path.empty() ? files_.end() - 1 : std::ranges::find(files_, path, &shell::SpillFile::path);
    if (file == files_.end()) return fail(codes::io_error, shell::spill_is_gone);
    CORDON_TRY(file->append(bytes));
    CORDON_TRY(file->flush());
    return file->path;
  }

 private:
  std::mutex mutex_;
  shell::SpillDirectory spills_;
  std::deque<shell::SpillFile> files_;
};

/// Landlock alone refuses a policy that guards a path in a writable root. So a place for cordon's files is
/// left out where only a coincidence of names, such as a home in /tmp, would bring it in.
bool is_nobodys_here(const std::string& path) {
  return !base::exists(path) && base::is_within_any(path, base::host_temp_directories());
}

class Server {
 public:
  Server(Channel& channel, std::string programs, const std::string& state_directory)
      : channel_(channel),
        programs_(std::move(programs)),
        // The target's own config is not read: the policy is the host's.
        own_(Config{.state_directory = state_directory, .cache_home = policy::usual_cache_home()}) {}

  /// Returns once the host has gone and every call has ended.
  void run() {
    for (bool is_open = true; is_open;) {
      Result<Frame> frame = channel_.receive();
      is_open = frame && accept(*std::move(frame));
    }
    channel_.abandon();
    std::unique_lock lock(mutex_);
    for (const auto& [id, call] : calls_) call->abandon();
    idle_.wait(lock, [&] { return calls_.empty(); });
  }

 private:
  bool accept(Frame frame) {
    const std::scoped_lock lock(mutex_);
    const auto known = calls_.find(frame.call);
    if (frame.kind != Frame::Kind::request)
      return known == calls_.end() || known->second->deliver(std::move(frame));
    if (known != calls_.end()) return false;

    const std::uint64_t id = frame.call;
    ServedCall& call = *(calls_[id] = std::make_unique<ServedCall>(channel_, id));
    try {
      std::thread([this, &call, id, request = std::move(frame.body)] {
        call.reply(reply_to(request, call));
        const std::scoped_lock done(mutex_);
        calls_.erase(id);
        idle_.notify_all();
      }).detach();
    } catch (const std::system_error& error) {
      call.reply(failure(base::error_of(error)));
      calls_.erase(id);
    }
    return true;
  }

  /// Every Result spells a failure alike.
  static std::string failure(Error error) { return encode(Result<>(std::unexpected(std::move(error)))); }

  static std::string not_understood() {
    return failure({std::string(codes::environment_unavailable),
                    "the cordon in the target did not understand the request; it may be another build"});
  }

  std::string reply_to(std::string_view request, ServedCall& call) try {
    Number index = 0;
    if (!take(request, index)) return not_understood();
    std::string reply = index == run_request       ? run_command(request, call)
                        : index == release_request ? release(request)
                                                   : dispatch(Methods(), index, request);
    if (reply.size() <= max_frame_bytes) return reply;
    return failure({std::string(codes::io_error), "the result is too large to send from the target"});
  } catch (const std::exception& error) {
    return failure(base::error_of(error));
  }

  template <auto... methods>
  std::string dispatch(MethodList<methods...> /*list*/, Number index, std::string_view request) {
    static constexpr std::array handlers{&Server::invoke<methods>...};
    return index < handlers.size() ? (this->*handlers[index])(request) : not_understood();
  }

  template <auto method>
  std::string invoke(std::string_view request) {
    using Called = Signature<decltype(method)>;
    constexpr bool needs_key = std::is_same_v<typename Called::Owner, Environment>;
    EnvironmentKey key;
    if (needs_key && !take(request, key)) return not_understood();
    auto arguments = decode<typename Called::Arguments>(request);
    if (!arguments) return not_understood();
    typename Called::Reply reply = std::apply(
        [&](auto&... each) {
          (localize(each), ...);
          if constexpr (needs_key) {
            return (environment_for(std::move(key)).get()->*method)(each...);
          } else {
            return (this_machine().get()->*method)(each...);
          }
        },
        *arguments);
    if constexpr (std::is_same_v<typename Called::Reply, Result<MachineFacts>>) complete(*reply);
    return encode(reply);
  }

  std::string run_command(std::string_view request, ServedCall& call) {
    auto arguments = decode<std::tuple<EnvironmentKey, Policy, SentCommand>>(request);
    if (!arguments) return not_understood();
    auto& [key, policy, command] = *arguments;
    localize(policy);
    return encode(call.run(*environment_for(std::move(key)), policy, command));
  }

  std::string release(std::string_view request) {
    std::unique_lock lock(mutex_);
    // Tidying up takes time, so it happens after the unlock.
    const auto released =
        environments_.extract(decode<EnvironmentKey>(request).value_or(EnvironmentKey()).id);
    lock.unlock();
    return encode(Result<>());
  }

  std::shared_ptr<Environment> environment_for(EnvironmentKey key) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Environment>& environment = environments_[key.id];
    key.settings.launcher = base::child_of(programs_, "cordon-launch");
    if (!environment) environment = std::make_shared<ServedEnvironment>(key.settings);
    return environment;
  }

  /// Gives the policy this machine's places for cordon's own files. The host's stay guarded too, since they
  /// may be mounted here.
  void localize(Policy& policy) const {
    const Policy own = own_.policy("");
    policy.target.clear();
    std::erase_if(policy.trusted, [&](const std::string& path) { return base::contains(own.trusted, path); });
    base::append(policy.trusted, own.trusted);
    std::erase_if(policy.trusted, is_nobodys_here);
    if (!policy.cache_home.empty()) policy.cache_home = own.cache_home;
    policy.history.directory = own.history.directory;
  }
  void localize(const auto& /*other*/) const {}

  void complete(MachineFacts& facts) const {
    facts.state_directory = own_.state_directory;
    // Small images have no bash.
    facts.shell = shell::default_shell();
    if (base::find_trusted_program(facts.shell, {}).empty()) facts.shell = "/bin/sh";
  }

  Channel& channel_;
  const std::string programs_;
  const Config own_;
  std::mutex mutex_;
  std::condition_variable idle_;
  std::map<std::uint64_t, std::unique_ptr<ServedCall>> calls_;
  std::map<std::string, std::shared_ptr<Environment>> environments_;
};

}  // namespace

Result<> serve(const std::string& state_directory, std::chrono::milliseconds patience) {
  std::signal(SIGPIPE, SIG_IGN);
  const std::string programs = base::parent_of(CORDON_TRY(base::own_executable()));
  Channel channel(base::Descriptor(STDIN_FILENO), base::Descriptor(STDOUT_FILENO), {}, patience);
  CORDON_TRY(channel.write(base::concat("\n", CORDON_TRY(Programs::read(programs)).greeting(), "\n")));
  Server(channel, programs, state_directory).run();
  return {};
}

}  // namespace cordon::remote
