#include "execution/caches/layers.hpp"

namespace cordon::caches {

void catch_up(const protocol::Overlay& /*overlay*/) {}

void prepare(protocol::Overlay& /*overlay*/) {}

void take_note(const protocol::Overlay& /*overlay*/) {}

}  // namespace cordon::caches
