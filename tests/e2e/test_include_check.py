"""scripts/check-includes, on trees of one file."""
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check-includes"


def check(root, name, header):
    for file, text in [(root / "src/calls/b.hpp", ""), (root / name, f"#include <string>\n#include {header}\n")]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return subprocess.run([SCRIPT, root], capture_output=True, text=True)


@pytest.mark.parametrize("name, header", [
    ("src/calls/a.cpp", '"execution/b.hpp"'), ("src/base/a.cpp", '"cordon/error.hpp"'),
    ("src/launcher/a.cpp", '"cordon/outcome.hpp"'), ("src/frontends/cli/a.cpp", '"frontends/mcp/b.hpp"'),
    ("src/frontends/acp/a.cpp", '"frontends/rpc/b.hpp"'), ("src/frontends/mcp/a.cpp", '"cordon/tools.hpp"'),
])
def test_an_include_may_point_down(tmp_path, name, header):
    done = check(tmp_path, name, header)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name, header, complaint", [
    ("src/base/windows/a.cpp", '"launcher/b.hpp"', ":2: includes launcher/b.hpp, but launcher is above base"),
    ("src/launcher/a.cpp", '"policy/b.hpp"', "policy is above launcher"),
    ("src/launcher/a.cpp", '"cordon/config.hpp"', "policy is above launcher"),
    ("src/policy/a.hpp", '"cordon/shell.hpp"', "execution is above policy"),
    ("src/execution/a.cpp", "<calls/b.hpp>", "calls is above execution"),
    ("src/calls/a.cpp", '"frontends/rpc/b.hpp"', "frontends/rpc is above calls"),
    ("include/cordon/policy.hpp", '"cordon/session.hpp"', "calls is above policy"),
    ("src/frontends/acp/a.cpp", '"frontends/mcp/b.hpp"', "another front end"),
    ("src/frontends/tools/a.cpp", '"frontends/cli/b.hpp"', "another front end"),
    ("src/launcher/linux/confine/a.cpp", '"launcher/linux/watch/b.hpp"', "to be read without that"),
    ("src/launcher/journal/a.cpp", '"launcher/protocol/b.hpp"', "to be read without that"),
    ("src/base/a.cpp", '"base/../calls/b.hpp"', "in no tier"),
    ("src/elsewhere/a.cpp", "<vector>", "in no tier"), ("include/cordon/unlisted.hpp", "<vector>", "in no tier"),
])
def test_any_other_is_named(tmp_path, name, header, complaint):
    done = check(tmp_path, name, header)
    assert done.returncode == 1 and done.stderr.startswith(name) and complaint in done.stderr
