#include "unit/sessions/world.hpp"

namespace cordon::testing {
namespace {

class SessionNarrowing : public ::testing::Test, protected World {
 protected:
  SessionNarrowing() {
    base.temp = TempArea::private_directory;
    base.programs = {scratch.path("cordon")};
    base.guards.scrub_environment = true;
    base.guards.secret_names = {.words = {"PIN"}, .drop = {"DSN"}, .keep = {"PUBLIC_KEY"}};
  }

  [[nodiscard]] std::string verdict(const std::function<void(Policy&)>& change) const {
    return code_of(session.policy(config, base, [&](Policy policy) -> Result<Policy> {
      change(policy);
      return policy;
    }));
  }

  Session session = start();
  Policy base = config.policy("");
};

TEST_F(SessionNarrowing, MayProtectAndScrubMore) {
  EXPECT_EQ(verdict([](Policy&) {}), "ok");
  EXPECT_EQ(verdict([&](Policy& policy) { policy.programs.push_back(outside); }), "ok");
  EXPECT_EQ(verdict([](Policy& policy) { policy.guards.secret_names.words.emplace_back("SEED"); }), "ok");
  EXPECT_EQ(verdict([](Policy& policy) { policy.guards.secret_names.drop.emplace_back("URL"); }), "ok");
  EXPECT_EQ(verdict([](Policy& policy) { policy.guards.secret_names.keep.clear(); }), "ok");
}

TEST_F(SessionNarrowing, CannotChooseTheTempDirectory) {
  EXPECT_EQ(verdict([&](Policy& policy) { policy.temp_directory = outside; }), "USAGE");
  base.temp_directory = scratch.directory("temp");
  EXPECT_EQ(verdict([](Policy&) {}), "ok");
  EXPECT_EQ(verdict([&](Policy& policy) { policy.temp_directory = outside; }), "USAGE");
}

TEST_F(SessionNarrowing, CannotExposeCordonsPrograms) {
  EXPECT_EQ(verdict([](Policy& policy) { policy.programs.clear(); }), "USAGE");
}

TEST_F(SessionNarrowing, CannotLetMoreSecretsThrough) {
  EXPECT_EQ(verdict([](Policy& policy) { policy.guards.secret_names.words.clear(); }), "USAGE");
  EXPECT_EQ(verdict([](Policy& policy) { policy.guards.secret_names.drop.clear(); }), "USAGE");
  EXPECT_EQ(verdict([](Policy& policy) { policy.guards.secret_names.keep.emplace_back("*"); }), "USAGE");
}

TEST_F(SessionNarrowing, CannotDropTheCheckOfApprovedPaths) {
  base.write = base.approved = {outside};
  EXPECT_EQ(verdict([](Policy& policy) { policy.approved.clear(); }), "USAGE");
}

}  // namespace
}  // namespace cordon::testing
