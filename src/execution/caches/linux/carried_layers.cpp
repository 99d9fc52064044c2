#include "execution/caches/linux/carried_layers.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "base/files.hpp"
#include "base/overlays.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/caches/linux/power_cuts.hpp"
#include "launcher/journal/posix/disk.hpp"
#include "policy/caches.hpp"

namespace cordon::caches {
namespace {

/// Adds what `to` lacks. Commands have written `from`, so no link is followed.
bool copy_missing(const base::Descriptor& from, const base::Descriptor& to, const std::string& path,
                  const protocol::Overlay& overlay) {
  const auto copy = [&](const std::string& name) {
    const std::string inner = base::child_of(path, name);
    const base::Descriptor source = journal::open_handle(from.get(), name);
    const journal::FileState state = journal::look_at(source.get()).value_or(journal::FileState{});
    const bool is_new = !journal::look_at(to.get(), name).value_or(state).exists();
    // Two versions of a program must never be merged.
    if (base::contains(overlay.masked, inner) || (!is_new && base::contains(overlay.installations, path)))
      return true;
    if (state.is_directory()) {
      if (is_new && mkdirat(to.get(), name.c_str(), state.permissions() | S_IRWXU) != 0) return false;
      const base::Descriptor made = journal::open_directory(to.get(), name);
      if (is_new && getxattr(journal::path_to(source.get()).c_str(), base::opaque_attribute, nullptr, 0) > 0)
        setxattr(journal::path_to(made.get()).c_str(), base::opaque_attribute, "y", 1, 0);
      return !made || copy_missing(source, made, inner, overlay);
    }
    if (!is_new) return true;
    if (state.is_link()) return symlinkat(state.target.c_str(), to.get(), name.c_str()) == 0;
    if (S_ISCHR(state.mode)) return mknodat(to.get(), name.c_str(), S_IFCHR, 0) == 0;
    const base::Descriptor file = journal::open_to_read(source.get());
    if (!file || journal::is_in_use(file.get(), journal::Use::writing) == true) return true;
    const base::Descriptor made = journal::create_private(to.get(), name);
    const timespec time{state.modified / journal::nanoseconds_per_second,
                        std::max<std::int64_t>(state.modified % journal::nanoseconds_per_second, 0)};
    const timespec times[] = {time, time};
    return made && journal::copy_contents(file.get(), made.get()) &&
           fchmod(made.get(), state.permissions()) == 0 && futimens(made.get(), times) == 0;
  };
  return std::ranges::all_of(base::list_directory(journal::path_to(from.get())), copy);
}

}  // namespace

std::vector<std::string> carried_layers_for(const protocol::Overlay& overlay) {
  if (overlay.masked.empty() || base::exists(overlay.layer)) return {};
  const std::string_view name = base::name_of(overlay.layer);
  std::vector<std::string> layers = policy::layers_of(
      base::child_of(base::parent_of(base::parent_of(overlay.layer)), name.substr(0, name.find('-'))));
  std::erase_if(layers, [](const std::string& layer) { return !base::exists(layer + policy::carried_mark); });
  std::ranges::sort(layers);
  return layers;
}

void start_layer_from(const std::vector<std::string>& carried, const protocol::Overlay& overlay) {
  if (carried.empty()) return;
  // Launches take turns at one draft, so that one copies, and clears what a killed one has left.
  const std::string draft = overlay.layer + "-draft";
  mkdir(draft.c_str(), 0700);
  const base::Descriptor lock(
      open((draft + "/lock").c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0200));
  const struct flock turn{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
  if (!lock || TEMP_FAILURE_RETRY(fcntl(lock.get(), F_OFD_SETLKW, &turn)) != 0) return;
  const auto upper_of = [](const std::string& layer) {
    return journal::open_directory(journal::open_root().get(), layer + "/upper");
  };
  const auto copy = [&](const std::string& layer) {
    return copy_missing(upper_of(layer), upper_of(draft), "/", overlay);
  };
  std::ignore = base::remove_tree(draft + "/upper");
  if (!base::exists(overlay.layer) && mkdir((draft + "/upper").c_str(), 0700) == 0 &&
      std::ranges::all_of(carried, copy)) {
    leave_witness(draft);
    std::ignore = rename(draft.c_str(), overlay.layer.c_str());
  }
  // Until there is a layer, the next launch needs this lock.
  std::ignore = base::remove_tree(base::exists(overlay.layer) ? draft : draft + "/upper");
  // Another thread's child may have the descriptor too.
  const struct flock release{.l_type = F_UNLCK, .l_whence = SEEK_SET};
  fcntl(lock.get(), F_OFD_SETLK, &release);
}

}  // namespace cordon::caches
