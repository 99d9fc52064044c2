// usage: helper-attempt            lists the cases of src/execution/verify
//        helper-attempt OUT IN     tries each case on OUT/<case>/, with IN/<case>/ as the place inside

#include <cstdio>

#include "execution/verify/cases.hpp"

int main(int argc, char** argv) {
  if (argc == 3) {
    cordon::verify::attempt_all(argv[1], argv[2]);
    return 0;
  }
  for (const auto& each : cordon::verify::system_cases()) std::printf("%s 0\n", each.name);
}
