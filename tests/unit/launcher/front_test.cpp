#include "launcher/linux/supervise/front.hpp"
#include "execution/status/status.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include "base/linux/descriptor_passing.hpp"
#include "base/text.hpp"
#include "unit/launcher/watched_child.hpp"

namespace cordon {
namespace {

/// A keeper that follows a script. It ends at once if the front says anything unexpected.
struct ScriptedKeeper {
  void say(const protocol::Report& report) const {
    std::ignore = base::write_all(channel, protocol::encode(report));
  }

  template <class Message>
  Message hear() {
    std::optional<protocol::Instruction> next;
    while (!(next = reader.next())) {
      pollfd source{channel, POLLIN, 0};
      if (poll(&source, 1, testing::patience_ms) <= 0 || !reader.read_from(channel)) _exit(EXIT_FAILURE);
    }
    if (!std::holds_alternative<Message>(*next)) _exit(EXIT_FAILURE);
    return std::get<Message>(*next);
  }

  static void hang() { poll(nullptr, 0, testing::patience_ms); }

  int channel;
  protocol::MessageReader<protocol::Instruction> reader;
};

class FrontLoop : public ::testing::Test {
 protected:
  FrontLoop() {
    plan_.lifetime.grace_ms = 0;
    plan_.lifetime.setup_timeout_ms = testing::patience_ms;
    plan_.host.status_descriptor = host_.write.get();
    plan_.host.instruction_descriptor = host_.read.get();
    inputs_.on_report = [this](const protocol::Report& report) {
      status_.apply(report);
      if (const auto* ending = std::get_if<protocol::Ending>(&report)) endings_.push_back(*ending);
      const auto* question = std::get_if<protocol::Question>(&report);
      if (question != nullptr) tell(protocol::Answer{.id = question->id, .allowed = true});
    };
    inputs_.would_fail_anyway = [](const protocol::Refusal& refusal) { return refusal.path == "/hopeless"; };
    inputs_.idle_deadline = [] { return launcher::Deadline(); };
  }

  void tell(const protocol::Instruction& instruction) const {
    base::write_all(host_.write.get(), protocol::encode(instruction)).value();
  }

  launcher::Attempt follow(const std::function<void(ScriptedKeeper&)>& script) {
    base::Pipe channel = base::make_socket_pair().value();
    const pid_t process = fork();
    if (process == 0) {
      channel.read.reset();
      host_.write.reset();
      ScriptedKeeper keeper{channel.write.get()};
      script(keeper);
      _exit(0);
    }
    channel.write.reset();
    launcher::Attempt attempt =
        launcher::follow_keeper(plan_, {process, std::move(channel.read)}, inputs_, {});
    EXPECT_EQ(waitpid(process, nullptr, WNOHANG), -1) << "the keeper was left behind";
    return attempt;
  }

  static void end_when_cancelled(ScriptedKeeper& keeper) {
    keeper.hear<protocol::Cancel>();
    keeper.say(protocol::Ending{.cancelled = true});
  }

  static void ask_for_grant(ScriptedKeeper& keeper) {
    keeper.say(protocol::Question{.id = 7, .wants_grant = true});
    if (!keeper.hear<protocol::Pause>().is_paused) _exit(EXIT_FAILURE);
    keeper.hear<protocol::Widened>();
    if (keeper.hear<protocol::Answer>().id != 7 || keeper.hear<protocol::Pause>().is_paused)
      _exit(EXIT_FAILURE);
  }

  base::Pipe host_ = base::make_pipe().value();
  protocol::Plan plan_;
  launcher::FrontInputs inputs_;
  protocol::Status status_;
  std::vector<protocol::Ending> endings_;
};

TEST_F(FrontLoop, PassesOnWhatTheKeeperReports) {
  const launcher::Attempt attempt = follow([](ScriptedKeeper& keeper) {
    keeper.say(protocol::Started{});
    keeper.say(protocol::Refusal{.path = "/x"});
    keeper.say(protocol::Ending{.wait_status = 3 << 8});
  });
  EXPECT_TRUE(attempt.may_have_run && !attempt.failure);
  EXPECT_EQ(status_.refusals.at(0).path, "/x");
  EXPECT_EQ(endings_.at(0).wait_status, 3 << 8);
}

TEST_F(FrontLoop, AFailureBeforeExecLetsTheNextBackendTry) {
  const launcher::Attempt attempt = follow([](ScriptedKeeper& keeper) {
    keeper.say(protocol::Started{});
    keeper.say(protocol::Failed{{"code", "why"}});
  });
  EXPECT_FALSE(attempt.may_have_run);
  EXPECT_EQ(attempt.failure.value().message, "why");
}

TEST_F(FrontLoop, AKeeperThatIsNeverReadyIsEnded) {
  plan_.lifetime.setup_timeout_ms = 20;
  const launcher::Attempt attempt = follow([](ScriptedKeeper&) { ScriptedKeeper::hang(); });
  EXPECT_FALSE(attempt.may_have_run);
  EXPECT_EQ(attempt.failure.value().message, "it was not ready after 20 ms");
}

TEST_F(FrontLoop, SilenceAfterTheStartIsAFailureAndNoOtherBackendMayTry) {
  const launcher::Attempt attempt = follow([](ScriptedKeeper& keeper) { keeper.say(protocol::Started{}); });
  EXPECT_TRUE(attempt.may_have_run);
  EXPECT_TRUE(attempt.failure.value().message.contains("may have run in part"));
  EXPECT_TRUE(endings_.empty());
}

TEST_F(FrontLoop, AKeeperWithoutMemoryIsUnderstood) {
  EXPECT_EQ(follow([](ScriptedKeeper&) { _exit(launcher::keeper_out_of_memory); }).failure.value().message,
            base::describe_errno(ENOMEM));
}

TEST_F(FrontLoop, EnforcesTheTimeoutForAStoppedKeeperWhileOutputKeepsComing) {
  plan_.lifetime.timeout_ms = 1;
  const base::Pipe output = base::make_pipe().value();
  pid_t keeper_process = 0;
  inputs_.captured.push_back({output.read.get(), [&](std::string_view bytes) {
                                keeper_process = base::parse_number<pid_t>(bytes).value();
                                // There is more for as long as the keeper lives.
                                if (kill(keeper_process, 0) == 0)
                                  base::write_all(output.write.get(), bytes).value();
                              }});
  const launcher::Attempt attempt = follow([&](ScriptedKeeper& keeper) {
    keeper.say(protocol::Started{});
    std::ignore = base::write_all(output.write.get(), std::to_string(getpid()));
    ScriptedKeeper::hang();
  });
  EXPECT_FALSE(attempt.failure);
  EXPECT_TRUE(endings_.at(0).timed_out);
  EXPECT_NE(status_.saved.at(0).gap, "");
}

TEST_F(FrontLoop, TheEndOfTheHostsInstructionsCancelsThisAttemptAndTheNext) {
  host_.write.reset();
  follow([](ScriptedKeeper& keeper) {
    keeper.hear<protocol::Cancel>();
    keeper.say(protocol::Failed{});
  });
  plan_.host.instruction_descriptor = -1;
  follow([](ScriptedKeeper& keeper) {
    keeper.say(protocol::Started{});
    end_when_cancelled(keeper);
  });
  EXPECT_TRUE(endings_.at(0).cancelled);
}

TEST_F(FrontLoop, WhenTheCallerHasGoneNoOtherBackendMayTry) {
  base::Pipe parent = base::make_pipe().value();
  parent.write.reset();
  inputs_.parent = parent.read.get();
  EXPECT_TRUE(follow([](ScriptedKeeper&) { ScriptedKeeper::hang(); }).may_have_run);
}

TEST_F(FrontLoop, TheTimeoutStandsStillWhileAPersonIsAsked) {
  EXPECT_FALSE(follow([](ScriptedKeeper& keeper) {
                 keeper.say(protocol::Started{});
                 ask_for_grant(keeper);
                 keeper.say(protocol::Ending{});
               }).failure);
}

TEST_F(FrontLoop, NobodyIsAskedForAGrantThatWouldNotHelp) {
  follow([](ScriptedKeeper& keeper) {
    keeper.say(protocol::Started{});
    keeper.say(protocol::Question{.id = 7, .refusal = {.path = "/hopeless"}, .wants_grant = true});
    if (!keeper.hear<protocol::Answer>().allowed) keeper.say(protocol::Ending{});
  });
  EXPECT_EQ(endings_.size(), 1);
}

TEST_F(FrontLoop, WhatIsLeftRunningEndsWhenTheSessionIsIdle) {
  int looks = 0;
  inputs_.idle_deadline = [&] { return launcher::Deadline::in(++looks < 3 ? 20 : 0); };
  follow([](ScriptedKeeper& keeper) {
    keeper.say(protocol::Started{});
    keeper.say(protocol::Ending{.kept = 2});
    end_when_cancelled(keeper);
  });
  EXPECT_EQ(endings_.at(0).kept, 2);
  EXPECT_TRUE(endings_.at(1).cancelled);
}

TEST_F(FrontLoop, NothingIsLeftRunningAfterAGrant) {
  follow([](ScriptedKeeper& keeper) {
    keeper.say(protocol::Started{});
    ask_for_grant(keeper);
    keeper.say(protocol::Ending{.kept = 2});
    end_when_cancelled(keeper);
  });
  ASSERT_EQ(endings_.size(), 1);
  EXPECT_EQ(std::tuple(endings_[0].kept, endings_[0].leftovers, endings_[0].cancelled),
            std::tuple(0, 2, false));
  EXPECT_TRUE(endings_[0].held_grant);
}

TEST_F(FrontLoop, NoGrantIsBlamedForWhatACancelHasEnded) {
  inputs_.is_cancelled = true;
  follow([](ScriptedKeeper& keeper) {
    keeper.hear<protocol::Cancel>();
    keeper.say(protocol::Started{});
    keeper.say(protocol::Ending{.kept = 2});
    keeper.say(protocol::Ending{.cancelled = true});
  });
  ASSERT_EQ(endings_.size(), 1);
  EXPECT_EQ(endings_[0].leftovers, 2);
  EXPECT_FALSE(endings_[0].held_grant);
}

}  // namespace
}  // namespace cordon
