#pragma once

#include <map>
#include <set>

#include "base/path.hpp"
#include "cordon/command.hpp"
#include "policy/config/agent_places.hpp"

namespace cordon::agent {

using config::Part;

/// Notices a change to what an agent may obey, where the agent has to be able to write it.
class ObeyedFiles {
 public:
  /// Of what lies below a part, it passes over `skipped`, and whatever the `harmless` patterns match.
  ObeyedFiles(std::vector<Part> parts, config::Paths harmless, const config::Paths& skipped);

  /// Since this was made. A directory stands for many changes in it, unless it is one of `spelled_out`.
  [[nodiscard]] std::vector<Part> changed(const config::Paths& spelled_out) const;
  /// That change, if it is made, is no news.
  void accept(const ProposedChange& change);

 private:
  /// What each file holds, by its path.
  using Contents = std::map<std::string, std::string>;

  [[nodiscard]] Contents look_at(const Part& part) const;
  [[nodiscard]] bool is_accepted(const std::string& path) const;
  void add_tree(const std::string& path, Contents& found) const;

  std::vector<Part> parts_;
  config::Paths harmless_;
  base::PathSet skipped_;
  std::vector<Contents> before_;
  /// By path: all the bytes that a file has come to by accepted changes alone.
  std::map<std::string, std::set<std::string>> accepted_;
};

/// The values of the members named `key`, at any depth of a JSON file, but for empty ones.
[[nodiscard]] std::vector<std::string> values_of(const Part& part);

}  // namespace cordon::agent
