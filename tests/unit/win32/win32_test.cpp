// The Windows backend's pure code. Every generator has a fixed seed.
#include <fnmatch.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "base/text.hpp"
#include "base/windows/pure/command_line.hpp"
#include "base/windows/pure/identity.hpp"
#include "base/windows/pure/path_syntax.hpp"
#include "base/windows/pure/pattern.hpp"

namespace cordon::win {
namespace {

using namespace std::string_view_literals;
using Strings = std::vector<std::string>;
using Pair = std::pair<std::string_view, std::string_view>;

constexpr int rounds = 5000;

class Dice {
 public:
  std::size_t below(std::size_t bound) { return engine_() % bound; }

  Strings some(const Strings& pieces, std::size_t most) {
    Strings chosen(below(most + 1));
    for (std::string& piece : chosen) piece = pieces[below(pieces.size())];
    return chosen;
  }

  std::string text(const Strings& pieces, std::size_t most) { return base::join(some(pieces, most), ""); }

 private:
  std::mt19937 engine_{9};
};

bool within(std::string_view path, std::string_view root) {
  return is_within(path, root, base::ascii_lower);
}

TEST(WindowsPath, HasOneTidyForm) {
  for (const auto& [given, expected] : {Pair{"c:/a//b/", R"(C:\a\b)"},
                                        {R"(C:\a\.\b\..\c)", R"(C:\a\c)"},
                                        {R"(C:\..\..)", R"(C:\)"},
                                        {R"(\\?\d:\a b\.git)", R"(D:\a b\.git)"},
                                        {R"(C:\console\com10\lpt\nul_)", R"(C:\console\com10\lpt\nul_)"}}) {
    EXPECT_EQ(tidy(given).value_or("refused"), expected);
  }
}

TEST(WindowsPath, RefusesEachAliasByName) {
  for (const auto& [given, cause] : {Pair{R"(\\server\share\a)", "network"},
                                     {"//localhost/C$/a", "network"},
                                     {R"(\\?\UNC\server\share)", "network"},
                                     {R"(\\?\GLOBALROOT\Device\HarddiskVolume1\a)", "device path"},
                                     {R"(\\?\Volume{1}\a)", "device path"},
                                     {R"(\\.\C:\a)", "device path"},
                                     {R"(\??\C:\a)", "device path"},
                                     {R"(\\?\C:\a\..\b)", "ends in a dot"},
                                     {R"(\\?\C:\a/b)", "slash"},
                                     {"C:a", "drive and a root"},
                                     {"C:", "drive and a root"},
                                     {"/tmp", "drive and a root"},
                                     {R"(C:\.git.\hooks)", "ends in a dot"},
                                     {R"(C:\a\.. \b)", "or a space"},
                                     {R"(C:\a::$INDEX_ALLOCATION\b)", "stream"},
                                     {R"(C:\a\NUL)", "names a device"},
                                     {R"(C:\Aux .tar.gz\b)", "names a device"},
                                     {"C:\\COM\u00b9", "names a device"},
                                     {R"(C:\conout$)", "names a device"},
                                     {R"(C:\a<b)", "forbids"},
                                     {"C:\\a\0b"sv, "forbids"},
                                     {"C:\\\xff", "UTF-8"}}) {
    const Result<std::string> path = tidy(given);
    ASSERT_FALSE(path) << given;
    EXPECT_TRUE(path.error().message.contains(cause)) << path.error().message;
    EXPECT_TRUE(is_anchored(given)) << given;
  }
  EXPECT_FALSE(tidy("C:\\" + std::string(40000, 'a')));
  EXPECT_FALSE(is_anchored(R"(..\a)"));
}

TEST(WindowsPath, WhatIsAcceptedIsPlainAndStable) {
  Dice dice;
  int accepted = 0;
  for (int round = 0; round < rounds; ++round) {
    const std::string given = dice.text({"c:\\", "D:/", R"(\\?\C:\)", "\\"}, 1) +
                              dice.text({"a", "B", "\\", "/", "\\", ".", "..", " ", ":", "nul", "é"}, 7);
    const Result<std::string> path = tidy(given);
    if (!path) continue;
    ++accepted;
    ASSERT_EQ(tidy(*path).value_or("refused"), *path) << given;
    const std::string names = is_root(*path) ? "" : path->substr(2) + "\\";
    for (const char* alias : {"\\\\", ".\\", " \\", ":", "/", "\\nul\\", "\\nul."})
      ASSERT_FALSE(names.contains(alias)) << given;
    ASSERT_TRUE(within(*path, parent_of(*path))) << given;
    ASSERT_EQ(within(parent_of(*path), *path), is_root(*path)) << given;
  }
  EXPECT_GT(accepted, rounds / 10);
}

TEST(WindowsPath, ContainmentIsAPrefixOfNamesOnOneDrive) {
  Dice dice;
  const auto generate = [&](std::size_t depth) {
    Strings parts = dice.some({"a", "A", "ab", "a b", "a.b"}, depth);
    parts.insert(parts.begin(), Strings{"c:", "C:", "d:"}[dice.below(3)]);
    const std::string path = tidy(base::join(parts, "/") + "/").value();
    for (std::string& part : parts) part = base::ascii_lower(part);
    return std::pair(path, parts);
  };
  for (int round = 0; round < rounds; ++round) {
    const auto [path, names] = generate(3);
    const auto [root, root_names] = generate(2);
    ASSERT_EQ(within(path, root), std::ranges::mismatch(root_names, names).in1 == root_names.end())
        << path << " " << root;
  }
  for (const char* root : {"", "/", "/tmp", "C:"}) EXPECT_FALSE(within(R"(C:\tmp)", root)) << root;
}

TEST(WindowsCommandLine, SplitsAsMicrosoftDocuments) {
  const std::pair<std::string_view, Strings> examples[] = {
      {R"(p "a b c" d e)", {"p", "a b c", "d", "e"}},
      {R"(p "ab\"c" "\\" d)", {"p", "ab\"c", "\\", "d"}},
      {R"(p a\\\b d"e f"g h)", {"p", R"(a\\\b)", "de fg", "h"}},
      {R"(p a\\\"b c d)", {"p", R"(a\"b)", "c", "d"}},
      {R"(p a\\\\"b c" d e)", {"p", R"(a\\b c)", "d", "e"}},
      {R"(p a"b"" c d)", {"p", "ab\" c d"}},
      {R"("C:\a b\" "" )", {R"(C:\a b\)", ""}}};
  for (const auto& [line, argv] : examples) EXPECT_EQ(split_command_line(line), argv) << line;
}

TEST(WindowsCommandLine, AnyArgumentsComeBackExactly) {
  Dice dice;
  for (int round = 0; round < rounds; ++round) {
    Strings argv{R"(C:\Program Files\p.exe)"};
    for (std::size_t count = dice.below(4); count > 0; --count)
      argv.push_back(dice.text({"\\", "\\", "\"", " ", "\t", "\n", "a", "é", "*", "'"}, 6));
    ASSERT_EQ(split_command_line(join_command_line(argv)), argv);
  }
}

TEST(WindowsCommandLine, ABatchFileGetsNoOperatorOutsideQuotes) {
  EXPECT_TRUE(is_batch_file(R"(C:\npm.CMD)"));
  EXPECT_FALSE(is_batch_file(R"(C:\a.bat\b.exe)"));
  constexpr std::string_view start = R"("cmd" /d /e:on /v:off /s /c ")";
  Dice dice;
  int accepted = 0;
  for (int round = 0; round < rounds; ++round) {
    Strings argv{R"(C:\a&b\x.cmd)"};
    for (std::size_t count = dice.below(3); count > 0; --count)
      argv.push_back(dice.text({"a", "\\", "\"", " ", "&", "|", "^", "%", "\n", "(", ">", "=", ","}, 3));
    const Result<std::string> line = batch_command_line("cmd", argv);
    if (!line) continue;
    ++accepted;
    ASSERT_TRUE(line->starts_with(start) && line->ends_with('"')) << *line;
    const std::string inner = line->substr(start.size(), line->size() - start.size() - 1);
    bool quoted = false;
    for (const char c : inner) {
      quoted = quoted != (c == '"');
      ASSERT_FALSE((quoted ? "%\n"sv : "%\n&|^(>=,"sv).contains(c)) << inner;
    }
    // As the program behind the batch file reads `%*`.
    ASSERT_EQ(split_command_line(inner), argv);
  }
  EXPECT_GT(accepted, rounds / 2);
}

TEST(WindowsIdentity, TheHashIsSha256) {
  using Digest = std::array<std::uint32_t, 8>;
  EXPECT_EQ(sha256("abc"), (Digest{0xba7816bf, 0x8f01cfea, 0x414140de, 0x5dae2223, 0xb00361a3, 0x96177a9c,
                                   0xb410ff61, 0xf20015ad}));
  EXPECT_EQ(sha256(std::string(56, 'a')), (Digest{0xb35439a4, 0xac6f0948, 0xb6d6f9e3, 0xc6af0f5f, 0x590ce20f,
                                                  0x1bde7090, 0xef797068, 0x6ec6738a}));
}

// Entries on users' disks hold these numbers.
TEST(WindowsIdentity, AWorkspaceKeepsItsSid) {
  EXPECT_EQ(workspace_sid(R"(C:\Users\u\app)"),
            "S-1-4-1668248164-1-751525907-2842594799-1822647892-897206675");
  for (const char* other : {"S-1-1-0", "S-1-4-16682481640-1", "S-1-5-21-1-2-3-1001"})
    EXPECT_FALSE(is_own_sid(other));
}

TEST(WindowsIdentity, EachSeedAndKindHasItsOwnWellFormedSid) {
  Dice dice;
  std::set<std::string> seeds;
  std::set<std::string> sids;
  for (int round = 0; round < rounds / 5; ++round) {
    const std::string seed = "C:\\" + dice.text({"a", "b", "\\", "é"}, round % 2 == 0 ? 4 : 100);
    seeds.insert(seed);
    for (const std::string& sid : {workspace_sid(seed), call_sid(seed)}) {
      sids.insert(sid);
      ASSERT_TRUE(is_own_sid(sid));
      const std::vector<std::string_view> parts = base::split(sid, '-');
      ASSERT_EQ(parts.size(), 9U);
      for (const std::string_view part : std::span(parts).subspan(1))
        ASSERT_TRUE(base::parse_number<std::uint32_t>(part)) << sid;
    }
  }
  EXPECT_EQ(sids.size(), 2 * seeds.size());
}

TEST(WindowsPattern, AgreesWithFnmatch) {
  Dice dice;
  int matched = 0;
  for (int round = 0; round < rounds; ++round) {
    const std::string pattern =
        dice.text({"a", "B", "*", "*", "?", "\\", "[ab]", "[!a]", "[a-c]", "[]a]", "[a-]"}, 4);
    const std::string text = dice.text({"A", "b", "c", "\\", "\n", "]", "-"}, 4);
    const bool expected = fnmatch(pattern.c_str(), text.c_str(), FNM_NOESCAPE | FNM_CASEFOLD) == 0;
    ASSERT_EQ(matches_pattern(pattern, text), expected) << pattern << " " << text;
    matched += expected ? 1 : 0;
  }
  EXPECT_GT(matched, rounds / 20);
  EXPECT_TRUE(matches_pattern("a[", "A["));
}

}  // namespace
}  // namespace cordon::win
