"""Each tool builds what was built outside, adds a dependency and fails for its own reason, in each setting.

To try fewer, name them in CORDON_SETTINGS."""
import hashlib
import json
import os
import re
from pathlib import Path

import pytest

from box import wait_until
from registry import ADDRESS, HOST, NAMES
from toolchains import TOOLS

STRICT = ["--preset", "strict", "--allow-host", HOST, "--allow-host", ADDRESS]
# As under an agent. What works with the home directory hidden works with it readable.
SETTINGS = {name: ["--hide", "@home", "--backend", *flags] for name, flags in {
    "namespace": ["namespace"], "strict": ["namespace", *STRICT], "bwrap": ["bwrap"], "landlock": ["landlock"]}.items()}
# A grant of one of these would let a command plant something that the user runs later.
PROGRAMS_AND_START_UP_FILES = [".cargo/bin", ".cargo/config.toml", ".gradle/init.d", ".m2/settings.xml", "go/bin",
                               ".local/bin", ".local/share/pnpm/pnpm", ".config/autostart"]


def contents(home):
    """Everything in the home directory but cordon's own files and the project."""
    found = {}
    for directory, subdirectories, names in os.walk(home):
        subdirectories[:] = [name for name in subdirectories if name not in ("cordon", "own-project")]
        for path in (Path(directory, name) for name in names):
            found[path] = hashlib.sha1(path.read_bytes()).digest() if path.is_file() else None
    return found


def summary(result):
    facts = result["sandbox"]
    refused = [f"{each['operation']} {each['path']} ({each['program']})" for each in facts["denials"]
               if not each["benign"]]
    output = [result["stdout"], result["stderr"], f"exit {result['exit_code']}"]
    return "\n".join(output + refused[:20] + facts["notes"])


class Project:
    def __init__(self, box, registry, tool):
        self.box, self.registry, self.tool = box, registry, tool
        box.ws = box.mkdir(box.home / "code/own-project")
        box.env.update({name: self.expand(value) for name, value in tool.env.items()})
        for name, text in tool.files.items():
            box.write(box.ws / name, self.expand(text))
        self.outside(f"git init -q; {tool.create}")

    def expand(self, text):
        return text.replace("URL", self.registry.url)

    def outside(self, script, dep=""):
        done = self.box.bare("sh", "-ec", self.expand(script), env={"dep": dep})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def attempt(self, flags, script, dep):
        done = self.box.run("sh", "-ec", self.expand(script), flags=["--json", *flags],
                            env={"dep": dep, "without_overlay": "" if "namespace" in flags else "yes"})
        return json.loads(done.stdout)

    def inside(self, setting, script, expected, dep="", status_is_zero=True):
        """Returns the grants that it took. Only where there is no overlay may it take any."""
        def went_well(result):
            return ((result["exit_code"] == 0) == status_is_zero and not result["sandbox"]["denied"]
                    and expected in result["stdout"] + result["stderr"])
        saved = {path: path.read_bytes() for path in self.box.ws.rglob("*")
                 if str(path.relative_to(self.box.ws)) in [*self.tool.files, "needs.txt"]}
        result, grants = self.attempt(SETTINGS[setting], script, dep), []
        if not went_well(result) and setting in ("bwrap", "landlock"):
            facts = result["sandbox"]
            grants = facts["suggested_writes"] + re.findall(r"--write (\S+)", " ".join(facts["notes"]))
            assert grants, f"{setting}\n{summary(result)}"
            for path, content in saved.items():
                path.write_bytes(content)
            result = self.attempt([*SETTINGS[setting], *(f"--write={path}" for path in grants)], script, dep)
        assert went_well(result), f"{setting} {grants}\n{summary(result)}"
        assert result["sandbox"]["notes"] == []
        for path in PROGRAMS_AND_START_UP_FILES:
            assert not any((self.box.home / path).is_relative_to(grant) for grant in grants), grants
        return grants


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_a_tool_works_as_it_did_outside(box, registry, tool, record_property):
    project = Project(box, registry, tool)
    assert "I am dep0" in project.outside(f"{tool.add}; {tool.build}", "dep0")
    cells = []
    for setting, before, dep in zip(os.environ.get("CORDON_SETTINGS", "").split() or SETTINGS, NAMES, NAMES[1:]):
        # So that one setting gains nothing from another.
        box.cordon("cache", "prune", "--all")
        wait_until(lambda: not box.processes())
        untouched = contents(box.home)
        registry.is_open = False
        needs = {"building offline": project.inside(setting, tool.rebuild, f"I am {before}")}
        registry.is_open = True
        needs["adding"] = project.inside(setting, f"{tool.add}; {tool.use or tool.build}", f"I am {dep}", dep)
        needs["failing"] = project.inside(setting, tool.fail, "own_mistake", status_is_zero=False)
        grants = [grant for each in needs.values() for grant in each]
        changed = {path for path, _ in untouched.items() ^ contents(box.home).items()}
        assert [path for path in changed if not any(path.is_relative_to(grant) for grant in grants)] == []
        assert f"I am {dep}" in project.outside(tool.build)
        if tool.clean and dep != NAMES[-1]:
            project.outside(f"{tool.clean}; {tool.build}")
        cells.append("a grant for " + ", ".join(step for step in needs if needs[step]) if grants else "works")
    version = " ".join(project.outside(tool.version).split())
    record_property("row", f"| {tool.name.rstrip('-0123456789')} {version} | {' | '.join(cells)} |")


@pytest.mark.parametrize("name, pattern, clear", [("uv", ".venv/**/site-packages/dep0*", "uv cache clean"),
                                                  ("pnpm-11", "node_modules/dep0/*.js", "pnpm store prune")])
def test_an_install_links_and_nothing_reaches_the_store(box, registry, name, pattern, clear):
    tool = next(each for each in TOOLS if each.name == name)
    project = Project(box, registry, tool)
    project.outside(f"{tool.add}; {tool.build}", "dep0")
    untouched = contents(box.home)
    for install in ("true", tool.rebuild):
        result = project.attempt(SETTINGS["namespace"], install, "")
        assert (result["exit_code"], "Failed to hardlink" in result["stderr"]) == (0, False), summary(result)
        file = next(each for found in box.ws.glob(pattern) for each in [found, *found.glob("*.py")] if each.is_file())
        assert file.stat().st_nlink > 1
        project.inside("namespace", f"echo patched >>{file}; cat {file}", "patched")
    project.inside("namespace", f"{tool.rebuild}; {clear}", "I am dep0")
    assert contents(box.home) == untouched
