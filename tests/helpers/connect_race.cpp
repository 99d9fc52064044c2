// usage: helper-connect_race OTHER_PORT ROUNDS
// Connects to a loopback server of its own while a second thread swaps the address, as a whole, for that
// port's or for a Unix socket's. Prints how many calls succeeded and how many failed.

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

namespace {

std::uint64_t start_of(const sockaddr_in& address) {
  std::uint64_t word = 0;
  std::memcpy(&word, &address, sizeof word);
  return word;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  sockaddr_in own{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof own;
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (listener < 0 || bind(listener, reinterpret_cast<sockaddr*>(&own), size) != 0 ||
      listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, reinterpret_cast<sockaddr*>(&own), &size) != 0)
    return 1;
  sockaddr_in other = own;
  other.sin_port = htons(std::atoi(argv[1]));
  // The watch leaves a call with this one to the kernel.
  const sockaddr_in local{.sin_family = AF_UNIX};

  std::atomic<std::uint64_t> address[2] = {start_of(own), 0};
  std::atomic<bool> done = false;
  std::thread swapper([&] {
    while (!done) {
      for (const sockaddr_in& each : {own, other, local, other}) address[0] = start_of(each);
    }
  });
  long succeeded = 0;
  long failed = 0;
  for (int round = 0; round < std::atoi(argv[2]); ++round) {
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    if (client < 0) std::abort();
    ++(connect(client, reinterpret_cast<sockaddr*>(address), size) == 0 ? succeeded : failed);
    close(accept(listener, nullptr, nullptr));
    close(client);
    if (round % 16 == 0) usleep(1);
  }
  done = true;
  swapper.join();
  std::printf("%ld %ld\n", succeeded, failed);
}
