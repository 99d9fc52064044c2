#include "launcher/linux/confine/apparmor.hpp"

#include <gtest/gtest.h>

#include "base/files.hpp"

namespace cordon {
namespace {

/// A directory stands for /proc.
class AppArmorProfile : public ::testing::Test {
 protected:
  ~AppArmorProfile() override { std::ignore = base::remove_tree(proc_); }

  [[nodiscard]] bool may_go_on() const {
    return launcher::leave_apparmor_profile(launcher::pin(AT_FDCWD, proc_.c_str()).get()).has_value();
  }

  std::string proc_ = base::make_unique_directory(::testing::TempDir() + "proc-").value();
  std::string label_ = proc_ + "/self/attr/apparmor/current";
};

TEST_F(AppArmorProfile, ALabelThatCannotBeReadStopsTheLaunch) {
  EXPECT_FALSE(launcher::leave_apparmor_profile(-1));
  EXPECT_FALSE(may_go_on());
  base::make_directories(label_, 0700).value();
  EXPECT_FALSE(may_go_on());
}

TEST_F(AppArmorProfile, AKernelWithoutAppArmorHasNoneToLeave) {
  base::make_directories(proc_ + "/self", 0700).value();
  base::write_file(proc_ + "/self/stat", "1").value();
  EXPECT_TRUE(may_go_on());
}

TEST_F(AppArmorProfile, OnlyTheLaunchersOwnIsLeft) {
  base::make_directories(proc_ + "/self/attr/apparmor", 0700).value();
  for (const std::string name : {"unconfined\n", "cordon-launch (unconfined)\n"}) {
    base::write_file(label_, name).value();
    EXPECT_TRUE(may_go_on());
    EXPECT_EQ(base::read_file(label_, 100).value().starts_with("changeprofile unconfined"),
              name.starts_with("cordon"));
  }
}

}  // namespace
}  // namespace cordon
