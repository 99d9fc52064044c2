#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <tuple>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"

namespace cordon::testing {

/// A fresh directory that goes with the test. It is not under /tmp, which workspace-write may write.
class Scratch {
 public:
  Scratch()
      : root_(base::resolve_path(base::make_unique_directory("/var/tmp/cordon-test-").value()).value().path) {
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::ignore = base::remove_tree(root_); }

  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] std::string path(std::string_view name) const { return base::child_of(root_, name); }

  std::string directory(std::string_view name) const {
    base::make_directories(path(name), 0755).value();
    return path(name);
  }

  std::string file(std::string_view name, std::string_view contents) const {
    base::make_directories(base::parent_of(path(name)), 0755).value();
    base::write_file(path(name), contents).value();
    return path(name);
  }

 private:
  std::string root_;
};

/// Sets an environment variable, or unsets it for an absent value, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value)
      : name_(name), before_(base::variable(name)) {
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(before_); }

 private:
  void set(const std::optional<std::string>& value) const {
    value ? setenv(name_, value->c_str(), 1) : unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace cordon::testing
