"""Builds the wheel: python/cordon, with the programs and the library of $CORDON_BUILD, or else of a new build."""
import os
import re
import subprocess
import sysconfig
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

BUILD = "build-wheel"


def native_build() -> Path:
    if named := os.environ.get("CORDON_BUILD"):
        return Path(named)
    flags = f"CMAKE_FLAGS=-DCORDON_TESTS=OFF {os.environ.get('CMAKE_FLAGS', '')}"
    # Without `deps`, since pip must not install system packages.
    subprocess.run(["make", "--old-file=deps", "library", f"BUILD={BUILD}", flags], check=True)
    return Path(BUILD)


class BuildWithPrograms(build_py):
    def run(self) -> None:
        super().run()
        build, package = native_build(), Path(self.build_lib, "cordon")
        # As in an installation: the library finds the programs in ../bin.
        for name in ("bin/cordon", "bin/cordon-launch", "lib/libcordon.so"):
            subprocess.run(["install", "-D", "--strip", build / name, package / name], check=True)
        (package / "NOTICES").write_bytes(subprocess.check_output(["packaging/notices", build]))


setup(
    version=re.findall(r"project\(cordon VERSION (\S+)", Path("CMakeLists.txt").read_text())[0],
    package_dir={"": "python"},
    packages=["cordon"],
    package_data={"cordon": ["py.typed"]},
    cmdclass={"build_py": BuildWithPrograms},
    options={"build": {"build_base": f"{BUILD}/python", "force": True},
             "bdist_wheel": {"plat_name": sysconfig.get_platform()}},
)
