#include "launcher/linux/confine/filter.hpp"

#include <fcntl.h>
#include <linux/net.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <optional>
#include <string_view>

#include "launcher/linux/confine/bpf_builder.hpp"
#include "launcher/linux/confine/syscalls.hpp"

namespace cordon::launcher {
namespace {

using Label = BpfBuilder::Label;

/// The low half of an argument. The kernel ignores the high half of an int, so the filter must as well.
constexpr std::uint32_t argument(int position) {
  return offsetof(seccomp_data, args) + sizeof(std::uint64_t) * position;
}

class Compiler {
 public:
  explicit Compiler(const FilterOptions& options) : options_(options) {}

  std::vector<sock_filter> compile() {
    std::vector<std::pair<std::uint32_t, Label>> bodies;
    for (const Architecture& architecture : architectures()) {
      bodies.emplace_back(architecture.audit_value, dispatch(architecture));
    }
    Label entry = error(ENOSYS);
    std::ranges::reverse(bodies);
    for (const auto& [audit_value, body] : bodies) entry = builder_.branch(BPF_JEQ, audit_value, body, entry);
    return builder_.program(builder_.load(offsetof(seccomp_data, arch), entry));
  }

 private:
  Label allow() { return builder_.finish_with(SECCOMP_RET_ALLOW); }
  Label error(int number) { return builder_.finish_with(SECCOMP_RET_ERRNO | number); }
  Label notify_if(bool wanted) {
    return options_.watch && wanted ? builder_.finish_with(SECCOMP_RET_USER_NOTIF) : allow();
  }

  Label dispatch(const Architecture& architecture) {
    std::vector<Label> targets(newest_known_syscall + 1, allow());
    for (const Syscall& call : syscall_table()) {
      if (call.*architecture.number != no_number) targets.at(call.*architecture.number) = rule_for(call);
    }
    std::vector<BpfBuilder::Range> ranges;
    for (std::uint32_t number = 0; number < targets.size(); ++number) {
      if (number == 0 || targets[number] != targets[number - 1]) ranges.push_back({number, targets[number]});
    }
    ranges.push_back({newest_known_syscall + 1, error(ENOSYS)});
    // A tracer skips a call by making its number -1.
    ranges.push_back({UINT32_MAX, allow()});
    const Label by_number = builder_.load(offsetof(seccomp_data, nr), builder_.search(ranges));
    // At install the kernel works out the verdict for every number, unless the filter looks at an argument
    // first. For an ABI that is hardly ever used, that is time lost.
    return &architecture == architectures().data() ? by_number : builder_.load(argument(0), by_number);
  }

  /// Architectures share the code that looks at arguments.
  Label rule_for(const Syscall& call) {
    std::optional<Label>& rule = rules_.at(&call - syscall_table().data());
    if (!rule) rule = compile_rule(call);
    return *rule;
  }

  Label compile_rule(const Syscall& call) {
    switch (call.action) {
      case Action::open:
        return open_rule(call.flags);
      case Action::open_how:
        // Its flags are in memory, where a second thread could add O_TRUNC after the watch has looked.
        return options_.mediate_truncation ? error(ENOSYS) : notify_if(true);
      case Action::connect:
        return notify_if(options_.watch_connections);
      case Action::send_to:
        return fast_open_rule(
            call, builder_.load(argument(call.value + 1),
                                builder_.branch(BPF_JEQ, 0, allow(), notify_if(options_.watch_datagrams))));
      case Action::send_message:
        return fast_open_rule(call, allow());
      case Action::set_socket_option:
        return socket_option_rule();
      case Action::ioctl:
        return ioctl_rule();
      case Action::socket:
        return socket_rule();
      case Action::socket_multiplexer:
        if (options_.sockets == FilterOptions::Sockets::any) return allow();
        if (is_brokered()) return error(EACCES);
        return builder_.load(argument(0), builder_.branch(BPF_JEQ, SYS_SOCKET, error(EACCES), allow()));
      case Action::seccomp:
        // Once the watch is gone, a listener of the command's own could answer "continue" in its place.
        if (!options_.watch) return allow();
        return builder_.load(
            argument(1), builder_.branch(BPF_JSET, SECCOMP_FILTER_FLAG_NEW_LISTENER, error(EBUSY), allow()));
      case Action::io_uring:
        return options_.allow_io_uring ? allow() : error(ENOSYS);
      case Action::change_ids:
        return options_.has_one_id ? own_ids_rule(call) : notify_if(options_.privileged);
      case Action::change_privileges:
        return notify_if(options_.privileged);
      case Action::control_process:
        return process_rule(call, 0);
      case Action::set_priority:
      case Action::set_io_priority: {
        const Label one_process = process_rule(call, 1);
        const Label many = options_.watch ? notify_if(true) : error(EPERM);
        return builder_.load(argument(0),
                             builder_.branch(BPF_JEQ, names_a_process(call.action), one_process, many));
      }
      case Action::kill:
      case Action::signal_by_descriptor:
        return notify_if(options_.watch_signals);
      case Action::execute:
        return execute_rule(call.value + 1);
      case Action::begin: {
        const Label rule = notify_if(options_.watch_beginnings);
        if (call.value < 0 || !options_.watch_beginnings) return rule;
        return builder_.load(argument(call.value), builder_.branch(BPF_JEQ, first_call_mark, rule, allow()));
      }
      case Action::clone3:
        // Its flags are in memory. C libraries then use clone.
        return options_.stays_in_cgroup ? error(ENOSYS) : allow();
      case Action::mount:
        return options_.watch ? notify_if(true) : error(EPERM);
      case Action::forbidden:
        return error(EPERM);
      default:
        return notify_if(true);
    }
  }

  Label open_rule(int flags) {
    const Label write_intent = notify_if(true);
    Label rule = builder_.branch(BPF_JSET, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, write_intent, allow());
    if (options_.mediate_truncation) {
      // Landlock checks an open as a write only if exactly one of these two bits is set.
      const Label with_wronly = builder_.branch(BPF_JSET, O_RDWR, error(EACCES), write_intent);
      const Label without = builder_.branch(BPF_JSET, O_RDWR, write_intent, error(EACCES));
      rule =
          builder_.branch(BPF_JSET, O_TRUNC, builder_.branch(BPF_JSET, O_WRONLY, with_wronly, without), rule);
    }
    return builder_.load(argument(flags), rule);
  }

  Label execute_rule(int environment) {
    const auto first = reinterpret_cast<std::uint64_t>(options_.first_environment);
    if (first == 0) return allow();
    const Label high_half = builder_.load(argument(environment) + 4,
                                          builder_.branch(BPF_JEQ, first >> 32, allow(), notify_if(true)));
    return builder_.load(argument(environment),
                         builder_.branch(BPF_JEQ, first & UINT32_MAX, high_half, notify_if(true)));
  }

  /// The kernel would say EINVAL of an id that the user namespace lacks, and outside it says EPERM.
  Label own_ids_rule(const Syscall& call) {
    const std::string_view name = call.name;
    Label rule = allow();
    if (name.starts_with("setfs")) return rule;
    const std::uint32_t own = name.ends_with("gid") ? getegid() : geteuid();
    for (int position = 0; position < call.value; ++position) {
      const Label unless_unchanged = builder_.branch(BPF_JEQ, UINT32_MAX, rule, error(EPERM));
      rule = builder_.load(argument(position), builder_.branch(BPF_JEQ, own, rule, unless_unchanged));
    }
    return rule;
  }

  Label process_rule(const Syscall& call, int id_position) {
    Label rule = notify_if(true);
    if (!options_.watch) {
      Label refuse = error(EPERM);
      if (call.value >= 0) {
        const Label high_half =
            builder_.load(argument(call.value) + 4, builder_.branch(BPF_JEQ, 0, allow(), refuse));
        refuse = builder_.load(argument(call.value), builder_.branch(BPF_JEQ, 0, high_half, refuse));
      }
      for (const int process : options_.supervisors) rule = builder_.branch(BPF_JEQ, process, refuse, rule);
    }
    return builder_.load(argument(id_position), builder_.branch(BPF_JEQ, 0, allow(), rule));
  }

  Label ioctl_rule() {
    Label rule = allow();
    const auto route = [&](std::uint32_t request, Label target) {
      rule = builder_.branch(BPF_JEQ, request, target, rule);
    };
    // Both would type into the caller's terminal.
    route(TIOCSTI, error(EPERM));
    route(TIOCLINUX, error(EPERM));
    // C libraries then open the pty by name, which the watch can serve.
    if (options_.broker_ptys) route(TIOCGPTPEER, error(EPERM));
    if (options_.watch) {
      for (const Ioctl& known : flag_ioctls()) route(known.request, notify_if(true));
    }
    if (options_.mediate) {
      for (const std::uint32_t request : unmediated_ioctls()) route(request, error(EPERM));
    }
    return builder_.load(argument(1), rule);
  }

  [[nodiscard]] bool is_brokered() const { return options_.sockets == FilterOptions::Sockets::brokered; }

  /// With TCP Fast Open a send makes the connection, which Landlock may not see.
  Label fast_open_rule(const Syscall& call, Label otherwise) {
    if (!is_brokered()) return otherwise;
    return builder_.load(argument(call.flags),
                         builder_.branch(BPF_JSET, MSG_FASTOPEN, error(EOPNOTSUPP), otherwise));
  }

  /// Its other form puts a connection off until the first send, when the port may be another's. And an
  /// upper layer such as SMC makes it another kind of socket, which Landlock ignores.
  Label socket_option_rule() {
    if (!is_brokered()) return allow();
    Label rule = allow();
    for (const int name : {TCP_FASTOPEN_CONNECT, TCP_ULP})
      rule = builder_.branch(BPF_JEQ, name, error(EOPNOTSUPP), rule);
    const Label by_name = builder_.load(argument(2), rule);
    return builder_.load(argument(1), builder_.branch(BPF_JEQ, IPPROTO_TCP, by_name, allow()));
  }

  Label socket_rule() {
    if (options_.sockets == FilterOptions::Sockets::any) return allow();
    // Other families, such as vsock, pass through a network namespace.
    Label rule = error(EACCES);
    Label internet = allow();
    if (options_.sockets != FilterOptions::Sockets::namespaced)
      internet = options_.watch ? notify_if(true) : error(EACCES);
    for (const int family : {AF_INET, AF_INET6}) rule = builder_.branch(BPF_JEQ, family, internet, rule);
    for (const int family : {AF_UNIX, AF_NETLINK}) rule = builder_.branch(BPF_JEQ, family, allow(), rule);
    return builder_.load(argument(0), rule);
  }

  const FilterOptions& options_;
  BpfBuilder builder_;
  std::vector<std::optional<Label>> rules_ = decltype(rules_)(syscall_table().size());
};

}  // namespace

std::vector<sock_filter> compile_filter(const FilterOptions& options) {
  return Compiler(options).compile();
}

int install_filter(const std::vector<sock_filter>& program, bool with_listener) {
  const sock_fprog filter{static_cast<unsigned short>(program.size()),
                          const_cast<sock_filter*>(program.data())};
  const auto install = [&](unsigned long flags) {
    // Without SPEC_ALLOW, older kernels slow every filtered process with a speculation barrier.
    long done =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
    // gVisor does not know that flag.
    if (done < 0 && errno == EINVAL) done = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
    return static_cast<int>(done);
  };
  if (!with_listener) return install(0);
  const int listener = install(SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
  return listener < 0 && errno == EINVAL ? install(SECCOMP_FILTER_FLAG_NEW_LISTENER) : listener;
}

}  // namespace cordon::launcher
