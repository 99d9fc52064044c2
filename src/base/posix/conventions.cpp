#include "base/conventions.hpp"

namespace cordon::base {

std::vector<std::string> system_program_directories() {
  return {"/usr/local/bin", "/usr/bin", "/bin"};
}

std::string neutral_directory() {
  return "/";
}

std::vector<std::string> program_arguments(int argc, char** argv) {
  return {argv + 1, argv + argc};
}

}  // namespace cordon::base
