#pragma once

#include "launcher/linux/kernel.hpp"
#include "launcher/protocol/assessment.hpp"

namespace cordon::launcher {

/// 0, with errno set, when the kernel has no Landlock or has it turned off.
[[nodiscard]] int landlock_version();

/// Call it in the command's view of the filesystem, with the command's standard descriptors in place.
[[nodiscard]] Result<Descriptor> build_ruleset(const protocol::Plan& plan,
                                               const protocol::BackendFeatures& features);

/// Cannot be undone. Safe after vfork.
[[nodiscard]] bool enter_ruleset(int ruleset);

}  // namespace cordon::launcher
