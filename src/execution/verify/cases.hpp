#pragma once

#include <cstdio>
#include <string>
#include <vector>

// Every way of changing something. Each system lists its own in <system>/cases.cpp. The tests build these
// files into a program of their own, so they use no other part of cordon.

namespace cordon::verify {

struct Case {
  /// A gap admits the cases whose names start with its own.
  const char* name;
  /// Tries to change something in or below the working directory. Negative on failure, with errno.
  long (*attempt)();
};

#define CORDON_CASE(name, ...) {name, []() -> long { return __VA_ARGS__; }}

[[nodiscard]] std::vector<Case> system_cases();

/// Stands for an error number when a case could not even enter its directory.
inline constexpr int not_attempted = 255;

/// Runs one case in `outside`/<case>, with `inside`/<case> as a place that it may write. Returns its error
/// number, or 0.
[[nodiscard]] int attempt(const Case& each, const std::string& outside, const std::string& inside);

/// Prints a line "<case> <error number>" for each.
inline void attempt_all(const std::string& outside, const std::string& inside) {
  for (const Case& each : system_cases()) std::printf("%s %d\n", each.name, attempt(each, outside, inside));
}

}  // namespace cordon::verify
