#include "execution/remote/linux/programs.hpp"

#include <elf.h>

#include <cstring>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::remote {
namespace {

Result<std::string> read_program(const std::string& directory, std::string_view name) {
  constexpr std::size_t max_bytes = std::size_t{1} << 30;
  Result<std::string> bytes = base::read_file(base::child_of(directory, name), max_bytes);
  if (bytes) return bytes;
  return fail(codes::environment_unavailable, "cordon's programs are needed there: " + bytes.error().message);
}

std::string architecture_of(std::string_view program) {
  Elf64_Ehdr header{};
  if (program.size() < sizeof header || !program.starts_with(ELFMAG)) return "";
  std::memcpy(&header, program.data(), sizeof header);
  return header.e_machine == EM_X86_64 ? "x86_64" : header.e_machine == EM_AARCH64 ? "aarch64" : "";
}

}  // namespace

Result<Programs> Programs::read(const std::string& directory) {
  Programs programs{.cordon = CORDON_TRY(read_program(directory, "cordon")),
                    .launcher = CORDON_TRY(read_program(directory, "cordon-launch"))};
  programs.architecture = architecture_of(programs.cordon);
  if (programs.architecture.empty() || programs.architecture != architecture_of(programs.launcher)) {
    return fail(codes::environment_unavailable,
                base::concat("cordon and cordon-launch in ", base::quote(directory),
                             " are not both Linux programs for x86_64 or for aarch64"));
  }
  const std::hash<std::string> hash;
  programs.digest = base::stable_digest(
      base::concat(std::to_string(hash(programs.cordon)), " ", std::to_string(hash(programs.launcher))));
  return programs;
}

std::string Programs::greeting() const {
  return "cordon: serving " CORDON_VERSION " " + digest;
}

}  // namespace cordon::remote
