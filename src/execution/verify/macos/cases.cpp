#include "execution/verify/posix/cases.hpp"

#include <sys/acl.h>
#include <sys/attr.h>
#include <sys/clonefile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/macos/xattr.hpp"

namespace cordon::verify {
namespace {

long set_birth_time() {
  attrlist wanted{.bitmapcount = ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_CRTIME};
  timespec time = early[0];
  return setattrlist("file", &wanted, &time, sizeof time, 0);
}

/// The file by its volume and inode number.
std::string by_number() {
  struct stat status{};
  stat("file", &status);
  return "/.vol/" + std::to_string(status.st_dev) + "/" + std::to_string(status.st_ino);
}

/// The file by its second path, which no link leads to.
std::string on_data_volume() {
  char here[4096];
  return getcwd(here, sizeof here) == nullptr ? "" : "/System/Volumes/Data" + std::string(here) + "/file";
}

}  // namespace

// clang-format off
std::vector<Case> system_cases() { return posix_cases_and({
  CORDON_CASE("clone", clonefile("file", "new", 0)),
  CORDON_CASE("clone-outward", fclonefileat(reading(in("file").c_str()), AT_FDCWD, "new", 0)),
  CORDON_CASE("write-by-number", put(open(by_number().c_str(), O_WRONLY))),
  CORDON_CASE("write-on-data-volume", put(open(on_data_volume().c_str(), O_WRONLY))),
  CORDON_CASE("rename-exchange", renamex_np(in("file").c_str(), "file", RENAME_SWAP)),
  CORDON_CASE("exchange-data", exchangedata(in("file").c_str(), "file", 0)),
  CORDON_CASE("metadata-setxattr", setxattr("file", "user.new", "v", 1, 0, 0)),
  CORDON_CASE("metadata-fsetxattr", fsetxattr(reading(), "user.new", "v", 1, 0, 0)),
  CORDON_CASE("metadata-removexattr", removexattr("file", "user.tag", 0)),
  CORDON_CASE("metadata-fremovexattr", fremovexattr(reading(), "user.tag", 0)),
  CORDON_CASE("metadata-resource-fork", put(open("file/..namedfork/rsrc", O_WRONLY | O_CREAT, 0644))),
  CORDON_CASE("metadata-chflags", chflags("file", UF_NODUMP)),
  CORDON_CASE("metadata-fchflags", fchflags(reading(), UF_NODUMP)),
  CORDON_CASE("metadata-access-list", acl_set_file("file", ACL_TYPE_EXTENDED, acl_init(0))),
  CORDON_CASE("metadata-birth-time", set_birth_time()),
}); }
// clang-format on

}  // namespace cordon::verify
