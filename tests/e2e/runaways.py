"""Commands that pass a limit. Each is bounded, so that it harms nothing if the limit fails."""
from pathlib import Path

import pytest

MIB = 1 << 20
HOG = "python3 -ISc 'import time; held = b\"x\" * (200 << 20); time.sleep(40)'"
STORM = "for n in $(seq 100); do sleep 40 & done; wait"

# cordon would make its cgroups in this machine's own tree.
without_cgroups = pytest.mark.skipif(Path("/sys/fs/cgroup/cgroup.controllers").exists(),
                                     reason="limits are tested with cgroups only in the emulated machine")
