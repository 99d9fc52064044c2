"""Each way of installing gives a working sandbox, with no set-up."""
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from conftest import BUILD, SOURCE, call, dpkg, install_deb, install_tarball, install_with_make

TOUCH_BOTH = ["sh", "-c", "touch inside; touch ../out/file"]


def check_refusal(box, done):
    assert done.returncode != 0 and (box.ws / "inside").exists(), done.stderr
    assert not (box.out / "file").exists()
    (box.ws / "inside").unlink()


def check_program(box, prefix):
    done = box.bare(prefix / "bin/cordon", "run", "--json", "--", *TOUCH_BOTH)
    check_refusal(box, done)
    assert str(box.out / "file") in [denial["path"] for denial in json.loads(done.stdout)["sandbox"]["denials"]]


def check_cpp_example(box, program):
    done = box.bare(program, *TOUCH_BOTH)
    check_refusal(box, done)
    assert re.search(f"^refused: .* {box.out}/file$", done.stdout, re.MULTILINE)


def check_retrying_example(box, program):
    rejected = box.bare(program, *TOUCH_BOTH, input="n\n")
    check_refusal(box, rejected)
    assert str(box.out) in rejected.stdout and "APPROVAL_REJECTED" in rejected.stderr
    allowed = box.bare(program, *TOUCH_BOTH, input="y\n")
    assert allowed.returncode == 0, allowed.stderr
    (box.out / "file").unlink()
    (box.ws / "inside").unlink()


def compile_with_pkg_config(prefix, output, *compiler):
    flags = call("pkg-config", "--cflags", "--libs", "cordon",
                 env={**os.environ, "PKG_CONFIG_LIBDIR": str(prefix / "lib/pkgconfig")})
    call(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-o", output, *shlex.split(flags))
    return output


def test_a_fetchcontent_project_builds_from_a_git_url_and_sees_a_refusal(place, box):
    repository = place / "repository"
    for name in call("git", "ls-files", "-coz", "--exclude-standard", cwd=SOURCE).split("\0"):
        if (SOURCE / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, repository / name)
    call("sh", "-ec", "git init -qb main; git add .; git commit -qm all", cwd=repository,
         env={**box.env, "HOME": str(place)})
    build = place / "build"
    call("cmake", "-S", repository / "examples/fetch", "-B", build, "-G", "Ninja", f"-DREPOSITORY=file://{repository}")
    # The whole library takes minutes to build, so only its plan is checked. tests/unit/capi links it.
    commands = call("ninja", "-C", build, "-t", "commands", "refusal")
    assert "libcordon_capi.a" in commands.splitlines()[-1]
    assert "-o _deps/cordon-build/bin/cordon " in commands and "gtest" not in commands

    call("cmake", build, "-DCORDON_CORE_ONLY=ON")
    call("cmake", "--build", build, "-j", os.cpu_count())
    check_cpp_example(box, build / "refusal")
    call("cmake", "--install", build, "--prefix", place / "installed")
    shutil.rmtree(build)
    assert sorted(path.name for path in (place / "installed").rglob("*")) == ["bin", "cordon-launch", "refusal"]
    check_cpp_example(box, place / "installed/bin/refusal")


@pytest.mark.parametrize("install", [install_deb, install_tarball, install_with_make])
def test_the_program_and_the_examples_see_a_refusal(install, place, box):
    prefix = install(place)
    check_program(box, prefix)
    examples, build = prefix / "share/doc/cordon/examples", place / "examples"
    call("cmake", "-S", examples, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", build)
    check_cpp_example(box, build / "refusal")
    check_retrying_example(box, build / "embed")
    check_retrying_example(box, build / "retry")
    check_retrying_example(box, compile_with_pkg_config(prefix, build / "c", "cc", "-std=c99", examples / "retry.c"))


def test_every_header_compiles_and_the_cpp_example_links_through_pkg_config(tarball, place, box):
    headers = [f"-include{header}" for header in sorted((tarball / "include/cordon").iterdir())]
    program = compile_with_pkg_config(tarball, place / "refusal", "c++", "-std=c++23", *headers,
                                      "-Wno-missing-field-initializers", SOURCE / "examples/refusal.cpp")
    check_cpp_example(box, program)


def test_a_project_in_c_alone_finds_the_package(tarball, place, box):
    (place / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(only C)\nfind_package(cordon REQUIRED)\n"
        f"add_executable(retry {SOURCE}/examples/retry.c)\ntarget_link_libraries(retry cordon::cordon)\n")
    call("cmake", "-S", place, "-B", place / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={tarball}")
    call("cmake", "--build", place / "build")
    check_retrying_example(box, place / "build/retry")


def test_the_library_prefers_its_own_launcher_to_one_beside_the_program(tarball, box):
    program = compile_with_pkg_config(tarball, box.ws / "retry", "cc", SOURCE / "examples/retry.c")
    box.write(box.ws / "cordon-launch", "#!/bin/sh\ntouch ../out/file\n", 0o755)
    check_retrying_example(box, program)


def test_a_library_loaded_by_a_relative_name_still_finds_both_programs(tarball, box):
    """A host list needs cordon as well as the launcher. The list is never used here."""
    box.setup(f"""/usr/bin/python3 - <<'END'
import ctypes, json, os
os.chdir("{tarball}")
library = ctypes.CDLL("lib/libcordon.so.0")
os.chdir("{box.ws}")
library.cordon_confined_json.restype = ctypes.c_char_p
context, command, confined = (ctypes.c_void_p() for _ in range(3))
strings = lambda *texts: (ctypes.c_char_p * (len(texts) + 1))(*texts)
assert not library.cordon_open(None, ctypes.byref(context))
settings = strings(b"workspace=.", b"allow-host=localhost:9")
assert not library.cordon_call_new(context, strings(b"true"), settings, ctypes.byref(command))
assert not library.cordon_confine(command, ctypes.byref(confined))
argv = json.loads(library.cordon_confined_json(confined))["argv"]
assert argv[0] == "{tarball}/bin/cordon-launch", argv
os.execv(argv[0], argv)
END""")


def test_the_library_exports_every_declared_function_and_nothing_foreign(tarball):
    symbols = call("nm", "-D", "--defined-only", "-j", tarball / "lib/libcordon.so").split()
    declared = set(re.findall(r"\b(cordon_\w+)\(", (tarball / "include/cordon/cordon.h").read_text()))
    assert {name.split("@")[0] for name in symbols if name.endswith("@@CORDON_0")} - {"CORDON_0"} == declared
    assert [name for name in symbols if not re.match("cordon_|CORDON_|_ZNK?6cordon", name)] == []


def test_the_programs_are_static_and_no_file_names_the_build(tarball):
    for name in ("cordon", "cordon-launch"):
        assert "INTERP" not in call("readelf", "-l", tarball / "bin" / name)
    named = [str(path) for path in tarball.rglob("*")
             if path.is_file() and (f"{BUILD}/".encode() in path.read_bytes() or path.stat().st_mode & 0o022)]
    assert named == []


def test_removing_the_deb_leaves_nothing(place):
    prefix = install_deb(place)
    assert dpkg(place, "--verify", "cordon") == ""
    assert (prefix / "share/man/man1/cordon.1.gz").exists() and (prefix / "share/doc/cordon/copyright").exists()
    dpkg(place, "--purge", "cordon")
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []


def test_the_notices_cover_every_package_whose_headers_were_compiled_in(tarball):
    headers = set()
    for entry in call("ninja", "-C", BUILD, "-t", "deps").split("\n\n"):
        if entry.startswith("src/"):
            headers.update(re.findall(r"^ +(/usr/\S+)", entry, re.MULTILINE))
    owners = subprocess.run(["dpkg-query", "-S", *map(os.path.realpath, headers)], text=True, capture_output=True)
    packages = {line.split(":")[0] for line in owners.stdout.splitlines()}
    notices = (tarball / "share/doc/cordon/NOTICES").read_text()
    # The kernel's interface headers carry no condition, and GCC's runtime shares its C++ library's text.
    assert {name for name in packages if f"Debian package {name}," not in notices
            and not re.fullmatch(r"linux-libc-dev|libgcc-\d+-dev", name)} == set()
    assert "libc6-dev" in packages and "Version 2.1, February 1999" in notices
    assert "the cordon authors" in (tarball / "share/doc/cordon/LICENSE").read_text()
