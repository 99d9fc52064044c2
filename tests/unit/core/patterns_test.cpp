#include "policy/patterns.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include "support/scratch.hpp"

namespace cordon {
namespace {

class Patterns : public ::testing::Test {
 protected:
  using Names = std::vector<std::string>;

  Patterns() {
    for (const char* directory : {"a", "a/b", "node_modules"}) scratch.directory(base + directory);
    for (const char* name : {".env", "x.pem", "a/y.pem", "a/b/z.pem", "a/b/.env", "node_modules/.env"})
      scratch.file(base + name, "");
  }

  /// Relative to the workspace, or else the error.
  Names matched(Names entries, const policy::PatternLimits& limits = {}) const {
    const auto matches = policy::replace_patterns(entries, workspace, limits);
    if (!matches) return {matches.error().message};
    Names names;
    for (const PatternMatch& match : *matches) names.push_back(match.path.substr(workspace.size() + 1));
    return names;
  }

  testing::Scratch scratch;
  /// A name that would be a pattern anywhere else.
  const std::string base = "w[*]/";
  const std::string workspace = scratch.directory("w[*]");
};

TEST_F(Patterns, MatchNameByName) {
  EXPECT_EQ(matched({"*.pem"}), Names{"x.pem"});
  EXPECT_EQ(matched({workspace + "/*/?.pem"}), Names{"a/y.pem"});
  EXPECT_EQ(matched({"**/*.pem"}), (Names{"a/b/z.pem", "a/y.pem", "x.pem"}));
  EXPECT_EQ(matched({"**/**/b/./**/[!x].pem"}), Names{"a/b/z.pem"});
  EXPECT_EQ(matched({"a/**"}), (Names{"a/b", "a/y.pem"}));
  EXPECT_EQ(matched({"*env"}), Names{".env"});
  EXPECT_EQ(matched({"absent/*", "x.pem/*", "*.PEM.old"}), Names());
  EXPECT_EQ(matched({"@dotenv"}), (Names{".env", "a/b/.env"}));
}

TEST_F(Patterns, PlainEntriesStayAsTheyAre) {
  const Names plain{workspace + "/x.pem", workspace + "/absent", "@credentials", "a[b"};
  Names entries = plain;
  EXPECT_TRUE(policy::replace_patterns(entries, workspace, {.names = 0, .directories = 0}).value().empty());
  EXPECT_EQ(entries, plain);
}

TEST_F(Patterns, ALinkStandsForItsTargetButIsNotSearched) {
  for (const auto& [target, name] :
       {std::pair("x.pem", ".env.linked"), std::pair(".", "again"), std::pair(".env.loop", ".env.loop"),
        std::pair("/dev/null", ".env.none")})
    ASSERT_EQ(symlink(target, (workspace + "/" + name).c_str()), 0);
  EXPECT_EQ(matched({"@dotenv"}, {.directories = 3}), (Names{".env", "a/b/.env", "x.pem"}));
  EXPECT_EQ(matched({"ag*/x.*"}), Names{"x.pem"});
}

TEST_F(Patterns, ShareOneSearchAndItsLimits) {
  const Names both{"**/*.pem", "**/.env"};
  EXPECT_EQ(matched(both, {.names = 9, .directories = 4, .matches = 6}).size(), 6);
  EXPECT_TRUE(matched(both, {.names = 8})[0].contains("past the limit of 8 names"));
  EXPECT_TRUE(matched(both, {.directories = 3})[0].contains("past the limit of 3 directories"));
  EXPECT_TRUE(matched(both, {.matches = 5})[0].contains("past the limit of 5 matches"));
}

TEST(EnvFiles, AreToldFromTheirExamples) {
  for (const char* name : {".env", ".env.local", ".env.test", ".env-prod", ".env_old", ".env~", "prod.env",
                           ".ENV", ".env.district"})
    EXPECT_TRUE(policy::is_env_file(name)) << name;
  for (const char* name : {".env.example", ".env.local.sample", ".env.template", ".env.dist", ".env_example",
                           "example.env", ".env.defaults", ".envrc", "env", "env.js", ".environment", ""})
    EXPECT_FALSE(policy::is_env_file(name)) << name;
}

}  // namespace
}  // namespace cordon
