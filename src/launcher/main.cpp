#include "base/conventions.hpp"
#include "launcher/launch.hpp"

int main(int argc, char** argv) {
  return cordon::launcher::launcher_main(cordon::base::program_arguments(argc, argv));
}
