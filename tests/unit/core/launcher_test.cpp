#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <cstring>
#include <random>
#include <set>

#include "base/text.hpp"
#include "launcher/linux/confine/filter.hpp"
#include "launcher/linux/confine/syscalls.hpp"
#include "launcher/protocol/status.hpp"

namespace cordon::launcher {
namespace {

std::uint32_t verdict_of(const std::vector<sock_filter>& program, const seccomp_data& call) {
  std::uint32_t loaded = 0;
  for (std::size_t at = 0;; ++at) {
    const sock_filter& step = program.at(at);
    if (BPF_CLASS(step.code) == BPF_RET) return step.k;
    if (BPF_CLASS(step.code) == BPF_LD) {
      std::memcpy(&loaded, reinterpret_cast<const char*>(&call) + step.k, sizeof loaded);
    } else if (BPF_OP(step.code) == BPF_JA) {
      at += step.k;
    } else {
      const int test = BPF_OP(step.code);
      at += (test == BPF_JEQ   ? loaded == step.k
             : test == BPF_JGE ? loaded >= step.k
                               : (loaded & step.k) != 0)
                ? step.jt
                : step.jf;
    }
  }
}

TEST(Filter, AgreesWithTheTableForEveryNumberAndOption) {
  for (unsigned bits = 0; bits < 64; ++bits) {
    const auto bit = [&](int which) { return (bits >> which & 1) != 0; };
    const std::vector<sock_filter> program =
        compile_filter({true, bit(0), bit(1), bit(2), bit(3), bit(4), bit(4), false,
                        bit(5) ? FilterOptions::Sockets::local : FilterOptions::Sockets::any});
    for (const Architecture& architecture : architectures()) {
      for (int number = 0; number < 600; ++number) {
        const seccomp_data call{.nr = number, .arch = architecture.audit_value};
        const Syscall* const entry = find_syscall(call);
        const std::uint32_t verdict = verdict_of(program, call);
        if (entry == nullptr) {
          ASSERT_EQ(verdict, number > static_cast<int>(newest_known_syscall) ? SECCOMP_RET_ERRNO | ENOSYS
                                                                             : SECCOMP_RET_ALLOW)
              << number;
        } else if (changes_metadata(entry->action) && entry->action != Action::ioctl) {
          ASSERT_EQ(verdict, SECCOMP_RET_USER_NOTIF) << entry->name;
        } else if (entry->action == Action::forbidden) {
          ASSERT_EQ(verdict, SECCOMP_RET_ERRNO | EPERM) << entry->name;
        }
      }
    }
    EXPECT_EQ(verdict_of(program, {.nr = SYS_fchmod, .arch = 1}), SECCOMP_RET_ERRNO | ENOSYS);
    EXPECT_EQ(verdict_of(program, {.nr = 0x40000000 | SYS_fchmod, .arch = architectures()[0].audit_value}),
              SECCOMP_RET_ERRNO | ENOSYS);
  }
}

TEST(Filter, LeavesReadsAlone) {
  const std::vector<sock_filter> program = compile_filter({.watch = true, .mediate = true});
  const auto open_with = [&](unsigned flags) {
    return verdict_of(program,
                      {.nr = SYS_openat, .arch = architectures()[0].audit_value, .args = {0, 0, flags}});
  };
  EXPECT_EQ(open_with(O_RDONLY | O_CLOEXEC | O_DIRECTORY), SECCOMP_RET_ALLOW);
  for (const unsigned flags : {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC})
    EXPECT_EQ(open_with(flags), SECCOMP_RET_USER_NOTIF);
}

TEST(SyscallTable, UsesEachNumberOnce) {
  for (const Architecture& architecture : architectures()) {
    std::set<int> seen;
    for (const Syscall& entry : syscall_table()) {
      EXPECT_TRUE(entry.*architecture.number == no_number || seen.insert(entry.*architecture.number).second)
          << entry.name;
    }
  }
}

TEST(Wire, CarriesAnyTextInPlansAndRecords) {
  std::mt19937 random(1);
  const auto text = [&] {
    std::string made = std::array{"", "--", "--probe", "--write"}.at(random() % 4);
    while (random() % 3 != 0) made += static_cast<char>(1 + random() % 255);
    return made;
  };
  for (int round = 0; round < 500; ++round) {
    const protocol::Plan plan{.backends = {protocol::Backend::landlock},
                              .argv = {text(), text()},
                              .allow_sockets = {text()},
                              .environment = {text(), text()},
                              .watch = round % 2 == 0,
                              .timeout_ms = round};
    ASSERT_EQ(protocol::parse_arguments(protocol::to_arguments(plan)).value(), plan);

    const protocol::Record record{text(), text(), text()};
    const std::string bytes = protocol::encode(record);
    std::string arriving = bytes.substr(0, random() % bytes.size());
    ASSERT_FALSE(protocol::take_record(arriving));
    arriving = bytes + "2";
    ASSERT_EQ(protocol::take_record(arriving), record);
    ASSERT_EQ(arriving, "2");
  }
}

TEST(Wire, NeverLetsAChainEndUnconfined) {
  EXPECT_FALSE(protocol::parse_arguments(
      std::vector<std::string>{"--backend", "landlock", "--backend", "none", "--", "true"}));
  EXPECT_FALSE(protocol::parse_arguments(std::vector<std::string>{"--", "true"}));
}

TEST(Assessment, NamesEachGap) {
  using protocol::Backend;
  const auto gaps = [](const protocol::BackendFeatures& features) {
    return base::join(protocol::assess({}, features).gaps, " ");
  };
  for (int abi = 1; abi <= 12; ++abi) {
    EXPECT_EQ(gaps({Backend::landlock, abi, true}), "");
    EXPECT_EQ(gaps({Backend::landlock, abi, false}),
              abi < 3 ? "metadata other-terminals truncate" : "metadata other-terminals");
  }
  EXPECT_EQ(gaps({Backend::namespaces, 0, true}), "special-files");
  EXPECT_EQ(gaps({Backend::bwrap, 2, false}), "");
  EXPECT_EQ(gaps({Backend::bwrap, 2, false, true}), "inherited-input");
}

}  // namespace
}  // namespace cordon::launcher
