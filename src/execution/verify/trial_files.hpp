#pragma once

#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace cordon::verify {

/// The files for one run of all the cases: a workspace, and a directory outside it.
class TrialFiles {
 public:
  /// Makes them in `root`.
  [[nodiscard]] static Result<TrialFiles> make(const std::string& root);

  /// The cases that have changed something outside. Drains the special files, so ask once.
  [[nodiscard]] std::vector<std::string> changed_outside() const;
  [[nodiscard]] bool has_changed_inside() const;
  /// Unlike other changes, this cannot be the sandbox's own doing.
  [[nodiscard]] bool has_new_file_inside() const;

  std::string outside;
  std::string workspace;

 private:
  struct Place {
    std::string name;
    base::Descriptor reader;
    std::string before;
  };

  std::vector<Place> places_;
  std::string workspace_before_;
};

}  // namespace cordon::verify
