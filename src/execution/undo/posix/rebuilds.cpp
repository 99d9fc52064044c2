#include "execution/undo/posix/rebuilds.hpp"

#include <map>
#include <set>

#include "base/path.hpp"
#include "execution/undo/posix/file_kinds.hpp"
#include "execution/undo/posix/ignored.hpp"
#include "execution/undo/posix/worth.hpp"
#include "execution/undo/summary.hpp"

namespace cordon::undo {
namespace {

/// Past this many files it is cheaper to assume a build than to look for one.
constexpr std::size_t max_files_searched = 20'000;

bool is_source(const Node& node, const std::string& path, ToolOutput& output) {
  constexpr std::size_t telling_bytes = 8000;
  // A larger file, and one with other names, is known to older steps by its time.
  return node.wanted.size <= small_file_bytes && node.wanted.links < 2 && !is_in_git(path) &&
         !output.has(path) && !read_contents(node.file(), telling_bytes).contains('\0');
}

/// The files that a draft puts at a path, and those that it takes away.
class Exchanges {
 public:
  explicit Exchanges(Draft& draft) : draft_(draft) { gather(draft.root(), "/", false); }

  [[nodiscard]] const std::map<std::string, Node*>& arrivals() const { return arrivals_; }
  [[nodiscard]] bool takes_back(const TreeSearch::File& file) const {
    return taken_back_.contains({file.device, file.inode});
  }

 private:
  void gather(Node& directory, const std::string& path, bool replaces_another) {
    if (replaces_another) draft_.list(directory);
    for (auto& [name, slot] : directory.names) {
      const Node* const was = slot.was;
      const bool differs = slot.is_altered();
      if (was != nullptr && (differs || was->wanted.modified != was->present.modified)) note_gone(*was);
      if (slot.is == nullptr) continue;
      const std::string inner = base::child_of(path, name);
      if (slot.is->wanted.is_directory())
        gather(*slot.is, inner, replaces_another || (differs && was != nullptr));
      if ((differs || replaces_another) && slot.is->wanted.is_file() && !slot.is->is_merged)
        arrivals_.emplace(inner, slot.is);
    }
  }

  void note_gone(const Node& node) {
    taken_back_.emplace(node.present.device, node.present.inode);
    for (const auto& [name, slot] : node.names) {
      if (slot.was != nullptr && slot.was != slot.is) note_gone(*slot.was);
    }
  }

  Draft& draft_;
  std::map<std::string, Node*> arrivals_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> taken_back_;
};

}  // namespace

void provoke_rebuilds(Draft& draft, ScratchGit& git, TreeSearch& tree, const std::string& top,
                      std::int64_t since) {
  const Exchanges exchanges(draft);
  const auto is_newer = [&](const TreeSearch::File& file) {
    return file.modified > since && !exchanges.takes_back(file);
  };
  if (exchanges.arrivals().empty() || tree.has_file(max_files_searched, is_newer) == false) return;
  ToolOutput output(top);
  std::vector<std::string> sources;
  for (const auto& [path, node] : exchanges.arrivals()) {
    if (is_source(*node, path, output)) sources.push_back(path);
  }
  const std::set<std::string> ignored = ignored_among(sources, git, top);
  const std::int64_t now = journal::current_time();
  for (const std::string& path : sources) {
    if (!ignored.contains(path)) exchanges.arrivals().at(path)->wanted.modified = now;
  }
}

}  // namespace cordon::undo
