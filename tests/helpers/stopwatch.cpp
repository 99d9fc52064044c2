// usage: helper-stopwatch ROUNDS COMMAND... [';' COMMAND...]...
// Runs the commands in turn, in a new order each round, and prints each one's median time in microseconds.
// The shell code in $UNDO, if there is any, runs untimed after each.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  std::vector<char**> commands{&argv[2]};
  for (int at = 2; at < argc; ++at) {
    if (std::strcmp(argv[at], ";") != 0) continue;
    argv[at] = nullptr;
    commands.push_back(&argv[at + 1]);
  }
  std::vector<std::vector<double>> times(commands.size());
  std::vector<std::size_t> order(commands.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random_source;
  const char* const undo = std::getenv("UNDO");
  for (int round = 0; round < std::atoi(argv[1]); ++round) {
    std::shuffle(order.begin(), order.end(), random_source);
    for (const std::size_t which : order) {
      // Lets the kernel finish tearing down the last command's namespaces.
      usleep(2000);
      const auto start = std::chrono::steady_clock::now();
      pid_t child = 0;
      int status = -1;
      if (posix_spawnp(&child, commands[which][0], nullptr, nullptr, commands[which], environ) == 0)
        waitpid(child, &status, 0);
      times[which].push_back(
          std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
      if (status == 0 && undo != nullptr && *undo != '\0') status = std::system(undo);
      if (status == 0) continue;
      std::fprintf(stderr, "command %zu (%s) failed\n", which, commands[which][0]);
      return 1;
    }
  }
  for (std::vector<double>& each : times) {
    std::sort(each.begin(), each.end());
    std::printf("%.1f\n", each[each.size() / 2]);
  }
}
