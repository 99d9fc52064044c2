#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/descriptor.hpp"

namespace cordon::undo {

/// Runs git in a directory of the store's that goes with this. git reads no config there and finds no
/// repository of the user's, so nothing that a command wrote can make it run anything.
class ScratchGit {
 public:
  /// It takes no git from the `writable` paths.
  ScratchGit(std::string store, std::vector<std::string> writable)
      : store_(std::move(store)), writable_(std::move(writable)) {}
  ScratchGit(const ScratchGit&) = delete;
  ScratchGit& operator=(const ScratchGit&) = delete;
  ~ScratchGit();

  [[nodiscard]] Result<std::string> directory();
  /// A new file there, with the contents of `source` if that is not empty.
  [[nodiscard]] Result<std::string> copy_of(const std::string& source);

  struct Request {
    std::vector<std::string> arguments;
    std::string input;
    /// With this, it runs in an empty repository whose object names have so many bytes.
    std::size_t hash_size = 0;
    std::vector<std::string> environment;
    /// For a git that reads what commands wrote, and so could be made to wait for ever.
    bool has_deadline = false;
  };
  struct Answer {
    int status = 0;
    /// From its start.
    base::Descriptor output;
  };
  [[nodiscard]] Result<Answer> run(Request request);
  /// Fails unless git succeeds.
  [[nodiscard]] Result<std::string> output_of(Request request);

 private:
  std::string store_;
  std::vector<std::string> writable_;
  std::string directory_;
  unsigned files_ = 0;
};

}  // namespace cordon::undo
