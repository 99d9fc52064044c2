#include <random>
#include <set>
#include <thread>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "calls/session/store.hpp"
#include "unit/sessions/world.hpp"

namespace cordon::testing {
namespace {

using Strings = std::vector<std::string>;

class EachStore : public ::testing::TestWithParam<SessionStore>, protected World {
 protected:
  EachStore() { config.session_store = GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(Sessions, EachStore, ::testing::Values(SessionStore::jsonl, SessionStore::sqlite),
                         [](const auto& info) {
                           return info.param == SessionStore::jsonl ? "jsonl" : "sqlite";
                         });

/// What a session should be, kept as plain variables with no log.
struct Model {
  Session session;
  std::optional<Mode> mode;
  std::optional<ApprovalPolicy> approval;
  std::optional<Preset> preset;
  std::vector<std::pair<std::string, Mode>> grants;
  /// A child that follows the config does so only up to what it inherited.
  Mode widest = Mode::danger_full_access;
  bool may_ask = true;

  [[nodiscard]] const PolicyOverlay& fallback(const Config& config) const {
    return preset ? preset->settings : config.defaults;
  }
  [[nodiscard]] Mode mode_now(const Config& config) const {
    return mode.value_or(std::min(widest, *fallback(config).mode));
  }
  [[nodiscard]] ApprovalPolicy approval_now(const Config& config) const {
    return approval.value_or(may_ask ? *fallback(config).approval : ApprovalPolicy::never);
  }
  /// The name of a preset that sets more than the two values, else nothing.
  [[nodiscard]] static std::string extras(const std::optional<Preset>& of) {
    return of && (of->name == "tight" || of->name == "strict") ? of->name : "";
  }

  void select(const Preset& chosen, const Config& config) {
    const bool same_mode = chosen.settings.mode == mode_now(config);
    const bool same_approval = chosen.settings.approval == approval_now(config);
    if (same_mode && same_approval && extras(preset) == extras(chosen)) return;
    if (!same_mode) mode = chosen.settings.mode;
    if (!same_approval) approval = chosen.settings.approval;
    preset = chosen;
  }

  [[nodiscard]] Strings writable(const Config& config) const {
    Strings paths;
    for (const auto& [path, given_under] : grants) {
      if (mode_now(config) >= given_under && mode_now(config) != Mode::danger_full_access)
        paths.push_back(path);
    }
    return paths;
  }
};

void take_random_step(World& world, std::vector<Model>& family, std::mt19937& random) {
  Config& config = world.config;
  Model& model = family[random() % family.size()];
  const auto mode = static_cast<Mode>(random() % 3);
  const auto approval = static_cast<ApprovalPolicy>(random() % 4 / 3);
  const auto step = random() % 9;
  if (step == 0) {
    must(model.session.set(config, {.mode = model.mode = mode}));
  } else if (step == 1) {
    must(model.session.set(config, {.approval = model.approval = approval}));
  } else if (step == 2) {
    const Preset& preset = config.presets[random() % config.presets.size()];
    must(model.session.set(config, {.preset = preset.name}));
    model.select(preset, config);
  } else if (step == 3) {
    config.defaults.mode = mode;
    config.defaults.approval = approval;
  } else if (step == 4 && family.size() < 5) {
    const Session child =
        must(Session::create(config, {.parent = model.session.id(), .fork = random() % 2 == 0}));
    family.push_back({child,
                      model.mode,
                      model.approval,
                      model.preset,
                      {},
                      model.mode_now(config),
                      model.approval_now(config) == ApprovalPolicy::ask});
  } else if (step == 5 && !model.grants.empty()) {
    const std::size_t index = random() % model.grants.size();
    must(model.session.revoke(must(model.session.status(config)).grants.at(index).id));
    model.grants.erase(model.grants.begin() + static_cast<long>(index));
  } else if (step > 5 && model.mode_now(config) != Mode::danger_full_access) {
    const std::string path = world.outside + "/" + std::to_string(random());
    const Answer answer = step == 6 ? Answer::allow_once : Answer::allow_for_session;
    const bool granted = world.ask(model.session, {.write = {path}}, answering(answer)).has_value();
    EXPECT_EQ(granted, model.approval_now(config) == ApprovalPolicy::ask);
    if (granted && answer == Answer::allow_for_session)
      model.grants.emplace_back(path, model.mode_now(config));
  }
}

TEST_P(EachStore, TheFoldAgreesWithASimpleModel) {
  for (unsigned seed = 1; seed <= 12; ++seed) {
    std::mt19937 random(seed);
    std::vector<Model> family{{start()}};
    for (int step = 0; step < 50; ++step) {
      SCOPED_TRACE("seed " + std::to_string(seed) + ", step " + std::to_string(step));
      take_random_step(*this, family, random);
      for (const Model& model : family) {
        const CallPolicy policy = policy_of(model.session);
        ASSERT_EQ(policy.policy.mode, model.mode_now(config));
        ASSERT_EQ(policy.approval, model.approval_now(config));
        ASSERT_EQ(policy.policy.temp == TempArea::private_directory, !Model::extras(model.preset).empty());
        ASSERT_EQ(policy.policy.guards.network == Network::off, Model::extras(model.preset) == "strict");
        ASSERT_EQ(policy.policy.write, model.writable(config));
      }
    }
    for (const Model& model : family) {
      const Session reopened = must(Session::open(config, model.session.id()));
      const session::Fold replayed = must(reopened.log().scan([](EventNumber, std::string_view) {}));
      ASSERT_EQ(session::checkpoint_record({replayed}),
                session::checkpoint_record({must(reopened.log().read())}));
    }
  }
}

TEST_P(EachStore, APresetRecordsOnlyWhatChanges) {
  const Session session = start();
  must(session.set(config, {.preset = "workspace-write"}));
  EXPECT_EQ(types_in(session), Strings());
  must(session.set(config, {.preset = "look"}));
  must(session.set(config, {.preset = "look"}));
  must(session.set(config, {.mode = Mode::read_only}));
  EXPECT_EQ(types_in(session), (Strings{"session/preset", "sandbox/mode"}));
  EXPECT_EQ(must(session.status(config)).preset, "look");
  must(session.set(config, {.approval = ApprovalPolicy::never}));
  EXPECT_EQ(must(session.status(config)).preset, "custom");
  must(session.set(config, {.mode = Mode::danger_full_access}));
  EXPECT_EQ(must(session.status(config)).preset, "danger-full-access");
  EXPECT_EQ(code_of(session.set(config, {.preset = "custom"})), "USAGE");
}

TEST_P(EachStore, APresetThatLeftTheConfigFailsClosedUntilAnotherIsSelected) {
  const Session parent = start({.preset = "tight"});
  const Session child = must(Session::create(config, {.parent = parent.id()}));
  std::erase_if(config.presets, [](const Preset& preset) { return preset.name == "tight"; });
  EXPECT_EQ(code_of(child.policy(config, config.policy(""))), "SESSION_PRESET_MISSING");
  EXPECT_EQ(code_of(Session::create(config, {.parent = parent.id()})), "SESSION_PRESET_MISSING");
  must(child.set(config, {.preset = "look"}));
  EXPECT_EQ(policy_of(child).policy.mode, Mode::read_only);
}

TEST_P(EachStore, AChildHasItsPolicyInItsHeaderAndNotFromItsSeed) {
  const Session parent = start({.mode = Mode::danger_full_access});
  must(parent.set(config, {.mode = Mode::read_only}));
  const Session fork = must(Session::create(config, {.parent = parent.id(), .fork = true}));
  const Session grandchild = must(Session::create(config, {.parent = fork.id()}));
  EXPECT_EQ(parent.header().inherited, SessionSettings());
  EXPECT_EQ(fork.header().seed_length, 2U);
  EXPECT_EQ(types_in(grandchild), Strings());

  must(Session::remove(config, parent.id()));
  config.defaults.mode = Mode::danger_full_access;
  for (const Session& child : {fork, grandchild}) {
    EXPECT_EQ(must(Session::open(config, child.id())).header().inherited.mode, Mode::read_only);
    EXPECT_EQ(policy_of(child).policy.mode, Mode::read_only);
    EXPECT_EQ(policy_of(child).policy.workspace, workspace);
  }
}

TEST_P(EachStore, ContextIsLoggedOnlyWhenItDiffers) {
  const Session session = start();
  const auto is_new = [&] { return must(session.log_context(policy_context(policy_of(session)))); };
  EXPECT_TRUE(is_new());
  EXPECT_FALSE(is_new());
  must(session.set(config, {.approval = ApprovalPolicy::never}));
  must(session.set(config, {.approval = ApprovalPolicy::ask}));
  EXPECT_FALSE(is_new());
  config.defaults.mode = Mode::read_only;
  EXPECT_TRUE(is_new());
  EXPECT_TRUE(must(session.log_context("\xff")));
  EXPECT_FALSE(must(session.log_context("\xff")));
}

TEST_P(EachStore, ThreadsGetDistinctNumbersAndOneOfThemTheNewContext) {
  const Session shared = start();
  std::vector<std::vector<EventNumber>> numbers(8);
  std::atomic<int> contexts = 0;
  std::vector<std::jthread> threads;
  threads.reserve(numbers.size());
  for (std::vector<EventNumber>& mine : numbers) {
    threads.emplace_back(
        [&, session = threads.size() % 2 == 0 ? shared : must(Session::open(config, shared.id()))] {
          contexts += must(session.log_context("the same"));
          for (int i = 0; i < 25; ++i) mine.push_back(must(session.begin_call(call, policy_of(session))));
        });
  }
  threads.clear();
  std::set<EventNumber> all;
  for (const std::vector<EventNumber>& mine : numbers) all.insert(mine.begin(), mine.end());
  EXPECT_EQ(all.size(), 200U);
  EXPECT_EQ(types_in(shared).size(), 201U);
  EXPECT_EQ(contexts, 1);
}

TEST_P(EachStore, PathsAreBytes) {
  workspace = scratch.directory("w\xff\n\"s");
  const Session session = start();
  const std::string odd = outside + "/\xfe\x1b";
  must(ask(session, {.write = {odd, outside + "/plain"}}, answering(Answer::allow_for_session)));
  const Policy policy = policy_of(must(Session::open(config, session.id()))).policy;
  EXPECT_EQ(policy.workspace, workspace);
  EXPECT_EQ(policy.write, (Strings{outside + "/plain", odd}));
}

TEST_P(EachStore, ASessionIsFoundWhicheverStoreIsChosenUntilItIsRemoved) {
  const Session session = start({.mode = Mode::read_only});
  config.session_store = GetParam() == SessionStore::jsonl ? SessionStore::sqlite : SessionStore::jsonl;
  const Session fork = must(Session::create(config, {.parent = session.id(), .fork = true}));
  EXPECT_EQ(types_in(fork), types_in(session));
  EXPECT_EQ(must(Session::list(config)).size(), 2U);
  must(Session::remove(config, session.id()));
  EXPECT_EQ(must(Session::list(config)), Strings{fork.id()});
  EXPECT_EQ(code_of(Session::open(config, session.id())), "SESSION_NOT_FOUND");
  EXPECT_EQ(code_of(Session::remove(config, session.id())), "SESSION_NOT_FOUND");
  EXPECT_EQ(code_of(session.begin_call(call, {})), "SESSION_NOT_FOUND");
}

TEST_P(EachStore, AnEventPastTheLimitIsRefusedAndHarmsNothing) {
  const Session session = start();
  const std::string fields = base::concat(R"({"text":")", std::string(session::max_record_bytes, 'x'), "\"}");
  EXPECT_EQ(code_of(session.log().add(session::Durability::written, {"note/long", fields})), "USAGE");
  EXPECT_EQ(must(session.begin_call(call, policy_of(session))), 1U);
}

TEST(Narrowing, MayOnlyNarrow) {
  const World world;
  const Session session = world.start({.preset = "tight"});
  const auto with = [&](const std::function<void(Policy&)>& change) {
    return session.policy(world.config, world.config.policy(""), [&](Policy policy) {
      change(policy);
      return policy;
    });
  };
  EXPECT_EQ(must(with([](Policy& p) { p.mode = Mode::read_only; })).policy.mode, Mode::read_only);
  EXPECT_EQ(must(with([](Policy& p) { p.mode = Mode::danger_full_access; })).policy.mode,
            Mode::workspace_write);
  EXPECT_EQ(code_of(with([](Policy& p) { p.guards.network = Network::off; })), "ok");
  EXPECT_EQ(code_of(with([](Policy& p) { p.temp = TempArea::shared; })), "USAGE");
  EXPECT_EQ(code_of(with([](Policy& p) { p.trusted.clear(); })), "USAGE");
  EXPECT_EQ(code_of(with([](Policy& p) { p.guards.allow_sockets = {"/x"}; })), "USAGE");
  EXPECT_EQ(code_of(with([](Policy& p) { p.guards.protect_git = Demand::off; })), "USAGE");
}

TEST(Base64, ReadsBackAnyBytesAndNothingElse) {
  std::mt19937 random(1);
  for (std::string bytes; bytes.size() < 100; bytes += static_cast<char>(random())) {
    EXPECT_EQ(base::from_base64(base::base64(bytes)), bytes);
  }
  for (const char* text : {"A", "QQ", "QQ=x", "Q!=="}) EXPECT_FALSE(base::from_base64(text)) << text;
}

}  // namespace
}  // namespace cordon::testing
