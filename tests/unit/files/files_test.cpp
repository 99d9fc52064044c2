#include "cordon/files.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <random>
#include <thread>

#include "base/text.hpp"
#include "execution/files/text_format.hpp"
#include "support/scratch.hpp"

namespace cordon {
namespace {

using namespace std::string_literals;

template <class Value>
std::string code_of(const Result<Value>& result) {
  return result ? "ok" : result.error().code;
}

std::string contents_of(const std::string& path) {
  return base::read_file(path, 1 << 26).value_or("<absent>");
}

struct stat status_of(const std::string& path) {
  struct stat status{};
  lstat(path.c_str(), &status);
  return status;
}

class Files : public ::testing::Test {
 protected:
  FileFence fence() const { return FileFence::from(policy).value(); }
  std::string write(const std::string& path, std::string_view contents) {
    FileFence one = fence();
    return code_of(editor.write(one, path, contents));
  }
  std::string edit(const std::string& path, const Replacement& replacement) {
    FileFence one = fence();
    return code_of(editor.edit(one, path, replacement));
  }
  Result<FileText> read(const std::string& path, const LineRange& range = {}) {
    FileFence one = fence();
    return editor.read(one, path, range);
  }
  std::string edited(const std::string& before, const Replacement& replacement) {
    const std::string path = scratch.file("ws/f" + std::to_string(++files_made), before);
    const std::string code = edit(path, replacement);
    EXPECT_TRUE(code == "ok" || contents_of(path) == before);
    return code == "ok" ? contents_of(path) : code;
  }

  testing::Scratch scratch;
  std::string ws = scratch.directory("ws");
  std::string out = scratch.directory("out");
  Policy policy{.mode = Mode::workspace_write, .workspace = ws};
  FileEditor editor;
  int files_made = 0;
};

TEST_F(Files, WritesInsideAndMakesParents) {
  EXPECT_EQ(write("a/b/f", "text"), "ok");
  EXPECT_EQ(contents_of(ws + "/a/b/f"), "text");
  EXPECT_EQ(base::list_directory(ws + "/a/b"), std::vector<std::string>{"f"});
}

TEST_F(Files, RefusesEveryWayOut) {
  scratch.file("out/old", "old");
  ASSERT_EQ(symlink("../out", (ws + "/directory").c_str()), 0);
  ASSERT_EQ(symlink("../out/old", (ws + "/file").c_str()), 0);
  ASSERT_EQ(symlink("../out/new", (ws + "/dangling").c_str()), 0);
  const std::vector<std::string> paths{"../out/new", out + "/new",           "directory/new", "file",
                                       "dangling",   "absent/../../out/new", ws + "-twin/f"};
  for (const std::string& path : paths) EXPECT_EQ(write(path, "x"), codes::fs_sandbox_denied) << path;
  EXPECT_EQ(edit("file", {"old", "new"}), codes::fs_sandbox_denied);
  EXPECT_EQ(base::list_directory(out), std::vector<std::string>{"old"});
  EXPECT_EQ(contents_of(out + "/old"), "old");

  policy.mode = Mode::danger_full_access;
  for (const std::string& path : paths) EXPECT_EQ(write(path, "x"), "ok") << path;
}

TEST_F(Files, ARefusalNamesItsRuleAndAGrantThatWorks) {
  FileFence refused = fence();
  EXPECT_EQ(code_of(editor.write(refused, "../out/a/b/f", "x")), codes::fs_sandbox_denied);
  ASSERT_EQ(refused.facts().denials.size(), 1U);
  EXPECT_EQ(refused.facts().denials[0].rule, rules::mode);
  EXPECT_EQ(refused.facts().suggested, Widening{.write = {out + "/a"}});
  policy = widen(policy, refused.facts().suggested);
  EXPECT_EQ(write("../out/a/b/f", "x"), "ok");
}

TEST_F(Files, TrustedFilesAreRefusedWithNoSuggestion) {
  policy.trusted = {scratch.directory("ws/state")};
  FileFence refused = fence();
  EXPECT_EQ(code_of(editor.write(refused, "state/log", "x")), codes::fs_sandbox_denied);
  EXPECT_EQ(refused.facts().denials.at(0).rule, rules::trust);
  EXPECT_TRUE(refused.facts().suggested.empty());
}

TEST_F(Files, AGrantOfOneFileLeavesItsDirectoryUntouched) {
  policy = {.workspace = ws, .write = {scratch.file("out/f", "a longer text")}};
  const timespec long_ago[] = {{5, 0}, {5, 0}};
  ASSERT_EQ(utimensat(AT_FDCWD, out.c_str(), long_ago, 0), 0);
  EXPECT_EQ(write("../out/f", "short"), "ok");
  EXPECT_EQ(edit("../out/f", {"short", "long once more"}), "ok");
  EXPECT_EQ(contents_of(out + "/f"), "long once more");
  EXPECT_EQ(status_of(out).st_mtime, 5);
}

TEST_F(Files, AHardLinkDoesNotCarryAWriteOut) {
  ASSERT_EQ(link(scratch.file("out/f", "old").c_str(), (ws + "/f").c_str()), 0);
  EXPECT_EQ(write("f", "new"), "ok");
  EXPECT_EQ(contents_of(out + "/f"), "old");
}

TEST_F(Files, ALinkSwappedInMidCallNeverLeadsOut) {
  scratch.file("out/f", "outside");
  scratch.file("ws/d/f", "inside");
  scratch.file("ws/g", "inside");
  ASSERT_EQ(symlink(out.c_str(), (ws + "/d-link").c_str()), 0);
  ASSERT_EQ(symlink((out + "/f").c_str(), (ws + "/g-link").c_str()), 0);
  std::jthread swapper([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const std::string& path : {ws + "/d", ws + "/g"})
        renameat2(AT_FDCWD, path.c_str(), AT_FDCWD, (path + "-link").c_str(), RENAME_EXCHANGE);
    }
  });
  // FS_CHANGED shows that a swap fell between the fence's check and the open.
  std::map<std::string, int> outcomes;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (outcomes["FS_CHANGED"] < 50 || outcomes["ok"] == 0 || outcomes["FS_SANDBOX_DENIED"] == 0) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline) << "the race was never met";
    for (const char* path : {"d/f", "d/new/f", "g"}) ++outcomes[write(path, "inside")];
    ++outcomes[edit("d/f", {"outside", "changed"})];
  }
  EXPECT_EQ(base::list_directory(out), std::vector<std::string>{"f"});
  EXPECT_EQ(contents_of(out + "/f"), "outside");
}

TEST_F(Files, AReaderSeesTheOldOrTheNewContentsWhole) {
  const std::string first(200'000, 'a');
  const std::string second(100'000, 'b');
  const std::string path = scratch.file("ws/f", first);
  std::atomic<int> torn = 0;
  {
    const std::jthread reader([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const std::string seen = contents_of(path);
        torn += seen != first && seen != second;
      }
    });
    for (int i = 0; i < 40; ++i) ASSERT_EQ(write("f", i % 2 == 0 ? second : first), "ok");
  }
  EXPECT_EQ(torn, 0);
}

TEST_F(Files, EditsKeepModeOwnerAndAttributes) {
  const std::string path = scratch.file("ws/f", "old");
  const uid_t owner = geteuid() == 0 ? 54321 : geteuid();
  ASSERT_EQ(chown(path.c_str(), owner, -1), 0);
  ASSERT_EQ(chmod(path.c_str(), 0751), 0);
  const bool has_attributes = setxattr(path.c_str(), "user.note", "v", 1, 0) == 0;
  ASSERT_EQ(edit("f", {"old", "new"}), "ok");
  EXPECT_EQ(status_of(path).st_mode & 07777, 0751U);
  EXPECT_EQ(status_of(path).st_uid, owner);
  EXPECT_EQ(getxattr(path.c_str(), "user.note", nullptr, 0) == 1, has_attributes);
}

TEST_F(Files, EditsKeepEndingsMarksAndEncodings) {
  EXPECT_EQ(edited("a\r\nb\r\nc", {"a\nb", "x\ny\nz"}), "x\r\ny\r\nz\r\nc");
  EXPECT_EQ(edited("a\r\nb", {"b", "b\nc"}), "a\r\nb\r\nc");
  EXPECT_EQ(edited("a\nb\n", {"a\r\nb", "x\r\ny"}), "x\ny\n");
  EXPECT_EQ(edited("k\r\nk\nk\r\n", {"k", "1\n2", true}), "1\r\n2\r\n1\n2\n1\r\n2\r\n");
  EXPECT_EQ(edited("\xef\xbb\xbfold\n", {"old", "new"}), "\xef\xbb\xbfnew\n");
  EXPECT_EQ(edited("caf\xe9 old", {"old", "new"}), "caf\xe9 new");
  EXPECT_EQ(edited("\xff\xfex\0\r\0\n\0\x3d\xd8\x00\xde"s, {"x\n", "\u00e9\n"}),
            "\xff\xfe\xe9\0\r\0\n\0\x3d\xd8\x00\xde"s);
  EXPECT_EQ(edited("\xfe\xff\0x"s, {"x", "\u20ac"}), "\xfe\xff\x20\xac");
}

TEST_F(Files, EditsNeedOneExactMatch) {
  EXPECT_EQ(edited("a b", {"a  b", "x"}), codes::fs_no_match);
  EXPECT_EQ(edited("aaa", {"aa", "x"}), codes::fs_ambiguous_match);
  EXPECT_EQ(edited("a a", {"a", "aa", true}), "aa aa");
  EXPECT_EQ(edited("a", {"", "x"}), codes::usage);
  EXPECT_EQ(edited("a", {"a", "a"}), codes::usage);
  EXPECT_EQ(edited("a\0b"s, {"a", "x"}), codes::fs_not_text);
  EXPECT_EQ(edited(std::string(1000, 'a'), {"a", std::string(1 << 20, 'b'), true}), codes::fs_too_large);
  EXPECT_EQ(edit("absent/f", {"a", "b"}), codes::fs_not_found);
}

TEST_F(Files, ALongNearMatchAmongRepeatsIsToldFromAMatch) {
  const std::string repeats(15 << 20, 'a');
  const std::string half(50'000, 'a');
  const std::string wanted = half + "b" + half;
  EXPECT_EQ(edited(repeats, {wanted, "x"}), codes::fs_no_match);
  EXPECT_TRUE(edited(repeats + wanted, {wanted, "x"}) == repeats + "x");
  EXPECT_EQ(edited(wanted + "b" + half, {wanted, "x"}), codes::fs_ambiguous_match);
}

TEST_F(Files, AFileThatChangedSinceItWasReadIsRefused) {
  const std::string path = scratch.file("ws/f", "one two");
  ASSERT_TRUE(read("f"));
  scratch.file("ws/f", "one TWO");
  EXPECT_EQ(edit("f", {"one", "1"}), codes::fs_changed);
  EXPECT_EQ(write("f", "x"), codes::fs_changed);
  EXPECT_EQ(contents_of(path), "one TWO");
  ASSERT_TRUE(read("f"));
  scratch.file("ws/f", "one TWO");
  EXPECT_EQ(edit("f", {"one", "1"}), "ok");
  EXPECT_EQ(edit("f", {"TWO", "2"}), "ok");
}

TEST_F(Files, OnlyStoredFilesAreOpened) {
  ASSERT_EQ(mkfifo((ws + "/fifo").c_str(), 0600), 0);
  for (const char* path : {"fifo", "/dev/zero", ".", "/", "new/", "/proc/self/environ"})
    EXPECT_EQ(code_of(read(path)), codes::fs_not_regular) << path;
  EXPECT_EQ(write("fifo", "x"), codes::fs_not_regular);
  EXPECT_EQ(code_of(read("")), codes::usage);
  EXPECT_EQ(code_of(read("a\0b"s)), codes::usage);
}

TEST_F(Files, AFileTooLargeToEditCanBeRead) {
  const std::string line = std::string(1023, 'x') + "\n";
  std::string contents;
  while (contents.size() <= max_edit_bytes) contents += line;
  const std::string path = scratch.file("ws/f", contents + "last");
  EXPECT_EQ(read("f", {.first = contents.size() / 1024 + 1}).value().text, "last");
  EXPECT_EQ(edit("f", {"last", "x"}), codes::fs_too_large);
  ASSERT_EQ(truncate(path.c_str(), max_read_bytes + 1), 0);
  EXPECT_EQ(code_of(read("f")), codes::fs_too_large);
}

TEST(LinePicker, PagesJoinUpToTheTextHoweverItArrives) {
  std::mt19937 random(5);
  for (int round = 0; round < 300; ++round) {
    std::string text;
    for (unsigned lines = random() % 12; lines > 0; --lines) text += std::string(random() % 8, 'x') + "\n";
    text += std::string(random() % 2, 'y');
    LineRange range{.count = 1 + random() % 4, .max_bytes = 8 + random() % 12};
    std::string joined;
    for (FileText page{.total_lines = 1}; range.first <= page.total_lines; range.first += page.line_count) {
      files::LinePicker picker(range);
      const std::size_t step = 1 + random() % 9;
      for (std::size_t at = 0; at < text.size(); at += step) picker.feed(text.substr(at, step));
      page = std::move(picker).finish();
      ASSERT_LE(page.text.size(), range.max_bytes);
      ASSERT_LE(page.line_count, range.count);
      ASSERT_TRUE(page.line_count > 0 || text.empty());
      joined += page.text;
    }
    ASSERT_EQ(joined, text);
  }
}

}  // namespace
}  // namespace cordon
