#include "launcher/portable/seatbelt_profile.hpp"

#include "base/path.hpp"
#include "base/text.hpp"

// Of the rules that match, one that names the operation beats a wildcard, and then the last decides. A rule
// with no filter matches everything.

namespace cordon::protocol {
namespace {

// Linking is not among the file-write operations, and a link would give an outside file a writable name.
// The fcntl commands, F_MAKECOMPRESSED and F_TRANSFEREXTENTS, change a file that is open only for reading.
// The ioctl is TIOCSTI, a name that older systems do not know. Either of procargs and pidinfo gives away
// another process's environment. The rest would have a process outside the sandbox act for the command.
constexpr std::string_view seatbelt_base = R"sb((version 1)
(allow default)
(deny file-write* file-link)
(deny file-mount file-unmount)
(deny system-fcntl (fcntl-command 80 110))
(deny file-ioctl (ioctl-command 2147578994))
(deny lsopen appleevent-send job-creation user-preference-write)
(deny sysctl-read (sysctl-name-regex #"procargs"))
(deny signal mach-priv-task-port process-info-pidinfo)
(allow signal mach-priv-task-port process-info-pidinfo (target same-sandbox))
(deny file-read-data (regex #"^/dev/ttys[0-9]+$"))
(allow file-write-data (literal "/dev/ptmx") (literal "/dev/dtracehelper") (regex #"^/dev/fd/[0-9]+$"))
(allow file-read-data file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
)sb";

constexpr std::string_view seatbelt_closed_sockets = R"sb((deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
)sb";

// Loopback is the host's, so it closes too. The services look names up and download for their clients.
constexpr std::string_view seatbelt_closed_network = R"sb((deny network-outbound (remote ip))
(deny network-bind network-inbound (local ip))
(deny network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
(deny mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.nsurlsessiond"))
)sb";

class ProfileWriter {
 public:
  void add(std::string_view rules) { profile.text += rules; }

  /// One rule for each path: `before`, the path's parameter, and the parentheses that are still open.
  void add_each(std::string_view before, const std::vector<std::string>& paths) {
    const std::string after(std::ranges::count(before, '('), ')');
    for (const std::string& path : paths) {
      std::vector<std::string>& known = profile.parameters;
      const std::size_t index = std::ranges::find(known, path) - known.begin();
      if (index == known.size()) known.push_back(path);
      add(base::concat(before, " (param \"P", std::to_string(index), "\")", after, "\n"));
    }
  }

  SeatbeltProfile profile;
};

}  // namespace

std::vector<std::string> SeatbeltProfile::flags() const {
  std::vector<std::string> words{"-p", text};
  words.reserve(parameters.size() + 2);
  for (std::size_t index = 0; index < parameters.size(); ++index)
    words.push_back(base::concat("-DP", std::to_string(index), "=", parameters[index]));
  return words;
}

SeatbeltProfile seatbelt_profile(const Plan& plan, const SeatbeltSetting& setting) {
  ProfileWriter writer;
  writer.add(seatbelt_base);
  writer.add_each("(allow file-write-data (literal", {harmless_devices.begin(), harmless_devices.end()});
  writer.add_each("(allow file-read-data file-write-data (literal", setting.terminals);
  writer.add_each("(allow file-write* file-link (subpath", plan.files.write);

  writer.add_each("(deny file-write* file-link (subpath", plan.files.read_only());
  // Elsewhere it is left to the rule that it is there to test.
  if (base::is_within_any(setting.canary, plan.files.write))
    writer.add_each("(deny file-write* file-link (subpath", {setting.canary});
  if (const protocol::HomeRules& home = plan.files.home; !home.path.empty()) {
    // Metadata stays readable, since the way to what is shown leads through there.
    writer.add_each("(deny file-read-data file-read-xattr file-clone (subpath", {home.path});
    std::vector<std::string> readable = home.shown;
    std::ranges::copy_if(plan.files.write, std::back_inserter(readable),
                         [&](const auto& root) { return home.holds(root); });
    writer.add_each("(allow file-read-data file-read-xattr file-clone (subpath", readable);
  }
  writer.add_each("(deny file-read* file-write* file-link file-clone (subpath", plan.files.hide);
  if (plan.files.hides_any()) {
    // A directory is cloned whole, with whatever is hidden in it.
    writer.add("(deny file-clone (vnode-type DIRECTORY))\n");
    writer.add_each("(allow file-read* (literal", {plan.host.launcher});
  }
  // Rules follow names: a moved directory would leave its guards behind, and a link in place of a root would
  // redirect the next command.
  writer.add_each("(deny file-write-unlink (literal", plan.files.pinned());
  writer.add_each("(deny file-write-unlink (literal", plan.files.write);

  if (plan.network.guard_sockets) {
    writer.add(seatbelt_closed_sockets);
    writer.add_each("(allow network-outbound (remote unix-socket (subpath", plan.network.allow_sockets);
  }
  writer.add_each("(deny network-outbound (remote unix-socket (subpath", plan.files.hide);
  if (plan.network.is_closed) writer.add(seatbelt_closed_network);
  return std::move(writer.profile);
}

}  // namespace cordon::protocol
