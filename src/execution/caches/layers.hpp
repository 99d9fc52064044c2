#pragma once

#include "launcher/protocol/plan.hpp"

// An overlay's layer hides the host's file of the same name for ever, however new that is. These keep a
// workspace's change only until the host has made a later one. Neither fails: at worst a change stays.

namespace cordon::caches {

/// Before a command starts: takes out of the layer what the host has overtaken. The launcher then has the
/// kernel forget what it has looked up.
void catch_up(const protocol::Overlay& overlay);

/// The same before a launch, which also gets round what running commands keep stale.
void prepare(protocol::Overlay& overlay);

/// After one has ended: notes which of its files the host has too, so as to know when the host removes one.
void take_note(const protocol::Overlay& overlay);

}  // namespace cordon::caches
