// The readers of git's files against the git on PATH, and the judge of config changes.
#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <random>

#include "base/text.hpp"
#include "policy/git/config_change.hpp"
#include "policy/git/config_syntax.hpp"
#include "policy/git/index.hpp"
#include "support/scratch.hpp"

namespace cordon::policy::git {
namespace {

using base::concat;
using namespace std::string_view_literals;

/// Absent if the script fails.
std::optional<std::string> output_of(const testing::Scratch& scratch, std::string_view script) {
  const std::string line =
      concat("cd ", scratch.root(), " && export HOME=$PWD && exec 2>/dev/null && ", script);
  FILE* const pipe = popen(line.c_str(), "r");
  std::string output;
  std::array<char, 4096> buffer{};
  while (const std::size_t count = fread(buffer.data(), 1, buffer.size(), pipe))
    output.append(buffer.data(), count);
  return pclose(pipe) == 0 ? std::optional(output) : std::nullopt;
}

std::string random_config(std::mt19937& random) {
  constexpr std::string_view headers[] = {
      "[core]",        "[Core.Sub]",     "[a \"B.c\"]", "[a\t \"q\\\"\\x\"]",
      "[a \"n\0\"]"sv, "[a \"\"] k = 1", "[ \"s\"]",    "[a.b \"c\"]"};
  constexpr std::string_view names[] = {"key = ", "\thooksPath=", "K-9\t=", "alone", "# ", "; "};
  constexpr std::string_view parts[] = {"a",    "b c",  " ",  "\t", "\"x ; y\"", "\"\"",     "\\n",  "\\\\",
                                        "\\\"", "\\\n", "\r", "#",  "\\\r\n",    "\xc3\xa9", "\0"sv, "="};
  constexpr std::string_view noise = "[]\"\\\n\r =.;_\v0\xef";
  const auto pick = [&](const auto& choices) { return choices[random() % std::size(choices)]; };
  std::string text = random() % 10 == 0 ? "\xef\xbb\xbf" : "";
  for (int line = 0; line < 6; ++line) {
    const std::string_view start = line % 3 == 0 ? pick(headers) : pick(names);
    text += start;
    for (unsigned left = start.contains('=') ? random() % 5 : 0; left > 0; --left) text += pick(parts);
    text += random() % 5 == 0 ? "\r\n" : "\n";
  }
  if (random() % 2 == 0) text[random() % text.size()] = pick(noise);
  if (random() % 4 == 0) text.resize(random() % text.size());
  return text;
}

std::string listing_of(const ConfigEntries& entries, bool as_older) {
  std::string listing;
  for (const ConfigEntry& entry : entries) {
    const std::optional<std::string>& value = as_older && entry.older_value ? entry.older_value : entry.value;
    listing += concat(entry.key, value ? "\n" : "", value.value_or(""), "\0"sv);
  }
  return listing;
}

TEST(GitConfig, IsReadAsGitReadsIt) {
  const testing::Scratch scratch;
  const auto list = [&](std::string_view text) {
    scratch.file("config", text);
    return output_of(scratch, "exec git config -f config -z --list");
  };
  const bool is_older = list("[a]b=c\td").value().contains("c d");
  std::mt19937 random(1);
  int valid = 0;
  for (int round = 0; round < 600; ++round) {
    const std::string text = random_config(random);
    const std::optional<std::string> expected = list(text);
    const ParsedConfig parsed = parse_config(text);
    ASSERT_EQ(parsed.is_valid, expected.has_value()) << base::inert(text);
    if (!expected) continue;
    ASSERT_EQ(listing_of(parsed.entries, is_older), *expected) << base::inert(text);
    ++valid;
  }
  EXPECT_GT(valid, 200);
  EXPECT_LT(valid, 550);
}

TEST(GitIndex, TellsWhichDirectoriesAreTracked) {
  for (const auto& [hash, version] :
       {std::pair{"sha1", "2"}, {"sha1", "3"}, {"sha1", "4"}, {"sha256", "2"}}) {
    const testing::Scratch scratch;
    std::string files;
    for (int i = 0; i < 12000; ++i)
      files +=
          concat("d", std::to_string(i % 400 * 2), "/", std::string(i % 23, 'x'), std::to_string(i), "\n");
    scratch.file("files", files + "d1.txt\nd3\nd5-x/y\n");
    ASSERT_TRUE(output_of(
        scratch, concat("git init -q --object-format=", hash, " && b=$(git hash-object -w files) && ",
                        R"(sed "s/^/100644 $b\t/" files | git update-index --index-info && )",
                        *version == '3' ? "git update-index --skip-worktree d3 d0/0 && " : "",
                        "git write-tree && git update-index --index-version ", version)));
    int reads = 0;
    const Index index{[&](std::uint64_t offset, std::size_t length) {
                        ++reads;
                        return read_part(scratch.path(".git/index"), offset, length);
                      },
                      hash == "sha1"sv ? 20U : 32U};
    for (int number = 0; number < 810; number += number < 10 || *version != '4' ? 1 : 101) {
      reads = 0;
      ASSERT_EQ(lists_files_in(index, "d" + std::to_string(number)), number % 2 == 0 && number < 800)
          << hash << " version " << version << " d" << number;
      ASSERT_TRUE(reads < 20 || *version == '4') << reads;
    }
    EXPECT_FALSE(lists_files_in(index, "a"));
    EXPECT_FALSE(lists_files_in(index, "z"));
    EXPECT_EQ(first_entries(index, 1).at(0).name, "d0/0");
  }
}

constexpr std::string_view old_config = R"([core]
	repositoryformatversion = 0
	hooksPath = hooks
[include]
	path = more
[remote "origin"]
	url = https://example.invalid/app
	fetch = +refs/heads/*:refs/remotes/origin/*
[branch "main"]
	remote = origin
[submodule "lib"]
	url = https://example.invalid/lib
)";

/// The refused key, "text" if the fault is not a key's, or "allowed".
std::string verdict_on(std::string_view after, std::string_view before = old_config) {
  const std::optional<Objection> objection = judge_config_change(
      before, after,
      {{"elsewhere"}, {"mine"}, false, [](const std::string& path) { return path.starts_with("/tmp"); }});
  return !objection ? "allowed" : objection->key.empty() ? "text" : objection->key;
}

std::string replacing(std::string_view what, std::string_view with) {
  std::string text(old_config);
  return text.replace(text.find(what), what.size(), with);
}

TEST(GitConfigChange, AllowsWhatEverydayCommandsWrite) {
  for (const char* added : {
           "[branch \"a/b\"]\nremote = origin\nmerge = refs/heads/a/b\n",
           "[branch \"c\"]\nremote = .\n[branch \"d\"]\ndescription = \"one\\ntwo\"\n",
           "[remote \"fork\"]\nurl = git@example.invalid:me/app\nfetch = +refs/heads/*:refs/remotes/fork/*\n",
           "[remote \"a\"]\nurl = ssh://me@[::1]:22/app\n[remote \"b\"]\nurl = /srv/app.git\n",
           "[extensions]\nrelativeWorktrees = true\n[pull]\nrebase = interactive\n",
           "[remote \"origin\"]\npromisor = true\npartialCloneFilter = blob:limit=1m\n",
           "[lfs \"https://example.invalid/app.git/info/lfs\"]\naccess = basic\nlocksVerify = false\n",
           "[filter \"lfs\"]\nclean = git-lfs clean -- %f\nprocess = git-lfs filter-process\n",
           "[filter \"lfs\"]\nrequired = true\n",
           "[submodule \"deep/er\"]\nurl = https://example.invalid/x\nactive = true\n",
           "[extensions]\nworktreeConfig = true\n[core]\nsparseCheckout = true\n[user]\nname = Zo\xc3\xab\n",
       }) {
    EXPECT_EQ(verdict_on(concat(old_config, added)), "allowed") << added;
  }
  EXPECT_EQ(verdict_on(replacing("\"main\"", "\"trunk\"")), "allowed");
  EXPECT_EQ(verdict_on(replacing("version = 0", "version = 1")), "allowed");
  EXPECT_EQ(verdict_on(old_config, concat(old_config, "[remote \"mine\"]\nurl = /srv/a\n")), "allowed");
}

TEST(GitConfigChange, NamesTheKeyThatItRefuses) {
  const std::pair<std::string_view, std::string_view> additions[] = {
      {"[core]\nfsmonitor = ./x", "core.fsmonitor"},
      {"[CORE]\nHooksPath = x", "core.hookspath"},
      {"[core \"pager\0\"]\nfilemode = true"sv, "core.pager"},
      {"[filter \"lfs\"]\nclean = git-lfs clean -- %f && x", "filter.lfs.clean"},
      {"[filter \"crypt\"]\nclean = git-lfs clean -- %f", "filter.crypt.clean"},
      {"[lfs \"customtransfer.x\"]\npath = x", "lfs.customtransfer.x.path"},
      {"[lfs]\nurl = https://other.invalid/", "lfs.url"},
      {"[alias]\nst = !x", "alias.st"},
      {"[includeIf \"onbranch:x\"]\npath = x", "includeif.onbranch:x.path"},
      {"[url \"x\"]\ninsteadOf = https://", "url.x.insteadof"},
      {"[remote \"origin\"]\nurl = https://other.invalid/", "remote.origin.url"},
      {"[remote.origin]\nurl = https://other.invalid/", "remote.origin.url"},
      {"[remote \"origin\"]\npushurl = https://other.invalid/", "remote.origin.pushurl"},
      {"[remote \"origin\"]\nfetch = +refs/heads/*:refs/heads/*", "remote.origin.fetch"},
      {"[remote \"elsewhere\"]\nurl = https://other.invalid/", "remote.elsewhere.url"},
      {"[remote \"https://example.invalid/app\"]\nurl = /srv/x", "remote.https://example.invalid/app.url"},
      {"[remote \"x\"]\nuploadpack = x", "remote.x.uploadpack"},
      {"[remote \"x\"]\nurl = ext::sh -c x", "remote.x.url"},
      {"[remote \"x\"]\nurl = helper://x", "remote.x.url"},
      {"[remote \"x\"]\nurl = ssh://-oProxyCommand/x", "remote.x.url"},
      {"[remote \"x\"]\nurl = https://example.invalid%0a/", "remote.x.url"},
      {"[remote \"x\"]\nurl = /tmp/x", "remote.x.url"},
      {"[remote \"x\"]\nurl = file:///tmp/x", "remote.x.url"},
      {"[remote \"x\"]\nurl = file:///%74mp/x", "remote.x.url"},
      {"[branch \"main\"]\nremote = ./planted", "branch.main.remote"},
      {"[branch \"main\"]\nmergeOptions = -s x", "branch.main.mergeoptions"},
      {"[submodule \"lib\"]\nupdate = !x", "submodule.lib.update"},
      {"[submodule \"lib\"]\nurl = https://other.invalid/", "submodule.lib.url"},
      {"[submodule \"../x\"]\nurl = https://other.invalid/", "submodule.../x.url"},
      {"[user]\nname = a\\\n[core] pager = x", "text"},
      {"# a\r[core]", "text"},
      {"[user] name = a", "text"},
      {"[user", "text"},
  };
  for (const auto& [added, key] : additions)
    EXPECT_EQ(verdict_on(concat(old_config, added, "\n")), key) << added;
  EXPECT_EQ(verdict_on(concat(old_config, "#", std::string(1100, ' '), "[core]\n")), "text");
  EXPECT_EQ(verdict_on(replacing("\thooksPath = hooks\n", "")), "core.hookspath");
  EXPECT_EQ(verdict_on(replacing("invalid/app", "invalid/other")), "remote.origin.url");
  EXPECT_EQ(verdict_on(replacing("\turl = https://example.invalid/app\n", "")), "remote.origin.url");
  const std::string tracking = concat(old_config, "[branch \"b\"]\nremote = mine\n");
  EXPECT_EQ(verdict_on(tracking, tracking + "[remote \"mine\"]\nurl = /srv/a\n"), "branch.b.remote");
  // An included file may set the same key, and the later one wins.
  EXPECT_EQ(verdict_on(replacing("\thooksPath = hooks\n", "") + "[core]\nhooksPath = hooks\n"),
            "core.hookspath");
}

}  // namespace
}  // namespace cordon::policy::git
