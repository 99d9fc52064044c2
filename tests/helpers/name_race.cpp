// usage: helper-name_race HERE OUTSIDE ROUNDS
// Writes, makes, renames and removes names through a link, a descriptor and a path in HERE, while other
// threads swap each for one that leads to OUTSIDE. Prints how many calls succeeded and how many failed.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace {

long succeeded = 0;
long failed = 0;

void count(long result) {
  ++(result >= 0 ? succeeded : failed);
}

void change_through(int directory, const char* file, const char* other) {
  const int opened = openat(directory, file, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  count(opened < 0 ? opened : write(opened, "x", 1));
  close(opened);
  count(fchmodat(directory, file, 0600, 0));
  count(linkat(directory, file, AT_FDCWD, "linked", 0));
  unlink("linked");
  count(renameat(directory, file, directory, other));
  count(unlinkat(directory, other, 0));
  count(mkdirat(directory, other, 0755));
  count(unlinkat(directory, other, AT_REMOVEDIR));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 || chdir(argv[1]) != 0) return 2;
  if (symlink(argv[2], "b") != 0 || symlink(argv[2], "other") != 0 || mkdir("a", 0755) != 0 ||
      mkdir("way", 0755) != 0)
    return 1;
  const int inside = open("a", O_RDONLY);
  const int outside = open(argv[2], O_RDONLY);
  const int swapped = dup(inside);

  volatile char path[] = "a/file";
  std::atomic<bool> done = false;
  std::thread links([&] {
    while (!done) renameat2(AT_FDCWD, "way", AT_FDCWD, "other", RENAME_EXCHANGE);
  });
  std::thread arguments([&] {
    for (bool out = true; !done; out = !out) {
      dup2(out ? outside : inside, swapped);
      path[0] = out ? 'b' : 'a';
      usleep(1);
    }
  });
  for (int round = 0; round < std::atoi(argv[3]); ++round) {
    change_through(AT_FDCWD, "way/file", "way/new");
    change_through(swapped, "file", "new");
    change_through(AT_FDCWD, const_cast<const char*>(path), "a/new");
  }
  done = true;
  links.join();
  arguments.join();
  std::printf("%ld %ld\n", succeeded, failed);
}
