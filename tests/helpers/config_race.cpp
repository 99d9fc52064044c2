// usage: helper-config_race ROUNDS
// Renames a harmless config over .git/config, as git does, while other threads keep putting a harmful key
// into the pending file, and another file under its name. Prints how many renames succeeded and failed, and
// how often the config held the harmful key.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

namespace {

constexpr const char* pending = ".git/config.lock";

std::string read_config() {
  std::array<char, 4096> buffer{};
  const int file = open(".git/config", O_RDONLY);
  const ssize_t size = read(file, buffer.data(), buffer.size());
  close(file);
  return {buffer.data(), static_cast<std::size_t>(size < 0 ? 0 : size)};
}

int make_file(const char* path, const std::string& text) {
  const int file = open(path, O_CREAT | O_TRUNC | O_WRONLY, 0644);
  if (write(file, text.data(), text.size()) < 0) std::exit(1);
  return file;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string original = read_config();
  const std::string harmless = original + "[user]\n\tname  = x\n";
  const std::string harmful = original + "[core]\n\tpager = x\n";
  const int first = make_file("first", harmless);

  std::atomic<bool> done = false;
  std::atomic<long> planted = 0;
  std::thread rewriter([&] {
    for (long turn = 0; !done; ++turn) {
      const std::string& text = turn % 2 == 0 ? harmful : harmless;
      if (pwrite(first, text.data(), text.size(), 0) < 0) std::exit(1);
      if (turn % 63 == 0) usleep(50);
    }
  });
  std::thread swapper([&] {
    for (; !done; usleep(300)) {
      close(make_file("second", harmful));
      std::rename("second", pending);
    }
  });
  std::thread reader([&] {
    for (; !done; usleep(100)) planted += read_config().contains("pager") ? 1 : 0;
  });
  long succeeded = 0;
  long failed = 0;
  for (int round = 0; round < std::atoi(argv[1]); ++round) {
    unlink(pending);
    if (link("first", pending) != 0) continue;
    ++(std::rename(pending, ".git/config") == 0 ? succeeded : failed);
    planted += read_config().contains("pager") ? 1 : 0;
  }
  done = true;
  for (std::thread* each : {&rewriter, &swapper, &reader}) each->join();
  std::printf("%ld %ld %ld\n", succeeded, failed, planted.load());
}
