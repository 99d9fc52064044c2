#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

namespace cordon::shell {

[[nodiscard]] std::string default_shell();
enum class Language { bash, powershell };
/// What `script_argv` takes.
[[nodiscard]] Language language();
[[nodiscard]] std::vector<std::string> script_argv(const std::string& shell, std::string_view script);
/// The longest single argument that a program can be given.
[[nodiscard]] std::size_t max_argument_bytes();
/// About how many commands fit at once in this process's limit on descriptors.
[[nodiscard]] std::size_t max_commands_at_once();

/// Writes to a pipe or pty until all is written, `stop` is requested, or it takes nothing for a few seconds
/// (`patient`: for ever). Returns how much was written. The caller must hold the other end open.
std::size_t feed(int descriptor, std::string_view bytes, const std::stop_token& stop, bool patient);

class Pty {
 public:
  [[nodiscard]] static Result<Pty> open();

  /// Of the terminal end, for the command.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int keyboard() const { return controller_.get(); }
  /// Passes on what the terminal shows until `stop`, and then what is left.
  void relay(const std::function<void(std::string_view)>& show, const std::stop_token& stop) const;

 private:
  base::Descriptor controller_;
  /// Held so that the other end does not read as hung up before the command has opened this one.
  base::Descriptor terminal_;
  base::Pipe wake_;
  std::string path_;
};

}  // namespace cordon::shell
