#pragma once

#include <string>

namespace cordon::undo::format1 {

/// Turns the store's steps of format 1 into today's. One that fails stays as it is, for the next time.
void migrate(const std::string& store);

}  // namespace cordon::undo::format1
