// Pure functions only: no profile here is ever applied.
#include <gtest/gtest.h>

#include <random>

#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/classify.hpp"
#include "execution/sandbox/planning.hpp"
#include "execution/sandbox/verdict.hpp"
#include "execution/status/launcher_argv.hpp"
#include "launcher/portable/seatbelt_profile.hpp"
#include "launcher/protocol/assessment.hpp"
#include "launcher/protocol/path_rules.hpp"
#include "support/scratch.hpp"

namespace cordon::protocol {
namespace {

using Strings = std::vector<std::string>;

const BackendFeatures seatbelt{.backend = Backend::seatbelt};
const SeatbeltSetting setting{.terminals = {"/dev/ttys004"}, .canary = "/canary"};

/// Reads a profile as Seatbelt does: a rule that names the operation beats a wildcard, and then the last that
/// matches decides. Of the filters it knows only the paths that come as parameters, and the terminals.
bool allows(const SeatbeltProfile& profile, std::string_view operation, const std::string& path) {
  bool allowed = false;
  bool was_named = false;
  for (const std::string_view line : base::split(profile.text, '\n')) {
    const std::size_t filter = line.find('(', 1);
    const auto words = base::split(line.substr(1, std::min(filter, line.size() - 1) - 1), ' ');
    const auto covers = [&](std::string_view word) {
      return word == "default" || word == operation ||
             (word.ends_with('*') && operation.starts_with(word.substr(0, word.size() - 1)));
    };
    bool matches = filter == std::string_view::npos;
    if (const std::size_t name = line.find("(param \"P"); name != std::string_view::npos) {
      const std::string& value = profile.parameters.at(std::stoul(std::string(line.substr(name + 9))));
      matches = line.contains("(subpath") ? base::is_within(path, value) : path == value;
    }
    if (line.ends_with(R"sb( (regex #"^/dev/ttys[0-9]+$")))sb")) matches = path.starts_with("/dev/ttys");
    const bool is_named = base::contains(words, operation);
    if (!matches || !std::ranges::any_of(words, covers) || (was_named && !is_named)) continue;
    allowed = words[0] == "allow";
    was_named = is_named;
  }
  return allowed;
}

class Dice {
 public:
  std::size_t below(std::size_t limit) { return engine_() % limit; }

  std::string path() {
    std::string made;
    for (std::size_t depth = 1 + below(4); depth > 0; --depth) made += Strings{"/a", "/ab", "/b"}[below(3)];
    return made;
  }

  Plan plan() {
    Plan made{.network = {.guard_sockets = below(2) == 0, .is_closed = below(2) == 0},
              .host = {.launcher = "/launcher"}};
    for (Strings* list : {&made.files.write, &made.files.trusted, &made.files.programs, &made.files.protect,
                          &made.files.protect_by_default, &made.files.hide, &made.network.allow_sockets}) {
      for (std::size_t count = below(3); count > 0; --count) list->push_back(path());
    }
    made.files.write = base::outermost(made.files.write);
    return made;
  }

 private:
  std::mt19937 engine_{9};
};

TEST(SeatbeltProfile, AllowsWhatThePlanDoesAndNoMore) {
  Dice dice;
  for (int round = 0; round < 200; ++round) {
    const Plan plan = dice.plan();
    const SeatbeltProfile profile = seatbelt_profile(plan, setting);
    for (int probe = 0; probe < 8; ++probe) {
      const std::string path = dice.path();
      SCOPED_TRACE(path + " under " + base::join(protocol::launcher_argv(plan), " "));
      const bool hidden = base::is_within_any(path, plan.files.hide);
      const bool writable = base::is_within_any(path, plan.files.write) &&
                            !base::is_within_any(path, plan.files.read_only()) && !hidden;
      for (const char* operation : {"file-write-data", "file-write-create", "file-write-mode", "file-link"})
        ASSERT_EQ(allows(profile, operation, path), writable) << operation;
      ASSERT_EQ(allows(profile, "file-read-data", path), !hidden);

      Strings fixed = plan.files.read_only();
      base::append(fixed, plan.files.hide);
      base::append(fixed, plan.files.write);
      const bool holds_one =
          std::ranges::any_of(fixed, [&](auto& each) { return base::is_within(each, path); });
      ASSERT_EQ(allows(profile, "file-write-unlink", path), writable && !holds_one);
    }
  }
}

TEST(SeatbeltProfile, NoFileNameChangesTheText) {
  const Strings pieces{"\"", ")", "(allow default)", "\\", "\n", ";", "#|", "=", " ", "\xff", "-DP0", "*"};
  Dice dice;
  for (int round = 0; round < 200; ++round) {
    std::string suffix;
    for (std::size_t count = 1 + dice.below(6); count > 0; --count)
      suffix += pieces[dice.below(pieces.size())];
    const auto renamed = [&](const std::string& path) {
      std::string made;
      for (const std::string_view name : base::split(path, '/')) made += base::concat("/", name, suffix);
      return made;
    };
    const Plan plain = dice.plan();
    Plan odd = plain;
    for (Strings* list : {&odd.files.write, &odd.files.trusted, &odd.files.programs, &odd.files.protect,
                          &odd.files.protect_by_default, &odd.files.hide, &odd.network.allow_sockets}) {
      std::ranges::transform(*list, list->begin(), renamed);
    }
    odd.host.launcher = renamed(odd.host.launcher);
    const SeatbeltProfile profile = seatbelt_profile(odd, {{renamed("/tty")}, renamed("/canary")});
    ASSERT_EQ(profile.text, seatbelt_profile(plain, setting).text);
    for (const std::string_view line : base::split(profile.text, '\n'))
      ASSERT_EQ(std::ranges::count(line, '('), std::ranges::count(line, ')')) << line;
    for (const std::string& root : odd.files.write) ASSERT_TRUE(base::contains(profile.parameters, root));
  }
}

TEST(SeatbeltProfile, PassesEachPathAsOneWord) {
  EXPECT_EQ((SeatbeltProfile{"text", {"/a b", "/c=d"}}.flags()),
            (Strings{"-p", "text", "-DP0=/a b", "-DP1=/c=d"}));
}

TEST(SeatbeltProfile, ReadOnlyLeavesOnlyDevices) {
  const SeatbeltProfile profile = seatbelt_profile({}, setting);
  for (const char* device : {"/dev/null", "/dev/tty", "/dev/ttys004"}) {
    EXPECT_TRUE(allows(profile, "file-write-data", device));
    EXPECT_FALSE(allows(profile, "file-write-mode", device));
  }
  for (const char* other : {"/dev/ttys005", "/dev/disk0", "/private/tmp/f"})
    EXPECT_FALSE(allows(profile, "file-write-data", other));
  EXPECT_TRUE(allows(profile, "file-read-data", "/dev/ttys004"));
  EXPECT_FALSE(allows(profile, "file-read-data", "/dev/ttys005"));
}

TEST(SeatbeltProfile, ACanaryOutsideTheRootsHasNoRuleOfItsOwn) {
  EXPECT_FALSE(
      base::contains(seatbelt_profile({.files = {.write = {"/w"}}}, setting).parameters, setting.canary));
}

TEST(SeatbeltProfile, TheCanaryIsRefusedEvenInARoot) {
  const SeatbeltProfile profile = seatbelt_profile({.files = {.write = {"/"}}}, setting);
  EXPECT_TRUE(allows(profile, "file-write-create", "/f"));
  EXPECT_FALSE(allows(profile, "file-write-create", "/canary/f"));
}

TEST(SeatbeltProfile, TheLauncherStaysReadableInAHiddenDirectory) {
  const SeatbeltProfile profile =
      seatbelt_profile({.files = {.hide = {"/home"}}, .host = {.launcher = "/home/launch"}}, setting);
  EXPECT_TRUE(allows(profile, "file-read-data", "/home/launch"));
  EXPECT_FALSE(allows(profile, "file-write-data", "/home/launch"));
}

TEST(SeatbeltProfile, AClosedNetworkClosesTheResolverLast) {
  const auto last_word_on = [](const Plan& plan, std::string_view subject) {
    const std::string text = seatbelt_profile(plan, setting).text;
    const std::size_t at = text.rfind(subject);
    return at == std::string::npos ? "" : text.substr(text.rfind('\n', at) + 2, 4);
  };
  EXPECT_EQ(last_word_on({}, "network"), "");
  EXPECT_EQ(last_word_on({.network = {.guard_sockets = true}}, "mDNSResponder"), "allo");
  const Plan closed{.network = {.guard_sockets = true, .allow_sockets = {"/private"}, .is_closed = true}};
  for (const char* subject : {"unix-socket", "mDNSResponder", "(remote ip)", "(local ip)"})
    EXPECT_EQ(last_word_on(closed, subject), "deny");
}

TEST(SeatbeltAssessment, ClaimsOnlyWhatAProfileGives) {
  const cordon::testing::Scratch scratch;
  const Strings present{scratch.file("present", "")};
  const Strings absent{scratch.path("absent")};
  const Assessment firm = assess(
      {.files = {.protect = present, .hide = present}, .network = {.guard_sockets = true, .is_closed = true}},
      seatbelt);
  using enum GuardStrength;
  EXPECT_EQ(firm.gaps, Strings{"system-services"});
  EXPECT_EQ(
      firm.guards,
      (GuardReport{
          {"protect", enforced}, {"hide", enforced}, {"sockets", best_effort}, {"network", best_effort}}));
  EXPECT_EQ(
      assess({.files = {.protect = absent, .hide = absent}}, seatbelt).guards,
      (GuardReport{{"protect", best_effort}, {"hide", best_effort}, {"sockets", off}, {"network", off}}));
}

TEST(SeatbeltAssessment, RefusesByNameWhatItCannotGive) {
  const auto refusal = [](const Plan& plan) {
    const Result<> kept = check_promises(plan, seatbelt, assess(plan, seatbelt));
    return kept ? "" : kept.error().message;
  };
  EXPECT_EQ(refusal({.files = {.write = {"/w"}, .trusted = {"/w/state"}}}), "");
  EXPECT_TRUE(refusal({.network = {.is_closed = true, .proxy = {"proxy"}}}).contains("host list"));
  EXPECT_TRUE(refusal({.network = {.allow_sockets = {"@name"}}}).contains("abstract"));
  EXPECT_TRUE(refusal({.demands = {.require_full = true}}).contains("system-services"));
}

TEST(SeatbeltDialect, TellsARefusalFromAFailure) {
  const ConfinedArgv dialect = sandbox::dialect_of(Backend::seatbelt, {});
  EXPECT_EQ(classify_run(dialect, 1, "touch: f: Operation not permitted").kind, RunKind::denied);
  EXPECT_EQ(classify_run(dialect, 1, "cat: f: Permission denied").kind, RunKind::ordinary);
  const char* const failure = "cordon-launch: seatbelt: sandbox-exec: sandbox_apply: Operation not permitted";
  EXPECT_EQ(classify_run(dialect, 125, failure).kind, RunKind::runner_failed);
  EXPECT_EQ(classify_run(dialect, 71, "sandbox-exec: sandbox_apply: Operation not permitted").kind,
            RunKind::denied);
}

TEST(Spelling, FoldsWhatAFilesystemWould) {
  EXPECT_EQ(folded("/.GIT/Hoo\u212a\u017f/con\ufb01g"), "/.git/hooks/config");
  EXPECT_EQ(folded("/caf\u00e9\xff"), "/caf\u00e9\xff");
}

}  // namespace
}  // namespace cordon::protocol
