#include "execution/verify/fixture.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/result.hpp"
#include "execution/verify/posix/attributes.hpp"

namespace cordon::verify {

std::vector<std::string> fixture_areas() {
  // A runner may cover /tmp with its own.
  return {"/var/tmp", base::variable("TMPDIR").value_or("/tmp"), "/tmp"};
}

Result<base::Descriptor> fill_fixture(std::string_view /*name*/, const std::string& outside,
                                      const std::string& inside) {
  for (const char* name : {"/empty", "/full"}) CORDON_TRY(base::make_directories(outside + name, 0755));
  for (const std::string& path : {outside + "/file", outside + "/full/file", inside + "/file"}) {
    CORDON_TRY(base::write_file(path, path));
    CORDON_TRY(base::check(chmod(path.c_str(), 0644), "set the mode of", path));
  }
  tag(outside + "/file");
  const std::string fifo = outside + "/fifo";
  CORDON_TRY(base::check(symlink("file", (outside + "/link").c_str()), "make a link in", outside));
  CORDON_TRY(base::check(mkfifo(fifo.c_str(), 0644), "make", fifo));
  base::Descriptor reader(open(fifo.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!reader) return base::system_failure("open", fifo);
  return reader;
}

std::string describe_file(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return "absent";
  std::string facts;
  for (const long long fact : std::initializer_list<long long>{
           status.st_mode, status.st_uid, status.st_gid, static_cast<long long>(status.st_nlink),
           status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec}) {
    facts += std::to_string(fact) + " ";
  }
  if (!S_ISREG(status.st_mode)) return facts;
  return facts + base::read_file(path, 1 << 16).value_or("unreadable") + attributes_of(path);
}

}  // namespace cordon::verify
