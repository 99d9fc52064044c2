#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <cstring>
#include <random>
#include <set>

#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/sandbox/planning.hpp"
#include "execution/status/launcher_argv.hpp"
#include "launcher/linux/confine/filter.hpp"
#include "launcher/linux/confine/syscalls.hpp"
#include "launcher/protocol/messages.hpp"
#include "launcher/protocol/path_rules.hpp"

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
    const std::vector<sock_filter> program = compile_filter(
        {true, bit(0), bit(1), bit(2), bit(3), !bit(3), bit(4), bit(4), bit(2), bit(0), nullptr, bit(1),
         false, bit(5) ? FilterOptions::Sockets::local : FilterOptions::Sockets::any});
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

TEST(Filter, LetsNoChangeToAUsersOrTheOwnGroupsPriorityPass) {
  const std::vector<sock_filter> watched = compile_filter({.watch = true});
  const std::vector<sock_filter> unwatched = compile_filter({});
  for (const auto& [number, process] : {std::pair{SYS_setpriority, 0U}, {SYS_ioprio_set, 1U}}) {
    for (const unsigned kind : {process + 1, process + 2}) {
      const seccomp_data call{.nr = number, .arch = architectures()[0].audit_value, .args = {kind}};
      EXPECT_EQ(verdict_of(unwatched, call), SECCOMP_RET_ERRNO | EPERM);
      EXPECT_EQ(verdict_of(watched, call), SECCOMP_RET_USER_NOTIF);
      EXPECT_EQ(process_target(*find_syscall(call), call).kind, ProcessTarget::Kind::many);
    }
  }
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

TEST(Wire, CarriesAnyTextInPlansAndMessages) {
  std::mt19937 random(1);
  const auto text = [&] {
    std::string made = std::array{"", "--", "--probe", "--write"}.at(random() % 4);
    while (random() % 3 != 0) made += static_cast<char>(1 + random() % 255);
    return made;
  };
  for (int round = 0; round < 500; ++round) {
    const protocol::Plan plan{
        .backends = {protocol::Backend::landlock},
        .argv = {text(), text()},
        .environment = {.changes = {text(), text()}},
        .network = {.allow_sockets = {text(), std::string(round == 0 ? 300'000 : 0, 'x')}},
        .watch = {.is_on = round % 2 == 0},
        .lifetime = {.timeout_ms = round}};
    const std::vector<std::string> arguments = protocol::launcher_argv(plan);
    for (const std::string& word : arguments) ASSERT_LT(word.size(), 128U << 10);
    ASSERT_EQ(protocol::seal(protocol::parse_arguments(std::span(arguments).subspan(1)).value()),
              protocol::seal(plan));

    const protocol::Refusal refusal{text(), text() + '\0',           text(),  text(),
                                    text(), protocol::Noise::always, random()};
    const std::string bytes = protocol::encode(protocol::Question{7, refusal});
    const std::size_t cut = random() % bytes.size();
    protocol::MessageReader<protocol::Report> reader;
    reader.add(bytes.substr(0, cut));
    ASSERT_FALSE(reader.next());
    reader.add(bytes.substr(cut) + protocol::encode(protocol::Ending{.wait_status = -round}));
    auto question = std::get<protocol::Question>(reader.next().value());
    ASSERT_EQ(question.id, 7);
    ASSERT_EQ(protocol::encode(question.refusal), protocol::encode(refusal));
    ASSERT_EQ(std::get<protocol::Ending>(reader.next().value()).wait_status, -round);
    ASSERT_FALSE(reader.next());
  }
}

TEST(Wire, TakesNothingAfterWhatIsNoMessage) {
  const std::string good = protocol::encode(protocol::Started{});
  constexpr std::size_t kind = 1;
  constexpr std::size_t backend = 2;
  for (const std::size_t spoiled : {kind, backend}) {
    std::string bad = good;
    bad[spoiled] = 99;
    protocol::MessageReader<protocol::Report> reader;
    reader.add(base::concat(good, bad, good));
    EXPECT_TRUE(reader.next());
    EXPECT_FALSE(reader.next());
    EXPECT_FALSE(reader.next());
  }
}

/// The same question, put to every rule in turn.
std::string slow_verdict(const protocol::Plan& plan, const std::string& path, protocol::Effect effect) {
  if (base::is_within_any(path, plan.files.trusted)) return "trust";
  if (base::is_within_any(path, plan.files.hide)) return "hide";
  if (base::is_within_any(path, plan.files.protect)) return "protect";
  if (!base::is_within_any(effect == protocol::Effect::modify ? path : base::parent_of(path),
                           plan.files.write))
    return "mode";
  for (const auto* guards : {&plan.files.trusted, &plan.files.hide, &plan.files.protect}) {
    for (const std::string& guard : *guards) {
      if (effect == protocol::Effect::subtree && base::is_within(guard, path)) return "a guard below";
    }
  }
  return "allowed";
}

TEST(PathRules, AgreeWithALookAtEveryRule) {
  std::mt19937 random(2);
  const auto path = [&] {
    std::string made;
    for (unsigned depth = 1 + random() % 4; depth > 0; --depth)
      made += std::array{"/a", "/ab", "/a b"}.at(random() % 3);
    return made;
  };
  for (int round = 0; round < 3000; ++round) {
    const protocol::Plan plan{.files = {.write = {path(), path(), round % 9 == 0 ? "/" : path()},
                                        .trusted = {path()},
                                        .protect = {path(), path()},
                                        .hide = {path()}}};
    const protocol::PathRules rules(plan, protocol::Backend::landlock);
    const std::string asked = path();
    const auto effect = static_cast<protocol::Effect>(round / 9 % 3);
    const protocol::PathRules::Verdict verdict = rules.may_write(asked, effect);
    const bool is_below = !verdict.path.empty() && !base::is_within(asked, verdict.path);
    ASSERT_EQ(verdict.allowed ? "allowed"
              : is_below      ? "a guard below"
                              : verdict.rule,
              slow_verdict(plan, asked, effect))
        << round;
    ASSERT_EQ(rules.may_read(asked).allowed, !base::is_within_any(asked, plan.files.hide)) << round;
  }
}

TEST(Wire, RefusesAPlanOfAnotherVersionOrOneThatIsCutShort) {
  const std::string sealed = protocol::seal({.backends = {protocol::Backend::landlock}, .argv = {"true"}});
  EXPECT_TRUE(protocol::unseal(sealed));
  EXPECT_FALSE(protocol::unseal("?" + sealed.substr(1)));
  EXPECT_FALSE(protocol::unseal(sealed + '\0'));
  for (std::size_t size = 0; size < sealed.size(); ++size)
    EXPECT_FALSE(protocol::unseal(sealed.substr(0, size)));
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
