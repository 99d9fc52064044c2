#include "launcher/journal/posix/recorder.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstdio>

#include "base/text.hpp"
#include "support/scratch.hpp"
#include "unit/launcher/watched_child.hpp"

namespace cordon {
namespace {

using journal::Change;
using journal::Intent;
using journal::Kept;
using Kind = Change::Kind;

class Recording : public ::testing::Test {
 protected:
  [[nodiscard]] journal::StepSetup setup(const std::string& id = "step") const {
    return {.store = store_.get(),
            .root = root_.get(),
            .header = {.id = id, .origin = "test", .roots = {tree_}, .skipped = {at("skipped")}}};
  }

  [[nodiscard]] std::string at(std::string_view name) const { return base::child_of(tree_, name); }
  std::string put(std::string_view name, std::string_view text) const {
    return scratch_.file(base::concat("tree/", name), text);
  }
  void overwrite(journal::Recorder& recorder, std::string_view name, std::string_view text) const {
    EXPECT_TRUE(recorder.before(at(name), Intent::write));
    put(name, text);
  }

  [[nodiscard]] std::string stored(std::string_view name, std::string_view id = "step") const {
    const std::string path =
        scratch_.path(base::concat("store/", journal::open_steps_name, "/", id, "/", name));
    return base::read_file(path, 8 << 20).value_or("absent");
  }

  [[nodiscard]] journal::Journal read(std::string_view id = "step") const {
    journal::Journal found;
    EXPECT_TRUE(found.decode(stored(journal::journal_name, id)));
    return found;
  }

  /// Without the times of directories.
  [[nodiscard]] std::vector<Change> changes(std::string_view id = "step") const {
    std::vector<Change> found;
    if (stored(journal::journal_name, id) == "absent") return found;
    for (const auto& [number, change] : read(id).changes) {
      if (change.kind != Kind::none && change.kind != Kind::directory_time) found.push_back(change);
    }
    return found;
  }

  [[nodiscard]] Change only_change() const {
    const std::vector<Change> all = changes();
    EXPECT_EQ(all.size(), 1);
    return all.at(0);
  }

  [[nodiscard]] std::string original(const Change& change, std::string_view id = "step") const {
    if (!change.has_copy && !change.has_link) return "not kept";
    return stored(journal::kept_name(change.has_copy ? Kept::copy : Kept::link, change.kept), id);
  }

  static bool settles(journal::Recorder& recorder, journal::CloseCounter& closes) {
    for (const auto limit = launcher::Deadline::in(testing::patience_ms); !limit.has_passed();
         poll(nullptr, 0, 2)) {
      closes.read();
      recorder.settle(journal::OpenChanges::Urgency::when_due);
      if (recorder.is_settled()) return true;
    }
    return false;
  }

  testing::Scratch scratch_;
  const std::string tree_ = scratch_.directory("tree");
  const base::Descriptor store_{open(scratch_.directory("store").c_str(), O_PATH | O_CLOEXEC)};
  const base::Descriptor root_ = journal::open_root();
  journal::Recorder recorder_{setup()};
};

TEST_F(Recording, SeveralWritesToAFileAreOneEditThatKeepsTheFirstContents) {
  put("a", "first");
  overwrite(recorder_, "a", "second");
  overwrite(recorder_, "a", "the third");
  recorder_.finish();
  const Change change = only_change();
  EXPECT_EQ(std::tuple(change.kind, change.path, change.before.size, change.after.size),
            std::tuple(Kind::edit, at("a"), 5, 9));
  EXPECT_EQ(original(change), "first");
  EXPECT_FALSE(change.is_shared);
  const journal::Header header = read().header;
  EXPECT_EQ(header.gap, "");
  EXPECT_TRUE(header.began < change.began && change.began < change.ended && change.ended < header.ended);
}

TEST_F(Recording, ANewFileIsTheStepsOwn) {
  put("old", "x");
  overwrite(recorder_, "new", "x");
  EXPECT_TRUE(recorder_.has_made(at("new")));
  EXPECT_FALSE(recorder_.has_made(at("old")));
  recorder_.finish();
  const Change change = only_change();
  EXPECT_TRUE(change.kind == Kind::name && !change.before.exists() && change.after.is_file());
}

TEST_F(Recording, ARemovedFileIsKept) {
  EXPECT_TRUE(recorder_.before(put("a", "only copy"), Intent::remove));
  unlink(at("a").c_str());
  recorder_.finish();
  const Change change = only_change();
  EXPECT_TRUE(change.kind == Kind::name && change.before.is_file() && !change.after.exists());
  EXPECT_EQ(original(change), "only copy");
}

TEST_F(Recording, ALinkIsRecordedAndNotFollowed) {
  ASSERT_EQ(symlink(put("a", "x").c_str(), at("link").c_str()), 0);
  EXPECT_TRUE(recorder_.before(at("link"), Intent::remove));
  unlink(at("link").c_str());
  recorder_.finish();
  EXPECT_EQ(only_change().before.target, at("a"));
}

TEST_F(Recording, AChangeOfModeHasBothModes) {
  chmod(put("a", "x").c_str(), 0644);
  EXPECT_TRUE(recorder_.before(at("a"), Intent::change_metadata));
  chmod(at("a").c_str(), 0700);
  recorder_.finish();
  const Change change = only_change();
  EXPECT_EQ(std::tuple(change.before.permissions(), change.after.permissions(), change.may_write),
            std::tuple(0644, 0700, false));
}

TEST_F(Recording, CallsThatFailOrCancelOutLeaveNoChange) {
  put("a", "x");
  put("b", "y");
  EXPECT_TRUE(recorder_.before(at("a"), Intent::remove));
  EXPECT_TRUE(recorder_.before(at("a"), Intent::create));
  EXPECT_TRUE(recorder_.before(at("absent/c"), Intent::write));
  EXPECT_TRUE(recorder_.before_rename(at("a"), at("b")));
  overwrite(recorder_, "temporary", "x");
  EXPECT_TRUE(recorder_.before(at("temporary"), Intent::remove));
  unlink(at("temporary").c_str());
  recorder_.finish();
  EXPECT_EQ(changes().size(), 0);
}

TEST_F(Recording, NothingIsStoredForWhatTheStepDoesNotCover) {
  EXPECT_TRUE(recorder_.before(put("skipped/a", "x"), Intent::remove));
  EXPECT_TRUE(recorder_.before(scratch_.file("outside", "x"), Intent::write));
  recorder_.finish();
  EXPECT_FALSE(recorder_.step().has_begun());
  EXPECT_EQ(base::list_directory(scratch_.path("store")).size(), 0);
}

TEST_F(Recording, ARenamedDirectoryIsOneMove) {
  put("d/a", "x");
  EXPECT_TRUE(recorder_.before_rename(at("d"), at("e")));
  rename(at("d").c_str(), at("e").c_str());
  recorder_.finish();
  const Change change = only_change();
  EXPECT_EQ(std::tuple(change.kind, change.path, change.other), std::tuple(Kind::move, at("d"), at("e")));
}

TEST_F(Recording, ARenameKeepsTheFileThatItReplacesAndRecordsThatFirst) {
  EXPECT_TRUE(recorder_.before_rename(put("a", "mover"), put("b", "replaced")));
  rename(at("a").c_str(), at("b").c_str());
  recorder_.finish();
  const std::vector<Change> all = changes();
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(original(all[0]), "replaced");
  EXPECT_EQ(all[1].kind, Kind::move);
}

TEST_F(Recording, SavingThroughATemporaryNameIsOneChangeOfTheRealOne) {
  put("a", "first");
  overwrite(recorder_, "a.tmp", "second");
  EXPECT_TRUE(recorder_.before_rename(at("a.tmp"), at("a")));
  rename(at("a.tmp").c_str(), at("a").c_str());
  recorder_.finish();
  const Change change = only_change();
  EXPECT_EQ(std::tuple(change.path, change.after.size, original(change)), std::tuple(at("a"), 6, "first"));
}

TEST_F(Recording, ATreeThatIsMovedOutOfTheRootsIsKept) {
  put("d/deep/a", "only copy");
  EXPECT_TRUE(recorder_.before_rename(at("d"), scratch_.path("away")));
  rename(at("d").c_str(), scratch_.path("away").c_str());
  scratch_.file("away/deep/a", "changed out there");
  recorder_.finish();
  const std::vector<Change> all = changes();
  const auto file = std::ranges::find(all, at("d/deep/a"), &Change::path);
  ASSERT_NE(file, all.end());
  EXPECT_EQ(original(*file), "only copy");
}

TEST_F(Recording, AnExchangeIsOneChange) {
  EXPECT_TRUE(recorder_.before_rename(put("a", "x"), put("b", "y"), Intent::exchange));
  if (renameat2(AT_FDCWD, at("a").c_str(), AT_FDCWD, at("b").c_str(), RENAME_EXCHANGE) != 0)
    GTEST_SKIP() << "this filesystem cannot exchange names";
  recorder_.finish();
  EXPECT_EQ(only_change().kind, Kind::exchange);
}

TEST_F(Recording, AWriteThroughANewHardLinkKeepsTheOldContents) {
  EXPECT_TRUE(recorder_.before_link(put("a", "first"), at("b")));
  ASSERT_EQ(link(at("a").c_str(), at("b").c_str()), 0);
  overwrite(recorder_, "b", "second");
  recorder_.finish();
  const std::vector<Change> all = changes();
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(std::tuple(all[0].kind, all[0].path, all[0].other), std::tuple(Kind::name, at("b"), at("a")));
  EXPECT_EQ(original(all[1]), "first");
}

TEST_F(Recording, ARemovedFileStaysAsItWasWhenAnotherOfItsNamesIsWritten) {
  ASSERT_EQ(link(put("a", "first").c_str(), at("b").c_str()), 0);
  EXPECT_TRUE(recorder_.before(at("a"), Intent::remove));
  unlink(at("a").c_str());
  overwrite(recorder_, "b", "second");
  recorder_.finish();
  EXPECT_TRUE(std::ranges::any_of(changes(), [&](const Change& each) { return original(each) == "first"; }));
}

TEST_F(Recording, SavingRecordsTheDirectoriesAboveTheFile) {
  EXPECT_TRUE(recorder_.before_saving(at("d/e/a")));
  put("d/e/a", "x");
  recorder_.finish();
  std::vector<std::string> paths;
  for (const Change& change : changes()) paths.push_back(change.path);
  EXPECT_EQ(paths, (std::vector{at("d"), at("d/e"), at("d/e/a")}));
}

TEST_F(Recording, AFileThatIsTooLargeToKeepIsRecordedWithTheReason) {
  journal::StepSetup limited = setup();
  limited.max_copy_bytes = 2 << 20;
  journal::Recorder recorder(limited);
  EXPECT_FALSE(recorder.before(put("large", std::string(3 << 20, 'x')), Intent::write));
  put("large", "");
  recorder.finish();
  EXPECT_EQ(original(only_change()), "not kept");
  EXPECT_TRUE(only_change().failure.contains("max_file_mib"));
}

TEST_F(Recording, WithoutAStoreEveryChangeFailsAndSaysWhy) {
  journal::StepSetup storeless = setup();
  storeless.store = -1;
  journal::Recorder recorder(storeless);
  EXPECT_FALSE(recorder.before(put("a", "x"), Intent::write));
  EXPECT_FALSE(recorder.before(at("a"), Intent::remove));
  EXPECT_EQ(recorder.step().header().gap, "the undo store cannot be opened");
}

TEST_F(Recording, WhatIsSavedSurvivesTheRecorder) {
  put("a", "first");
  const pid_t child = fork();
  if (child == 0) {
    overwrite(recorder_, "a", "second");
    raise(SIGKILL);
  }
  waitpid(child, nullptr, 0);
  EXPECT_EQ(read().header.ended, 0);
  EXPECT_EQ(only_change().ended, 0);
  EXPECT_EQ(original(only_change()), "first");
}

TEST_F(Recording, AJournalThatIsCutAnywhereGivesOnlyWholeRecords) {
  overwrite(recorder_, "a", "x");
  recorder_.finish();
  const std::string bytes = stored(journal::journal_name);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    journal::Journal cut;
    if (!cut.decode(bytes.substr(0, size))) continue;
    EXPECT_EQ(cut.header.origin, "test") << size;
    for (const auto& [number, change] : cut.changes)
      EXPECT_TRUE(change.path == at("a") || change.path == tree_) << size;
  }
}

TEST_F(Recording, OneOrderRunsThroughStepsThatOverlap) {
  journal::Recorder other(setup("other"));
  put("a", "first");
  overwrite(recorder_, "a", "second");
  recorder_.settle(journal::OpenChanges::Urgency::now);
  overwrite(other, "a", "the third");
  other.finish();
  recorder_.finish();
  const Change later = changes("other").at(0);
  EXPECT_LT(only_change().ended, later.began);
  EXPECT_EQ(only_change().after.size, 6);
  EXPECT_EQ(original(later, "other"), "second");
}

TEST_F(Recording, AWriteAfterTheFileWasClosedIsSomebodyElses) {
  journal::CloseCounter closes;
  journal::Recorder recorder(setup(), &closes);
  put("a", "first");
  overwrite(recorder, "a", "second");
  ASSERT_TRUE(settles(recorder, closes));
  put("a", "an editor's");
  recorder.finish();
  EXPECT_EQ(std::tuple(only_change().after.size, only_change().is_shared), std::tuple(6, false));
}

TEST_F(Recording, AChangeLastsWhileItsCallHasNotReturnedOrItsFileIsOpen) {
  journal::CloseCounter closes;
  journal::Recorder recorder(setup(), &closes);
  // Whenever this thread looks at itself in /proc, it is in a read.
  const auto call = std::make_shared<journal::PendingCall>(gettid(), SYS_read);
  recorder.set_call(call);
  EXPECT_TRUE(recorder.before(put("a", "first"), Intent::write));
  recorder.settle(journal::OpenChanges::Urgency::now);
  EXPECT_FALSE(recorder.is_settled());

  base::Descriptor file(open(at("a").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  call->note_return();
  recorder.settle(journal::OpenChanges::Urgency::now);
  EXPECT_FALSE(recorder.is_settled());
  base::write_all(file.get(), " and more").value();
  file.reset();
  ASSERT_TRUE(settles(recorder, closes));
  EXPECT_EQ(std::tuple(only_change().after.size, only_change().is_shared), std::tuple(14, false));
}

TEST_F(Recording, AFileThatSomebodyElseHadOpenForWritingIsShared) {
  journal::CloseCounter closes;
  journal::Recorder recorder(setup(), &closes);
  const base::Descriptor editor(open(put("a", "first").c_str(), O_WRONLY | O_CLOEXEC));
  overwrite(recorder, "a", "second");
  recorder.finish();
  EXPECT_TRUE(only_change().is_shared);
}

}  // namespace
}  // namespace cordon
