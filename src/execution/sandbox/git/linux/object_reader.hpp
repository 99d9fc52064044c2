#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "execution/sandbox/git/repository_record.hpp"
#include "policy/reach.hpp"

namespace cordon::sandbox {

/// Runs git on a repository's objects and references, from a git directory of its own that has none of the
/// repository's config. Whatever fails, or takes too long, gives nothing.
class ObjectReader {
 public:
  using Words = std::vector<std::string>;

  /// Takes the common directory.
  ObjectReader(const std::string& repository, const policy::Reach& reach, std::stop_token stop);
  ObjectReader(const ObjectReader&) = delete;
  ObjectReader& operator=(const ObjectReader&) = delete;
  ~ObjectReader();

  /// The first word of each line that git prints.
  [[nodiscard]] Words list(Words arguments) const;
  [[nodiscard]] std::string id_of(std::string_view type, std::string_view bytes) const;
  /// For each of `names`, the id that it stands for, or "" if there is no such object. `objects` is
  /// another directory of them to look in.
  [[nodiscard]] Words look_up(const Words& names, const std::string& objects = "") const;
  /// Those of `ids` whose files none of `commands` can have written.
  [[nodiscard]] Words stored_outside(const Words& ids, const CommandTimes& commands) const;
  /// The id at `path` in a commit, or "" if it has nothing there. Unlike git, this checks each hash on the
  /// way.
  [[nodiscard]] std::optional<std::string> checked_entry(const std::string& commit,
                                                         std::string_view path) const;

 private:
  [[nodiscard]] std::optional<std::string> run(Words arguments, std::string_view input = "",
                                               const std::string& objects = "") const;
  [[nodiscard]] std::optional<std::string> checked_object(const std::string& type,
                                                          const std::string& id) const;

  std::string objects_;
  const policy::Reach& reach_;
  std::stop_token stop_;
  /// Empty if it could not be made.
  std::string directory_;
};

}  // namespace cordon::sandbox
