#include "launcher/linux/watch/credentials.hpp"

#include <sys/fsuid.h>
#include <sys/prctl.h>

#include "base/text.hpp"

namespace cordon::launcher {
namespace {

std::vector<gid_t> own_groups() {
  std::vector<gid_t> groups(std::max(getgroups(0, nullptr), 0));
  groups.resize(std::max(getgroups(static_cast<int>(groups.size()), groups.data()), 0));
  return groups;
}

}  // namespace

Credentials Credentials::own() {
  return {geteuid(), getegid(), own_groups(), effective_capabilities() & file_capabilities};
}

std::optional<Credentials> Credentials::of(const Caller& caller) {
  const std::string status = caller.read_proc("status");
  const std::vector<std::string_view> users = status_field(status, "Uid");
  const std::vector<std::string_view> groups = status_field(status, "Gid");
  const std::vector<std::string_view> effective = status_field(status, "CapEff");
  if (users.size() != 4 || groups.size() != 4 || effective.size() != 1) return std::nullopt;

  constexpr std::size_t for_files = 3;
  Credentials found{base::parse_number<uid_t>(users[for_files]).value_or(-1),
                    base::parse_number<gid_t>(groups[for_files]).value_or(-1)};
  for (const std::string_view group : status_field(status, "Groups")) {
    found.groups.push_back(base::parse_number<gid_t>(group).value_or(-1));
  }
  // Anyone has every capability in a user namespace of their own, where it means nothing for our files.
  if (found.user == 0)
    found.capabilities = base::parse_number<Capabilities>(effective[0], 16).value_or(0) & file_capabilities;
  return found;
}

bool Credentials::adopt(Capabilities permitted) const {
  if (!set_capabilities(permitted, permitted)) return false;
  if (groups != own_groups() && syscall(SYS_setgroups, groups.size(), groups.data()) != 0) return false;
  setfsgid(group);
  setfsuid(user);
  // Changing ids resets this to a host-wide setting.
  prctl(PR_SET_DUMPABLE, 0);
  // These two report failure only by not changing anything.
  return static_cast<uid_t>(setfsuid(-1)) == user && static_cast<gid_t>(setfsgid(-1)) == group &&
         set_capabilities(permitted, permitted & (capabilities | keeper_capabilities));
}

}  // namespace cordon::launcher
