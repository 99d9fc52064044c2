#pragma once

#include <string>

#include "base/process.hpp"
#include "policy/reach.hpp"

namespace cordon::sandbox {

/// From this process's variable, the credential's command or its file. No error holds any of the value.
[[nodiscard]] Result<std::string> fetch_value(const Credential& credential, const policy::Reach& reach);

/// A host that ignores SIGCHLD, or reaps every child itself, leaves no exit status to read.
enum class LostStatus { fails, passes };

/// What a program prints, if it succeeds within a minute. `request` may have descriptors from 3 on.
[[nodiscard]] Result<std::string> output_of(base::SpawnRequest request, LostStatus lost);

}  // namespace cordon::sandbox
