// usage: helper-shuffle SEED COUNT PROCESSES [OUTSIDE]
// Makes random changes below the working directory. Names come from a small set, so that they collide, and
// many calls fail. The processes take turns, each with descriptors of its own. With OUTSIDE, things are also
// moved there.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <tuple>

namespace {

class Shuffler {
 public:
  Shuffler(unsigned seed, std::string outside) : random_(seed), outside_(std::move(outside)) {
    held_.fill(-1);
  }

  void act() {
    const std::string one = path();
    const std::string other = path();
    pick(2) == 0 ? change_names(one.c_str(), other.c_str())
                 : change_file(one.c_str(), held_.at(pick(held_.size())));
  }

 private:
  unsigned pick(unsigned count) { return random_() % count; }

  std::string path() {
    std::string text(1, "abcd"[pick(4)]);
    for (unsigned depth = pick(3); depth > 0; --depth) text += {'/', "abcd"[pick(4)]};
    return text;
  }

  void scribble(int file) {
    const std::string text(1 + pick(8), static_cast<char>('a' + pick(26)));
    std::ignore = write(file, text.data(), text.size());
  }

  void change_names(const char* one, const char* other) {
    switch (pick(14)) {
      case 0:
      case 1:
        mkdir(one, 0755);
        break;
      case 2:
      case 3:
        std::ignore = remove(one);
        break;
      case 4:
      case 5:
      case 6:
        std::ignore = rename(one, other);
        break;
      case 7:
        renameat2(AT_FDCWD, one, AT_FDCWD, other, pick(2) == 0 ? RENAME_EXCHANGE : RENAME_NOREPLACE);
        break;
      case 8:
      case 9:
        std::ignore = link(one, other);
        break;
      case 10:
        std::ignore = symlink(other, one);
        break;
      case 11:
        if (pick(4) == 0) mkfifo(one, 0644);
        break;
      case 12:
        if (!outside_.empty())
          std::ignore = rename(one, (outside_ + "/" + std::to_string(random_())).c_str());
        break;
      default:
        // From a directory that others may move meanwhile.
        if (pick(3) == 0 && outside_.empty()) directory_ = open(one, O_RDONLY | O_DIRECTORY);
        pick(2) == 0 ? unlinkat(directory_, "a", 0) : renameat(directory_, "b", AT_FDCWD, other);
    }
  }

  void change_file(const char* one, int& held) {
    constexpr std::array<mode_t, 6> modes{0755, 0700, 0750, 0644, 0555, 0000};
    const std::array<timespec, 2> times{{{pick(1000), 0}, {pick(1000), pick(1000)}}};
    switch (pick(12)) {
      case 0:
      case 1:
      case 2: {
        constexpr std::array flags{O_TRUNC, O_APPEND, O_EXCL, 0};
        close(held);
        scribble(held = open(one, O_RDWR | O_CREAT | O_NONBLOCK | flags.at(pick(flags.size())), 0644));
        break;
      }
      case 3:
        scribble(held);
        break;
      case 4:
        if (void* const page =
                ftruncate(held, 5) == 0 ? mmap(nullptr, 5, PROT_WRITE, MAP_SHARED, held, 0) : MAP_FAILED;
            page != MAP_FAILED) {
          *static_cast<char*>(page) = static_cast<char>('A' + pick(26));
          munmap(page, 5);
        }
        break;
      case 5:
        std::ignore = truncate(one, pick(10));
        break;
      case 6:
        chmod(one, modes.at(pick(modes.size())));
        break;
      case 7:
        pick(2) == 0 ? fchmod(held, modes.at(pick(modes.size()))) : futimens(held, times.data());
        break;
      case 8:
        utimensat(AT_FDCWD, one, times.data(), pick(2) == 0 ? AT_SYMLINK_NOFOLLOW : 0);
        break;
      case 9:
        setxattr(one, pick(2) == 0 ? "user.x" : "user.y", "values", pick(6), 0);
        break;
      case 10:
        removexattr(one, "user.x");
        break;
      default: {
        // Other contents, with the same size and time.
        struct stat before{};
        const int file = open(one, O_RDWR | O_NONBLOCK);
        if (fstat(file, &before) == 0 && before.st_size > 0 && pwrite(file, "#", 1, 0) == 1)
          futimens(file, std::array{before.st_atim, before.st_mtim}.data());
        close(file);
      }
    }
  }

  std::mt19937 random_;
  std::string outside_;
  std::array<int, 3> held_{};
  int directory_ = -1;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  const auto number = [&](int at) { return static_cast<unsigned>(std::strtoul(argv[at], nullptr, 10)); };
  const unsigned processes = number(3);
  std::array<std::array<int, 2>, 8> turns{};
  for (std::array<int, 2>& ends : turns) {
    if (processes > turns.size() || pipe(ends.data()) != 0) return 2;
  }
  char token = 0;
  for (unsigned own = 0; own < processes; ++own) {
    if (fork() != 0) continue;
    Shuffler shuffler(number(1) * turns.size() + own, argc > 4 ? argv[4] : "");
    for (unsigned done = 0; done < number(2) && read(turns.at(own)[0], &token, 1) == 1; ++done) {
      shuffler.act();
      std::ignore = write(turns.at((own + 1) % processes)[1], &token, 1);
    }
    return 0;
  }
  std::ignore = write(turns[0][1], &token, 1);
  int status = 0;
  while (status == 0 && wait(&status) > 0) {
  }
  return status == 0 ? 0 : 1;
}
