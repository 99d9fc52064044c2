#include "base/portable/overlays.cpp"  // NOLINT(bugprone-suspicious-include)
