#pragma once

#include "frontends/capi/call.hpp"

namespace cordon::capi {

/// `policy` as it is for a plain call, or widened once the call's escalation has been approved.
[[nodiscard]] Result<CallPolicy> ask_if_escalated(const cordon_call& call, const Call& described,
                                                  CallPolicy policy);

}  // namespace cordon::capi
