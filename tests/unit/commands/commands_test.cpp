#include <gtest/gtest.h>

#include <iomanip>
#include <set>
#include <sstream>

#include "base/text.hpp"
#include "labelled_commands.hpp"
#include "policy/commands/irreversible_table.hpp"
#include "policy/commands/rules.hpp"

namespace cordon::policy::commands {
namespace {

using Kind = Ruling::Kind;

Ruling judged(std::string_view line, const Rules::Entries& ask_before = {"@irreversible"},
              const Rules::Entries& refuse = {}, const Rules::Entries& allowed = {},
              std::string_view directory = "/w") {
  std::istringstream stream{std::string(line)};
  std::vector<std::string> argv;
  for (std::string word; stream >> std::quoted(word);) argv.push_back(word);
  return Rules::from(ask_before, refuse, allowed).value().judge(argv[0], argv, directory);
}

TEST(Irreversible, AsksAboutEveryLabelledCommand) {
  const std::vector<std::string_view> lines = base::split(irreversible_lines, '\n');
  EXPECT_GE(lines.size(), 150U);
  for (const std::string_view line : lines) EXPECT_EQ(judged(line).kind, Kind::ask) << line;
}

TEST(Irreversible, AsksAboutNoLookAlike) {
  const std::vector<std::string_view> lines = base::split(harmless_lines, '\n');
  EXPECT_GE(lines.size(), 150U);
  for (const std::string_view line : lines) EXPECT_EQ(judged(line).kind, Kind::unruled) << line;
}

TEST(Irreversible, SaysWhatWillHappenToWhat) {
  EXPECT_EQ(judged("git -C x push -f origin main").effect, "force-push to origin main");
  EXPECT_EQ(judged("git push -f").effect, "force-push to the remote");
  EXPECT_EQ(judged("git push origin main :theirs").effect, "delete theirs on the remote");
  EXPECT_EQ(judged("kubectl -n prod delete pvc data").effect, "delete pvc data in the cluster");
  EXPECT_EQ(judged("psql -c \"select 1; DROP TABLE users\"").effect, "run DROP TABLE users");
  EXPECT_EQ(judged("dropdb \"a\x1b[2J\"").effect, "drop the database " + base::inert("a\x1b[2J"));
  for (const IrreversibleRow& row : irreversible_rows()) EXPECT_FALSE(row.reason.empty()) << row.effect;
}

TEST(Patterns, WordsMayComeInAnyOrderAndEitherSpelling) {
  for (const char* const rule :
       {"kubectl --context prod", "kubectl --context=prod", "kubectl --context pr*"}) {
    EXPECT_EQ(judged("kubectl get pods --context prod", {rule}).kind, Kind::ask) << rule;
    EXPECT_EQ(judged("/bin/kubectl --context=prod get", {rule}).kind, Kind::ask) << rule;
    EXPECT_EQ(judged("kubectl --context staging get", {rule}).kind, Kind::unruled) << rule;
    EXPECT_EQ(judged("echo kubectl --context prod", {rule}).kind, Kind::unruled) << rule;
  }
}

TEST(Patterns, AScriptIsTheSameProgramUnderItsInterpreter) {
  for (const char* const line : {"./deploy.sh prod", "bash -e scripts/deploy.sh prod",
                                 "python3 deploy.py prod", "bash -euo pipefail deploy.sh prod"})
    EXPECT_EQ(judged(line, {"./deploy.sh prod"}).kind, Kind::ask) << line;
  EXPECT_EQ(judged("bash -n deploy.sh prod", {"deploy prod"}).kind, Kind::unruled);
  EXPECT_EQ(judged("node server.js", {"node server.js"}).kind, Kind::ask);
}

TEST(Patterns, ABundleOnlyTightens) {
  EXPECT_EQ(judged("rm -rf a", {}, {"rm -r"}).kind, Kind::refuse);
  EXPECT_EQ(judged("git push -df o a", {"@irreversible"}, {}, {"git push -f"}).kind, Kind::ask);
}

TEST(Patterns, RefusingComesBeforeAllowingAndThatBeforeAsking) {
  const Rules::Entries canary{"npm publish --tag canary"};
  EXPECT_EQ(judged("npm publish --tag canary", {"@irreversible"}, {}, canary).kind, Kind::allowed);
  EXPECT_EQ(judged("npm publish", {"@irreversible"}, {}, canary).kind, Kind::ask);
  EXPECT_EQ(judged("npm publish --tag canary", {}, {"@irreversible"}, canary).kind, Kind::refuse);
  EXPECT_EQ(judged("npm publish", {"@irreversible"}, {}, {"@irreversible"}).kind, Kind::unruled);
  EXPECT_EQ(judged("npm publish", {"npm publish"}, {}, {"@irreversible"}).kind, Kind::ask);
}

TEST(Patterns, AKeptCommandMatchesOnlyItself) {
  const Invocation kept{"psql", {"-c", "drop table \"it's\"; -- *", "", "$"}};
  const Pattern pattern = Pattern::parse(pattern_for(kept, "/a && b").value()).value();
  EXPECT_TRUE(pattern.matches(kept, "/a && b", Pattern::Reading::narrow));
  Invocation other = kept;
  other.arguments[1] += "x";
  EXPECT_FALSE(pattern.matches(other, "/a && b", Pattern::Reading::narrow));
  other = kept;
  other.arguments.emplace_back("production");
  EXPECT_FALSE(pattern.matches(other, "/a && b", Pattern::Reading::narrow));
  EXPECT_FALSE(pattern_for({"psql", {"two\nlines"}}, "/w"));
  EXPECT_FALSE(pattern_for(kept, ""));
}

TEST(Patterns, ADirectoryIsExactInAnExceptionAndTakesInMoreInARule) {
  const Rules::Entries there{"cd /w/ && git push"};
  for (const auto& [directory, is_excepted, is_refused] : {std::tuple("/w", true, true),
                                                           {"/w/inner", false, true},
                                                           {"", false, true},
                                                           {"/wider", false, false}}) {
    EXPECT_EQ(judged("git push", {"git"}, {}, there, directory).kind == Kind::allowed, is_excepted)
        << directory;
    EXPECT_EQ(judged("git push", {}, there, {}, directory).kind == Kind::refuse, is_refused) << directory;
  }
}

TEST(Patterns, AMistakeIsNamed) {
  const std::pair<const char*, const char*> mistakes[] = {{"", "program's name"},
                                                          {" $", "program's name"},
                                                          {"--force", "program's name"},
                                                          {"g* push", "program's name"},
                                                          {"A=1 make", "program's name"},
                                                          {"make 'a", "not closed"},
                                                          {"curl | sh", "shell syntax"},
                                                          {"@reversible", "no known list"},
                                                          {"a\nb", "one line"},
                                                          {"cd a && make", "absolute path"},
                                                          {"cd /a && ", "program's name"},
                                                          {"cd /a && b && c", "shell syntax"}};
  for (const auto& [text, cause] : mistakes) {
    const Result<> checked = check_entry(text);
    ASSERT_FALSE(checked) << text;
    EXPECT_TRUE(checked.error().message.contains(cause)) << checked.error().message;
  }
}

TEST(Rulings, OneCommandOnItsWayIsNoNewOne) {
  EXPECT_TRUE(judged("node /usr/bin/npm publish").continues(judged("npm publish")));
  EXPECT_TRUE(judged("npm publish /tmp/a.tgz").continues(judged("pnpm publish")));
  EXPECT_TRUE(judged("git -c a=b push -f").continues(judged("git push -f")));
  EXPECT_FALSE(judged("git push -f backup main").continues(judged("git push -f")));
  EXPECT_FALSE(judged("npm publish").continues(judged("git push -f")));
  EXPECT_TRUE(judged("yarn publish").continues(judged("yarn workspace a publish")));
  EXPECT_FALSE(judged("twine upload").continues(judged("npm publish")));
  EXPECT_FALSE(judged("kubectl delete ns a").continues(judged("terraform destroy")));
}

}  // namespace
}  // namespace cordon::policy::commands
