#include "cordon/sandbox.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/text.hpp"
#include "cordon/classify.hpp"
#include "cordon/command.hpp"
#include "support/scratch.hpp"

namespace cordon {
namespace {

using testing::Scratch;

TEST(Classifier, FollowsTheRules) {
  const ConfinedArgv dialect{
      .denial_signatures = {"permission denied"},
      .runner_failure_rules = {{{125}, {"runner: ", " "}, {"runner: partial enforcement"}}}};
  const auto kind = [&](std::optional<int> code, const char* text) {
    return classify_run(dialect, code, text).kind;
  };
  EXPECT_EQ(kind(125, "RUNNER: open: Permission denied"), RunKind::runner_failed);
  EXPECT_EQ(kind(1, "runner: open: Permission denied"), RunKind::denied);
  EXPECT_EQ(kind(125, "Runner: Partial Enforcement\r\nsome words"), RunKind::ordinary);
  EXPECT_EQ(kind(125, "runner: partial enforcement\ntouch: Permission denied"), RunKind::denied);
  EXPECT_EQ(kind(125, "runner: partial enforcement, then worse"), RunKind::runner_failed);
  EXPECT_EQ(kind(0, "runner: Permission denied"), RunKind::ordinary);
  EXPECT_EQ(kind(std::nullopt, "runner: Permission denied"), RunKind::ordinary);
  for (const int code : {125, 126, 127}) EXPECT_EQ(kind(code, ""), RunKind::ordinary);
  EXPECT_EQ(classify_run(dialect, 125, "runner: partial enforcement\nrunner: no\n").detail, "runner: no");
  EXPECT_EQ(classify_run({.runner_failure_rules = {{{}, {"bwrap: "}}}}, 3, "bwrap: no").kind,
            RunKind::runner_failed);
}

TEST(Classifier, TellsABrokenRunnerFromABadDirectory) {
  const Scratch scratch;
  for (const int error : {ENOENT, EACCES}) {
    EXPECT_EQ(classify_spawn_failure("runner", scratch.root(), error).code, codes::sandbox_unavailable);
    EXPECT_EQ(classify_spawn_failure("runner", scratch.path("absent"), error).code, codes::spawn_failed);
  }
  EXPECT_EQ(classify_spawn_failure("runner", scratch.root(), EMFILE).code, codes::spawn_failed);
}

TEST(Policy, IsReadOnlyByDefaultAndNeverFullAccessWhenConfined) {
  const Scratch scratch;
  EXPECT_TRUE(ConfinedPolicy::from({.workspace = scratch.root()}).value().writable_roots().empty());
  EXPECT_EQ(
      ConfinedPolicy::from({.mode = Mode::danger_full_access, .workspace = scratch.root()}).error().code,
      codes::usage);
}

TEST(Policy, ALinkThatCommandsCanChangeWidensNothing) {
  const Scratch scratch;
  const std::string link = scratch.directory("ws") + "/link";
  ASSERT_EQ(symlink(scratch.directory("out").c_str(), link.c_str()), 0);
  const Policy policy{.mode = Mode::workspace_write, .workspace = scratch.path("ws")};
  Policy granting = policy;
  granting.standing_write = {link};
  EXPECT_FALSE(ConfinedPolicy::from(granting));
  EXPECT_EQ(ConfinedPolicy::from(widen(policy, {.write = {link}})).error().code, "GRANT_REDIRECTED");
  const testing::ScopedVariable temp("TMPDIR", link);
  EXPECT_FALSE(ConfinedPolicy::from(policy).value().may_write(scratch.path("out/f")).allowed);
  EXPECT_FALSE(ConfinedPolicy::from(policy).value().may_write(scratch.path("ws2")).allowed);
}

TEST(Provider, ProbesEachBackendOnceAndFailsClosed) {
  const Scratch scratch;
  const std::string launcher = scratch.file("launcher", "#!/bin/sh\necho >>" + scratch.path("calls") + "\n");
  ASSERT_EQ(chmod(launcher.c_str(), 0755), 0);
  Provider provider({.launcher = launcher});
  const ConfinedPolicy policy = ConfinedPolicy::from({.workspace = scratch.root()}).value();
  for (int round = 0; round < 3; ++round)
    EXPECT_EQ(provider.confine({"true"}, policy).error().code, codes::sandbox_unavailable);
  EXPECT_EQ(base::read_file(scratch.path("calls"), 99).value(), "\n\n\n");
}

TEST(RunCommand, CarriesItsOwnPolicyOnEachCall) {
  const Scratch scratch;
  Provider provider;
  const std::array<std::string, 2> workspaces{scratch.directory("0"), scratch.directory("1")};
  std::array<Outcome, 2> outcomes;
  {
    const auto run = [&](int which) {
      const std::string name = "by" + std::to_string(which);
      outcomes.at(which) =
          run_command(provider, {.mode = Mode::workspace_write, .workspace = workspaces.at(which)},
                      {.argv = {"touch", "../0/" + name, "../1/" + name}})
              .value();
    };
    const std::jthread first(run, 0);
    const std::jthread second(run, 1);
  }
  for (const int which : {0, 1}) {
    EXPECT_EQ(base::list_directory(workspaces.at(which)), std::vector{"by" + std::to_string(which)});
    EXPECT_EQ(outcomes.at(which).sandbox.suggested.write, std::vector{workspaces.at(1 - which)});
  }
}

TEST(RunCommand, ReportsRefusalsLiveAndCanBeStopped) {
  const Scratch scratch;
  Provider provider;
  std::stop_source stop;
  const Outcome outcome = run_command(provider, {.workspace = scratch.root()},
                                      {.argv = {"sh", "-c", "touch f; sleep 99"},
                                       .stop = stop.get_token(),
                                       .on_facts =
                                           [&](const SandboxFacts& facts) {
                                             if (facts.denied) stop.request_stop();
                                           }})
                              .value();
  EXPECT_TRUE(outcome.cancelled);
  EXPECT_EQ(outcome.signal, SIGTERM);
}

TEST(RunCommand, NamesTheCauseOfAFailureToStart) {
  const Scratch scratch;
  const Policy policy{.workspace = scratch.root()};
  Provider provider;
  EXPECT_EQ(
      run_command(provider, policy, {.argv = {"true"}, .directory = scratch.path("absent")}).error().code,
      codes::spawn_failed);
  EXPECT_EQ(run_command(provider, policy, {}).error().code, codes::usage);
  Provider broken({.launcher = scratch.path("absent")});
  EXPECT_EQ(run_command(broken, policy, {.argv = {"true"}}).error().code, codes::sandbox_unavailable);
}

}  // namespace
}  // namespace cordon
