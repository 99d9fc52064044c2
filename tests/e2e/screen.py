"""A real terminal for a test to read and type at."""
import shlex

import pytest

from box import wait_until
from sessions import succeeded

CHOICES = "[y/p/N]"


class Screen:
    """An interactive bash in a tmux of its own."""

    def __init__(self, box, name):
        self.box, self.argv = box, ["tmux", "-f", "/dev/null", "-S", box.root / name]
        self.tmux("new-session", "-d", "-x", "100", "-y", "30", "PS1='ready$ ' exec bash --norc")
        self.wait_for("ready$")

    def tmux(self, *arguments):
        return succeeded(self.box.bare(*self.argv, *arguments, env={"SHELL": "/bin/sh"}))

    def text(self):
        return self.tmux("capture-pane", "-p")

    def state(self):
        """The cells with their colours, the cursor, and the modes that tmux tells of."""
        return self.tmux("capture-pane", "-ep"), self.tmux(
            "display-message", "-p", "#{cursor_x},#{cursor_y} #{cursor_flag} #{alternate_on} #{mouse_any_flag} "
                                     "#{scroll_region_upper}-#{scroll_region_lower} #{wrap_flag} #{keypad_flag}")

    def wait_for(self, text):
        try:
            wait_until(lambda: text in self.text(), repr(text))
        except AssertionError:
            pytest.fail(f"{text!r} never came:\n{self.text()}")

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def run(self, script, *flags):
        self.box.write(self.box.ws / "script", script)
        self.keys(shlex.join(self.box.run_argv("sh", "script", flags=["--ask", *flags])) + "; echo status=$?", "Enter")

    def answer(self, *keys):
        self.wait_for(CHOICES)
        self.keys(*keys)
