#include "execution/sandbox/git/linux/object_reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/linux/memory_file.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/credentials/linux/credential_values.hpp"
#include "policy/git/config_files.hpp"

namespace cordon::sandbox {
namespace {

void link_into(const std::string& directory, const std::string& source) {
  std::ignore = symlink(source.c_str(), base::child_of(directory, base::name_of(source)).c_str());
}

std::string format_of(const std::string& repository) {
  std::string config = "[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\n";
  for (const policy::git::ConfigEntry& entry :
       policy::git::entries_of(base::child_of(repository, "config"))) {
    if (entry.key == "extensions.objectformat" && entry.value == "sha256")
      config += "objectformat = sha256\n";
    if (entry.key == "extensions.refstorage" && entry.value == "reftable")
      config += "refstorage = reftable\n";
  }
  return config;
}

/// A tree is a list of: a mode, a space, a name, a NUL, and the id's bytes.
std::string id_in_tree(std::string_view tree, std::string_view name, std::size_t id_bytes) {
  for (std::size_t end = tree.find('\0'); end != std::string_view::npos; end = tree.find('\0')) {
    const std::string_view label = tree.substr(0, end);
    if (label.substr(label.find(' ') + 1) == name) return base::hexadecimal(tree.substr(end + 1, id_bytes));
    tree.remove_prefix(std::min(end + 1 + id_bytes, tree.size()));
  }
  return "";
}

}  // namespace

ObjectReader::ObjectReader(const std::string& repository, const policy::Reach& reach, std::stop_token stop)
    : objects_(base::child_of(repository, "objects")), reach_(reach), stop_(std::move(stop)) {
  // Commands can write the temp areas, but not cordon's state.
  const std::string prefix = base::in_state_directory("git-");
  if (prefix.empty() || !base::make_directories(base::parent_of(prefix), 0700)) return;
  directory_ = base::make_unique_directory(prefix).value_or("");
  if (directory_.empty()) return;
  for (const char* name : {"objects", "refs", "packed-refs", "reftable", "logs", "shallow"})
    link_into(directory_, base::child_of(repository, name));
  std::ignore = base::create_file(base::child_of(directory_, "HEAD"), "ref: refs/heads/none\n");
  std::ignore = base::create_file(base::child_of(directory_, "config"), format_of(repository));
}

ObjectReader::~ObjectReader() {
  if (!directory_.empty()) std::ignore = base::remove_tree(directory_);
}

std::optional<std::string> ObjectReader::run(Words arguments, std::string_view input,
                                             const std::string& objects) const {
  const base::Descriptor given = base::memory_file(input);
  if (directory_.empty() || !given) return std::nullopt;
  arguments.insert(arguments.begin(), {"git", "--no-replace-objects", "--literal-pathspecs"});
  Result<std::string> output = credentials::output_of_unplanted(
      {.argv = std::move(arguments),
       .directory = directory_,
       .environment =
           Words{"GIT_DIR=" + directory_, "GIT_OBJECT_DIRECTORY=" + (objects.empty() ? objects_ : objects),
                 "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
                 "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS", "SSH_ASKPASS", "SSH_ASKPASS_REQUIRE=never"},
       .descriptors = {given.get()}},
      reach_, stop_);
  return output ? std::optional(*std::move(output)) : std::nullopt;
}

ObjectReader::Words ObjectReader::list(Words arguments) const {
  const std::string text = run(std::move(arguments)).value_or("");
  Words words;
  for (const std::string_view line : base::split(text, '\n'))
    words.emplace_back(line.substr(0, line.find_first_of(" \t")));
  return words;
}

std::string ObjectReader::id_of(std::string_view type, std::string_view bytes) const {
  const std::string line =
      run({"hash-object", "--literally", "--stdin", "-t", std::string(type)}, bytes).value_or("");
  return line.substr(0, line.find('\n'));
}

ObjectReader::Words ObjectReader::look_up(const Words& names, const std::string& objects) const {
  if (names.empty()) return {};
  const std::string text =
      run({"cat-file", "--batch-check=%(objectname)"}, base::join(names, "\n") + "\n", objects).value_or("");
  Words ids;
  for (const std::string_view line : base::split(text, '\n'))
    ids.emplace_back(line.contains(' ') ? "" : line);
  if (ids.size() != names.size()) ids.assign(names.size(), "");
  return ids;
}

ObjectReader::Words ObjectReader::stored_outside(const Words& ids, const CommandTimes& commands) const {
  const std::string old_objects = base::child_of(directory_, "old");
  const std::string old_packs = base::child_of(old_objects, "pack");
  if (directory_.empty() || !base::make_directories(old_packs, 0700)) return {};
  // Git touches a pack when it is given one of its objects again, but never the index.
  for (const std::string& name : base::list_directory(base::child_of(objects_, "pack"))) {
    const std::string file = base::concat(objects_, "/pack/", name);
    if (name.ends_with(".pack") || (name.ends_with(".idx") && commands.rule_out(file)))
      link_into(old_packs, file);
  }
  const Words packed = look_up(ids, old_objects);
  Words old;
  for (std::size_t at = 0; at < ids.size(); ++at) {
    const std::string& id = ids[at];
    if (!packed[at].empty() ||
        (id.size() > 2 && commands.rule_out(base::concat(objects_, "/", id.substr(0, 2), "/", id.substr(2)))))
      old.push_back(id);
  }
  return old;
}

std::optional<std::string> ObjectReader::checked_object(const std::string& type,
                                                        const std::string& id) const {
  std::optional<std::string> bytes = run({"cat-file", type, id});
  return bytes && id_of(type, *bytes) == id ? bytes : std::nullopt;
}

std::optional<std::string> ObjectReader::checked_entry(const std::string& commit,
                                                       std::string_view path) const {
  constexpr std::string_view first_word = "tree ";
  const std::optional<std::string> text = checked_object("commit", commit);
  if (!text || !text->starts_with(first_word)) return std::nullopt;
  std::string id = text->substr(first_word.size(), commit.size());
  for (const std::string_view name : base::split(path, '/')) {
    const std::optional<std::string> tree = checked_object("tree", id);
    if (!tree) return std::nullopt;
    id = id_in_tree(*tree, name, commit.size() / 2);
    if (id.empty()) break;
  }
  return id;
}

}  // namespace cordon::sandbox
