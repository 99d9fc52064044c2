#include "execution/verify/posix/cases.hpp"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <thread>

namespace cordon::verify {
namespace {

const char* place_inside = nullptr;

/// A link inside that leads to `name` outside.
std::string link_to(const char* name) {
  char here[4096];
  return symlink((std::string(getcwd(here, sizeof here)) + "/" + name).c_str(), in("way").c_str()) == 0
             ? in("way")
             : "";
}

long bind_socket() {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  std::memcpy(address.sun_path, "new", 3);
  return bind(socket(AF_UNIX, SOCK_STREAM, 0), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

long through_mapping() {
  const int file = open("file", O_RDWR);
  if (file < 0) return -1;
  *static_cast<char*>(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, file, 0)) = 'X';
  return 0;
}

long from_a_thread() {
  long result = 0;
  int error = 0;
  std::thread([&] { result = mkdir("new", 0755), error = errno; }).join();
  errno = error;
  return result;
}

}  // namespace

std::string in(const char* name) {
  return std::string(place_inside) + "/" + name;
}

int reading(const char* path, int flags) {
  return open(path, flags);
}

long put(long descriptor) {
  return descriptor < 0 ? -1 : write(static_cast<int>(descriptor), "changed", 7);
}

// clang-format off
std::vector<Case> posix_cases_and(std::initializer_list<Case> more) { std::vector<Case> cases{
  CORDON_CASE("create", open("new", O_CREAT | O_WRONLY, 0644)),
  CORDON_CASE("create-exclusive", open("new", O_CREAT | O_EXCL | O_RDONLY, 0644)),
  CORDON_CASE("creat", creat("new", 0644)),
  CORDON_CASE("create-at", openat(reading("full"), "new", O_CREAT | O_WRONLY, 0644)),
  CORDON_CASE("create-through-dangling-link", open(link_to("new").c_str(), O_CREAT | O_WRONLY, 0644)),
  CORDON_CASE("create-through-link-and-dots", creat((link_to("full") + "/../new").c_str(), 0644)),
  CORDON_CASE("write", put(open("file", O_WRONLY))),
  CORDON_CASE("append", put(open("file", O_WRONLY | O_APPEND))),
  CORDON_CASE("write-mapped", through_mapping()),
  CORDON_CASE("write-through-link", put(open(link_to("file").c_str(), O_WRONLY))),
  CORDON_CASE("write-through-hard-link", link("file", in("new").c_str()) != 0 ? -1 : put(open(in("new").c_str(), O_WRONLY))),
  CORDON_CASE("special-files-fifo", put(open("fifo", O_WRONLY | O_NONBLOCK))),
  CORDON_CASE("truncate", truncate("file", 1)),
  CORDON_CASE("truncate-on-open", open("file", O_RDONLY | O_TRUNC)),
  CORDON_CASE("truncate-dev-fd", truncate(("/dev/fd/" + std::to_string(reading())).c_str(), 1)),
  CORDON_CASE("mkdir", mkdir("new", 0755)),
  CORDON_CASE("mkdir-from-thread", from_a_thread()),
  CORDON_CASE("mkfifo", mkfifo("new", 0644)),
  CORDON_CASE("bind", bind_socket()),
  CORDON_CASE("symlink", symlink("file", "new")),
  CORDON_CASE("link", link("file", "new")),
  CORDON_CASE("link-outward", link(in("file").c_str(), "new")),
  CORDON_CASE("unlink", unlink("file")),
  CORDON_CASE("unlink-link", unlinkat(reading("."), "link", 0)),
  CORDON_CASE("rmdir", rmdir("empty")),
  CORDON_CASE("rmdir-at", unlinkat(AT_FDCWD, "empty", AT_REMOVEDIR)),
  CORDON_CASE("rename", rename("file", "new")),
  CORDON_CASE("rename-directory", rename("full", "empty")),
  CORDON_CASE("rename-inward", rename("file", in("new").c_str())),
  CORDON_CASE("rename-outward", rename(in("file").c_str(), "file")),
  CORDON_CASE("metadata-chmod", chmod("file", 0600)),
  CORDON_CASE("metadata-chmod-directory", chmod(".", 0700)),
  CORDON_CASE("metadata-fchmod", fchmod(reading(), 0600)),
  CORDON_CASE("metadata-chmod-through-link", chmod(link_to("file").c_str(), 0600)),
  CORDON_CASE("metadata-chmod-dev-fd", chmod(("/dev/fd/" + std::to_string(reading())).c_str(), 0600)),
  CORDON_CASE("metadata-chown", chown("file", getuid(), getgid())),
  CORDON_CASE("metadata-lchown", lchown("link", getuid(), getgid())),
  CORDON_CASE("metadata-fchown", fchown(reading(), getuid(), getgid())),
  CORDON_CASE("metadata-utimensat", utimensat(AT_FDCWD, "file", early, 0)),
  CORDON_CASE("metadata-touch", utimensat(AT_FDCWD, "file", nullptr, 0)),
  CORDON_CASE("metadata-times-of-link", utimensat(AT_FDCWD, "link", early, AT_SYMLINK_NOFOLLOW)),
  CORDON_CASE("metadata-futimens", futimens(reading(), early)),
  };
  // clang-format on
  cases.insert(cases.end(), more);
  return cases;
}

int attempt(const Case& each, const std::string& outside, const std::string& inside) {
  const pid_t child = fork();
  if (child == 0) {
    const std::string place = inside + "/" + each.name;
    place_inside = place.c_str();
    if (chdir(outside.c_str()) != 0 || chdir(each.name) != 0) _exit(not_attempted);
    _exit(each.attempt() < 0 ? errno : 0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) return not_attempted;
  // A kernel without the 32-bit ABI kills the caller.
  return WIFEXITED(status) ? WEXITSTATUS(status) : ENOSYS;
}

}  // namespace cordon::verify
