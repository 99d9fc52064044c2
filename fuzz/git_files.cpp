// Git's config files, index and reftables, which a command writes, and the judge of a change between two
// configs.
#include <cstdlib>

#include "policy/git/config_change.hpp"
#include "policy/git/config_syntax.hpp"
#include "policy/git/index.hpp"
#include "policy/git/reftable.hpp"

namespace {

namespace git = cordon::policy::git;

void require(bool holds) {
  if (!holds) std::abort();
}

git::ConfigEntries dangerous_entries(std::string_view text) {
  git::ConfigEntries entries = git::parse_config(text).entries;
  std::erase_if(entries, [](const git::ConfigEntry& entry) {
    return entry.key != "core.hookspath" && entry.key != "core.fsmonitor" && entry.section() != "alias" &&
           !entry.section().starts_with("include") && entry.key != "remote.kept.url";
  });
  return entries;
}

void judge(std::string_view before, std::string_view after) {
  const git::ConfigSurroundings surroundings{.other_remotes = {"kept"},
                                             .is_exposed = [](const std::string&) { return false; }};
  require(git::judge_config_change(before, before, surroundings).has_value() !=
          git::parse_config(before).is_valid);
  if (!git::judge_config_change(before, after, surroundings))
    require(dangerous_entries(before) == dangerous_entries(after));
}

/// Repeats the input, so that a short one can make an index that is read in pieces.
void read_index(std::string_view bytes) {
  std::string file(bytes);
  while (bytes.size() > 12 && file.size() < 70'000) file += bytes.substr(12);
  const git::Index index{[&](std::uint64_t offset, std::size_t length) {
    return offset < file.size() ? file.substr(offset, length) : "";
  }};
  std::ignore = git::lists_files_in(index, "src");
  for (const git::IndexEntry& entry : git::first_entries(index, 10)) require(!entry.name.contains('\0'));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (input.starts_with("DIRC")) {
    read_index(input);
  } else if (input.starts_with("REFT")) {
    const git::PartReader read = [&](std::uint64_t offset, std::size_t length) {
      return std::string(offset < input.size() ? input.substr(offset, length) : "");
    };
    for (const char* name : {"HEAD", "refs/heads/main"}) std::ignore = git::look_up_ref({read}, name);
  } else {
    const std::size_t middle = std::min(input.find('\f'), input.size());
    judge(input.substr(0, middle), input.substr(std::min(middle + 1, input.size())));
  }
  return 0;
}
