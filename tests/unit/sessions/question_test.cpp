#include <random>

#include "base/text.hpp"
#include "unit/sessions/world.hpp"

namespace cordon::testing {
namespace {

class Questions : public ::testing::Test, protected World {
 protected:
  [[nodiscard]] std::string prompt(EscalationFields fields) const {
    fields.justification = justification;
    return render_prompt(must(check_escalation(fields, call, policy_of(start()))).value());
  }

  /// As a client shows it that has room for two lines of 60 columns.
  [[nodiscard]] std::array<std::string, 2> glimpse(const EscalationFields& fields) const {
    const std::string text = prompt(fields);
    const std::vector<std::string_view> lines = base::split(text, '\n');
    return {std::string(lines.at(0).substr(0, 60)), std::string(lines.at(1).substr(0, 60))};
  }

  std::string justification = "needed";
  const EscalationFields unconfined{.mode = "danger-full-access"};
};

TEST_F(Questions, TheGrantComesFirstAndTheCommandSecond) {
  EXPECT_EQ(glimpse(unconfined),
            (std::array<std::string, 2>{"Allow danger-full-access, with no sandbox at all?",
                                        "Command: make install"}));
  config.defaults.network = Network::off;
  EXPECT_EQ(glimpse({.hosts = {"a.invalid:443"}})[0], "Allow reaching a.invalid:443?");
}

TEST_F(Questions, ASecondLineOfACommandIsAnnounced) {
  call.command = "echo hello\nrm -r data";
  EXPECT_EQ(glimpse(unconfined)[1], "Command [2 lines]: echo hello\\nrm -r data");
}

TEST_F(Questions, ALongPathCannotHideAnotherGrant) {
  config.defaults.network = Network::off;
  const EscalationFields fields{.write = {outside + "/" + std::string(200, 'a'), outside + "/z"},
                                .hosts = {"a.invalid"}};
  EXPECT_TRUE(glimpse(fields)[0].starts_with("Allow [may be cut] writing 2 paths, reaching 1 host: "));
  EXPECT_TRUE(prompt(fields).contains("May write:     " + outside + "/z\n  May reach:     a.invalid\n"));
}

TEST_F(Questions, WhateverAModelWritesIsEitherInViewOrAnnounced) {
  const std::vector<std::string> pieces{"echo",    " ",     std::string(40, ' '), "\n", "\r", "\u754c",
                                        "\x1b[2J", "; rm x"};
  std::mt19937 random(1);
  const auto text = [&] {
    std::string made = "x";
    for (unsigned count = random() % 12; count > 0; --count) made += pieces[random() % pieces.size()];
    return made;
  };
  for (int round = 0; round < 100; ++round) {
    call.command = text();
    justification = text();
    const std::string path = outside + "/" + text();
    const auto [grant, command] = glimpse({.write = {path}});
    EXPECT_TRUE(grant == "Allow writing " + base::shell_word(path) + "?" ||
                grant.starts_with("Allow [may be cut] writing "))
        << grant;
    const bool is_whole = command.ends_with(": " + base::inert(call.command));
    EXPECT_TRUE(is_whole || command.substr(0, command.find(':')).contains("may be cut")) << command;
    EXPECT_EQ(command.substr(0, command.find(':')).contains("lines"), call.command.contains('\n')) << command;
  }
}

TEST_F(Questions, TheContentsOfAWriteAreAnnounced) {
  call = {.tool = "write", .path = "/f", .detail = "New contents:\nx"};
  EXPECT_EQ(glimpse(unconfined)[1], "File [details below]: /f");
}

TEST_F(Questions, AGuardedPathComesWithItsReason) {
  const std::string hooks = scratch.directory("ws/.git/hooks");
  const std::string kept = scratch.directory("ws/kept");
  config.defaults.protect = {kept};
  config.defaults.hide = {outside};
  for (const Mode mode : {Mode::workspace_write, Mode::read_only}) {
    config.defaults.mode = mode;
    EXPECT_TRUE(glimpse({.write = {hooks}})[0].contains("writing PROTECTED"));
    EXPECT_TRUE(prompt({.write = {hooks}}).contains(hooks + ": git runs hooks"));
    EXPECT_TRUE(prompt({.write = {kept}}).contains(kept + ": your settings protect it"));
    EXPECT_TRUE(prompt({.read = {outside}}).contains(outside + ": your settings hide it"));
    EXPECT_FALSE(prompt({.write = {scratch.directory("other")}}).contains("Guarded"));
  }
}

TEST_F(Questions, RevealingAPathInTheWorkspaceAsksOnlyForReading) {
  const std::string secret = scratch.file("ws/.env", "");
  config.defaults.hide = {"@dotenv"};
  EXPECT_TRUE(glimpse({.read = {secret}})[0].contains(" reading HIDDEN "));
  EXPECT_TRUE(prompt({.read = {secret}}).contains(secret + ": your settings hide it with '@dotenv'"));
  EXPECT_FALSE(prompt({.read = {secret}}).contains("May write"));
}

TEST_F(Questions, ProtectionIsNamedWhateverElseIsSet) {
  const std::string hooks = scratch.directory("ws/.git/hooks");
  config.defaults.hide = {hooks};
  EXPECT_TRUE(glimpse({.write = {hooks}})[0].contains("writing PROTECTED"));
  // A configured grant through a link fails only under workspace-write.
  ASSERT_EQ(symlink(outside.c_str(), (workspace + "/link").c_str()), 0);
  config.defaults = {.mode = Mode::read_only, .standing_write = {workspace + "/link"}};
  EXPECT_TRUE(glimpse({.write = {hooks}})[0].contains("writing PROTECTED"));
}

TEST_F(Questions, NoLineOfACommandCanPassForAField) {
  call.command = "true\n  May write:     /nothing\r\x1b[2J";
  EXPECT_TRUE(prompt(unconfined).contains("|   May write:     /nothing\\x0d\\x1b[2J\n"));
}

}  // namespace
}  // namespace cordon::testing
