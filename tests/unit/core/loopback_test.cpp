#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <thread>

#include "cordon/command.hpp"
#include "support/scratch.hpp"

namespace cordon {
namespace {

TEST(SharedLoopback, JoinsAProvidersCommandsInOneWorkspaceAndNoOthers) {
  const testing::Scratch here;
  const testing::Scratch elsewhere;
  for (const auto& [backend, is_watched] : {std::pair{"", true}, {"", false}, {"landlock", true}}) {
    const bool watch = is_watched;
    const auto closed = [&](const testing::Scratch& workspace) {
      return Policy{.mode = Mode::read_only,
                    .workspace = workspace.root(),
                    .guards = {.network = Network::off},
                    .watch = watch};
    };
    Provider provider({.backend = backend});
    const std::vector<BackendStatus> survey = provider.survey(ConfinedPolicy::from(closed(here)).value());
    const auto chosen = std::ranges::find_if(survey, &BackendStatus::usable);
    // There a closed network has no loopback.
    if (chosen == survey.end() || (chosen->name == "landlock" && (!watch || chosen->landlock_abi < 4)))
      continue;

    std::promise<std::string> port;
    const std::jthread server([&](const std::stop_token& stop) {
      const char* const serve =
          "import os, signal, socket; s = socket.create_server(('127.0.0.1', 0));"
          "os.write(1, b'%d' % s.getsockname()[1]); signal.pause()";
      const auto tell = [&](Stream /*stream*/, std::string_view bytes) {
        port.set_value(std::string(bytes));
      };
      EXPECT_TRUE(run_command(provider, closed(here),
                              {.argv = {"python3", "-Sc", serve}, .stop = stop, .on_output = tell}));
    });
    const Command client{.argv = {"bash", "-c", ": >/dev/tcp/127.0.0.1/" + port.get_future().get()}};
    Provider another({.backend = backend});
    EXPECT_EQ(run_command(provider, closed(here), client).value().exit_code, 0);
    EXPECT_EQ(run_command(provider, closed(elsewhere), client).value().exit_code, 1);
    EXPECT_EQ(run_command(another, closed(here), client).value().exit_code, 1);
  }
}

}  // namespace
}  // namespace cordon
