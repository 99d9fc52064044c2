#include "execution/undo/linux/rebuilds.hpp"

#include <map>
#include <set>

#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/undo/linux/file_kinds.hpp"
#include "execution/undo/linux/tree_search.hpp"
#include "execution/undo/summary.hpp"

namespace cordon::undo {
namespace {

/// Past this many names it is cheaper to assume a build than to look for one.
constexpr std::size_t max_names_searched = 20'000;

/// By their paths.
using Sources = std::map<std::string, Node*, std::less<>>;

bool is_source(const Node& node, const std::string& path, ToolOutput& output) {
  constexpr std::size_t telling_bytes = 8000;
  // A larger file, and one with other names, is known to older steps by its time.
  return node.wanted.size <= journal::max_digested_bytes && node.wanted.links < 2 && !is_in_git(path) &&
         !output.has(path) && !read_contents(node.file(), telling_bytes).contains('\0');
}

class Replacements {
 public:
  Replacements(Draft& draft, const std::string& top) : output_(top) { gather(draft.root(), "/"); }

  [[nodiscard]] const Sources& sources() const { return sources_; }

  [[nodiscard]] bool takes_back(const FileState& file) const {
    return taken_back_.contains({file.device, file.inode});
  }

 private:
  void gather(Node& directory, const std::string& path) {
    for (auto& [name, slot] : directory.names) {
      const Node* const was = slot.was;
      const bool is_replaced = was != nullptr && (was != slot.is || !was->contents.empty());
      if (is_replaced) note_gone(*was);
      if (was != nullptr && was->wanted.modified != was->present.modified) note_gone(*was);
      if (slot.is == nullptr) continue;
      const std::string inner = base::child_of(path, name);
      if (slot.is->wanted.is_directory()) gather(*slot.is, inner);
      if (is_replaced && was->present.is_file() && slot.is->wanted.is_file() && !slot.is->is_merged &&
          is_source(*slot.is, inner, output_))
        sources_.emplace(inner, slot.is);
    }
  }

  void note_gone(const Node& node) {
    taken_back_.emplace(node.present.device, node.present.inode);
    for (const auto& [name, slot] : node.names) {
      if (slot.was != nullptr && slot.was != slot.is) note_gone(*slot.was);
    }
  }

  ToolOutput output_;
  Sources sources_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> taken_back_;
};

bool would_stall_git(const std::string& directory, const std::string& top) {
  const FileState rules = state_at(base::child_of(directory, ".gitignore")).value_or(FileState{});
  return (rules.exists() && !rules.is_file()) ||
         (directory.size() > top.size() && would_stall_git(base::parent_of(directory), top));
}

void leave_out_ignored(Sources& sources, ScratchGit& git, const std::string& top) {
  std::string asked;
  for (const auto& [path, node] : sources) {
    if (base::is_within(path, top) && !would_stall_git(base::parent_of(path), top)) asked += path + '\0';
  }
  // git fails where none is ignored.
  const std::string ignored =
      git.output_of({{"check-ignore", "--no-index", "-z", "--stdin"}, asked, 20, {"GIT_WORK_TREE=" + top}})
          .value_or("");
  for (const std::string_view path : base::split(ignored, '\0')) sources.erase(std::string(path));
}

}  // namespace

void provoke_rebuilds(Draft& draft, ScratchGit& git, const std::string& top, std::int64_t since) {
  Replacements replacements(draft, top);
  const auto is_newer = [&](const std::string&, const FileState& file) {
    return file.modified > since && !replacements.takes_back(file);
  };
  if (replacements.sources().empty() || has_file(top, max_names_searched, is_newer) == false) return;
  Sources sources = replacements.sources();
  leave_out_ignored(sources, git, top);
  const std::int64_t now = journal::current_time();
  for (const auto& [path, source] : sources) source->wanted.modified = now;
}

}  // namespace cordon::undo
