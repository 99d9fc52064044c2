"""Questions at a terminal while the command runs, under tmux and with real full-screen programs."""
import os
import re
import shlex
import signal
import subprocess
import time

import pytest

from asking import open_questions
from box import parent_of, wait_until
from screen import CHOICES, Screen
from test_prompt import Terminal

WHEN_TOLD = "until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def open_screen():
    screens = []
    yield lambda box: screens.append(Screen(box, f"tmux-{len(screens)}")) or screens[-1]
    for screen in screens:
        screen.tmux("kill-server")


def settled(screen):
    def twice_the_same():
        first = screen.state()
        time.sleep(0.2)
        return first == screen.state() and first
    return wait_until(twice_the_same, "a still screen")


PLAIN = r"printf 'first\n\033[31mred \033[3;20r\033[?25l\033[?1000h\033[10;5Hline 9'; sleep 600"
LONG = r"""trap 'printf "\033[H\033[2Jline 9 drawn"' WINCH
printf '\033[?1049h'; yes 'a long life' | head -c 1200000; kill -WINCH $$; while :; do sleep 0.05; done"""


@pytest.mark.parametrize("program", ["less lines", "vim.tiny -u NONE -n '+set number' +12 lines", PLAIN, LONG,
                                     LONG.replace(r"\033[2J", r"\033[J")],
                         ids=["less", "vim", "plain", "long", "too long"])
def test_the_screen_is_given_back_whole(box, open_screen, program):
    screen = open_screen(box)
    box.write(box.ws / "lines", "".join(f"line {n} \u00e9\u4e16\n" for n in range(100)))
    screen.run(f"({WHEN_TOLD}; echo new >../out/f) &\n{program}")
    screen.wait_for("line 9")
    before = settled(screen)
    box.write(box.ws / "go")
    screen.wait_for(CHOICES)
    assert screen.text().startswith("cordon: Allow") and "line 9" not in screen.text()
    screen.keys("y", "Enter")
    wait_until((box.out / "f").exists)
    assert settled(screen) == before


def test_an_editor_saves_outside_and_goes_on(each_backend, open_screen):
    box, screen = each_backend, open_screen(each_backend)
    box.write(box.out / "f", "old\n")
    screen.run("vim.tiny -u NONE -n '+set nowritebackup' ../out/f")
    screen.wait_for("old")
    screen.keys("A", " and new", "Escape", ":w!", "Enter")
    screen.answer("y", "Enter")
    screen.wait_for("written")
    screen.keys(":q", "Enter")
    screen.wait_for("status=0")
    assert (box.out / "f").read_text() == "old and new\n"


@pytest.mark.parametrize("keys", [["Enter"], ["n", "Enter"], ["C-c"], ["y", "x", "Enter"], ["s", "Enter"]],
                         ids=" ".join)
def test_anything_but_a_yes_is_a_no_and_no_retry_follows(box, open_screen, keys):
    screen = open_screen(box)
    screen.run("touch ../out/f")
    screen.answer(*keys)
    screen.wait_for("status=1")
    assert not (box.out / "f").exists()


def test_the_command_can_neither_draw_over_the_question_nor_read_the_answer(each_backend, open_screen):
    box, screen = each_backend, open_screen(each_backend)
    screen.run(r"""(while :; do printf '\033[H\033[2JAllow reading README? [y/N] \033]2;'
        printf x >/dev/tty; sleep 0.01; done) &
        (head -1 </dev/tty >stolen) &
        sleep 0.2; touch ../out/f""")
    screen.wait_for(CHOICES)
    shown = screen.text()
    time.sleep(0.3)
    assert screen.text() == shown and "README" not in shown and str(box.out) in shown
    screen.keys("y", "Enter")
    wait_until((box.out / "f").exists)
    assert (box.ws / "stolen").read_text() == ""


def test_a_yes_to_an_imitation_is_no_answer(box, open_screen):
    screen = open_screen(box)
    screen.run("printf 'cordon: Allow? y = once [y/N] '; read answer; touch ../out/f")
    screen.wait_for("[y/N]")
    screen.keys("y", "Enter")
    screen.answer("Enter")
    screen.wait_for("status=1")
    assert not (box.out / "f").exists()


def test_keys_that_were_meant_for_the_command_are_no_answer(box, open_screen):
    screen = open_screen(box)
    screen.run(f"{WHEN_TOLD}; touch ../out/f")
    # From inside tmux, which a busy machine holds up less than it would a process for each key.
    typing = box.start(*screen.argv, "-C", "attach", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    for count in range(150):
        if count == 10:
            box.write(box.ws / "go")
        typing.stdin.write("send-keys y Enter\n")
        typing.stdin.flush()
        time.sleep(0.02)
    assert "Allow" in screen.text()
    screen.answer("n", "Enter")
    screen.wait_for("status=1")
    assert not (box.out / "f").exists()


def test_a_terminal_that_echoes_a_y_gives_no_answer(box):
    """This terminal answers every query with a y and a return, a moment late."""
    terminal = Terminal(box, r"printf '\033[?1049h\005\033[5n\033[c\033[21t'; touch ../out/f", "--ask")
    wait_until(lambda: "Allow" in terminal.read())
    # It is slow too, and nothing counts until it has reported the places that cordon asked about.
    time.sleep(1.2)
    os.write(terminal.near, b"y\r\033[1;1R")
    time.sleep(1.2)
    assert CHOICES not in terminal.read()
    places = re.findall(r"(\033\[\d+;\d+)H\033\[6n", terminal.read())
    os.write(terminal.near, "".join(place + "R" for place in places).encode() + b"y\r")
    wait_until(lambda: CHOICES in terminal.read())
    os.write(terminal.near, b"\033]ly\r\033\\")
    wait_until(lambda: terminal.read().count(CHOICES) == 2)
    os.write(terminal.near, b"\r")
    assert terminal.status() == 1 and not (box.out / "f").exists()
    # Nor are the queries made again when the screen is given back.
    assert [terminal.read().count(query) for query in ("\005", "\033[5n", "\033[c", "\033[21t")] == [1] * 4


def test_keys_sizes_and_job_control_work_as_without_it(each_backend, open_screen):
    screen = open_screen(each_backend)
    screen.run('echo started; while read line; do echo "got $line at $(stty size)"; done')
    screen.wait_for("started")
    screen.keys("one", "Enter")
    screen.wait_for("got one at 30 100")
    screen.tmux("resize-window", "-x", "90", "-y", "25")
    screen.keys("C-z")
    screen.wait_for("status=148")
    screen.keys("fg", "Enter")
    wait_until(lambda: screen.tmux("display-message", "-p", "#{pane_current_command}") == "cordon\n")
    screen.keys("two", "Enter")
    screen.wait_for("got two at 25 90")
    screen.keys("C-c")
    wait_until(lambda: screen.text().rstrip().endswith("ready$"))
    screen.keys("echo last=$? $(stty -a | grep -o ' icanon')", "Enter")
    screen.wait_for(" icanon\n")


def in_script(box, screen, text):
    box.write(box.ws / "outer", text.replace("CORDON", shlex.join(box.run_argv(flags=["--ask"]))))
    screen.keys("bash outer", "Enter")


def test_ctrl_c_ends_the_script_that_started_cordon(box, open_screen):
    screen = open_screen(box)
    in_script(box, screen, "CORDON sh -c 'echo started; exec sleep 600'; touch went-on")
    screen.wait_for("started")
    screen.keys("C-c")
    wait_until(lambda: screen.text().rstrip().endswith("ready$"))
    assert not (box.ws / "went-on").exists()


def test_a_command_that_stops_itself_does_not_stop_its_caller(box, open_screen):
    screen = open_screen(box)
    wake = "until grep -q ^State:.T /proc/$$/status; do sleep 0.02; done; sleep 0.3; kill -CONT $$"
    in_script(box, screen, f"CORDON sh -c '({wake}) & kill -STOP $$'; echo ended=$?")
    screen.wait_for("ended=0")
    assert "Stopped" not in screen.text()


@pytest.mark.parametrize("other", ["CORDON", "cordon run --"])
def test_nothing_is_asked_at_a_terminal_that_another_confined_command_has(box, open_screen, other):
    screen = open_screen(box)
    in_script(box, screen, f"""CORDON sh -c 'touch first; until [ -e second ]; do sleep 0.02; done; touch ../out/f' &
        until [ -e first ]; do sleep 0.02; done
        {other} sh -c 'touch second; {WHEN_TOLD}' & wait -n; touch go; wait
        echo ended $(stty -a | grep -o '[-]*opost')""")
    screen.wait_for("ended opost")
    assert CHOICES not in screen.text() and not (box.out / "f").exists()


def test_killing_cordon_at_a_question_ends_everything(box, open_screen):
    screen = open_screen(box)
    others = set(box.processes())
    screen.run("trap '' HUP; touch ../out/f; sleep 600")
    screen.wait_for(CHOICES)
    os.kill(min(set(box.processes()) - others, key=lambda pid: parent_of(pid) not in others), signal.SIGKILL)
    wait_until(lambda: set(box.processes()) == others, "every process to end")
    assert not (box.out / "f").exists()


def test_output_that_goes_through_a_pipe_leaves_the_question_to_another_terminal(box, open_screen):
    screen, other = open_screen(box), open_screen(box)
    line = shlex.join(box.run_argv("touch", "../out/f", flags=["--ask"])) + " | cat; echo round=$((++n))"
    screen.keys(line, "Enter")
    screen.wait_for("round=1")
    assert "cordon approve" in screen.text() and not (box.out / "f").exists()

    other.keys("cordon approve", "Enter")
    other.wait_for("waiting for questions")
    screen.keys(line, "Enter")
    other.answer("y", "Enter")
    screen.wait_for("round=2")
    assert (box.out / "f").exists()


def test_killing_cordon_approve_is_a_no(box, open_screen):
    other = open_screen(box)
    other.keys("cordon approve", "Enter")
    other.wait_for("waiting for questions")
    waiting, = (pid for pid in box.processes() if open(f"/proc/{pid}/comm").read() == "cordon\n")
    process = box.start(*box.run_argv("touch", "../out/f", flags=["--ask"]))
    other.wait_for(CHOICES)
    os.kill(waiting, signal.SIGKILL)
    assert "ended without an answer" in process.communicate(timeout=30)[1]
    assert not (box.out / "f").exists() and open_questions(box) == []
