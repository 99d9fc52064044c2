"""After an undo or a redo, make builds what the sources now say."""
import pytest

from sessions import succeeded

MAKEFILE = "made: source\n\tcp source made\n"


@pytest.fixture
def project(box):
    box.write(box.ws / "Makefile", MAKEFILE)
    box.setup("echo made >.gitignore; echo old >source; touch -d '1 hour ago' source; make -s; touch -d '1 min ago' *e")
    return box


def built(box):
    box.setup("make -s")
    return (box.ws / "made").read_text()


@pytest.mark.parametrize("edit", ["echo new >source", "sed -i s/old/new/ source", "mv source kept; echo new >source"])
def test_an_edit_goes_back_after_a_build_that_stays(project, edit):
    succeeded(project.sh(edit))
    project.setup("sleep 0.02")
    assert built(project) == "new\n"
    succeeded(project.cordon("undo"))
    assert built(project) == "old\n"
    succeeded(project.cordon("redo"))
    assert built(project) == "new\n"


def test_a_build_goes_back_after_an_edit_that_stays(project):
    project.setup("echo new >source")
    succeeded(project.sh("make -s"))
    project.setup("sleep 0.02; echo unrelated >notes")
    succeeded(project.cordon("undo"))
    assert ((project.ws / "made").read_text(), built(project)) == ("old\n", "new\n")


def test_when_both_go_back_the_times_do_too(project):
    def times():
        return [(project.ws / name).stat().st_mtime_ns for name in ("source", "made")]

    before = times()
    succeeded(project.sh("echo new >source; sleep 0.02; make -s"))
    succeeded(project.cordon("undo"))
    assert times() == before


def test_a_fifo_in_the_place_of_gitignore_holds_nothing_up(project):
    succeeded(project.sh("echo new >source"))
    project.setup("rm .gitignore; mkfifo .gitignore; sleep 0.02; make -s")
    succeeded(project.cordon("undo"))
    assert built(project) == "old\n"


@pytest.mark.parametrize("edit", ["rm src/b", "mv src/b b", "mv src kept; mkdir src; echo new >src/a"])
def test_a_source_that_comes_back_is_built_in(box, edit):
    box.write(box.ws / "Makefile", "made: $(sort $(wildcard src/*))\n\tcat $^ >made\n")
    box.setup("mkdir src; echo a >src/a; echo b >src/b")
    succeeded(box.sh(edit))
    box.setup("sleep 0.02; make -s")
    succeeded(box.cordon("undo"))
    assert built(box) == "a\nb\n"


@pytest.mark.parametrize("is_ignored", [True, False])
def test_ignored_output_that_was_built_again_is_not_in_the_way(box, is_ignored):
    box.write(box.ws / "Makefile", "f.o: source\n\tcksum <source >f.o\n")
    box.setup("seq 9 >source; make -s; sleep 0.02" + "; echo '*.o' >.gitignore" * is_ignored)
    succeeded(box.sh("sed -i s/1/theirs/ source; make -s"))
    box.setup("sleep 0.02; sed -i s/9/mine/ source; make -s; sleep 0.02")
    done = box.cordon("undo")
    assert done.returncode == (0 if is_ignored else 1) and "f.o" in done.stderr
    if is_ignored:
        assert (box.ws / "source").read_text().split() == [*"12345678", "mine"]
        box.setup("make -s; cksum <source | cmp - f.o")


def test_force_brings_back_a_file_that_was_taken_for_build_output(box):
    box.setup("mkdir build; echo mine >build/notes; echo build >.gitignore")
    succeeded(box.sh("rm -r build"))
    box.setup("sleep 0.02; mkdir build; echo new >build/notes")
    assert "redo and then undo with --force" in box.cordon("undo").stderr
    succeeded(box.cordon("redo"))
    succeeded(box.cordon("undo", "--force"))
    assert (box.ws / "build/notes").read_text() == "mine\n"
