"""Stand-ins for whoever is asked while a command waits."""
import json

from box import wait_until
from sessions import approver, succeeded

ELSEWHERE = ["--ask", "--answered-by", "cordon-approve"]


class Approver:
    """A program that keeps each request. It allows all, or else only writing `only`. `first` is shell code."""

    def __init__(self, box, word="allowed-once", only=None, first=":"):
        self.file = box.write(box.root / "requests")
        pattern = "*" if only is None else f"""*'"write":["{only}"]'*"""
        self.flags = ["--ask", *approver(box, f"""request=$(cat); printf '%s\\n' "$request" >>{self.file}; {first}
            case $request in {pattern}) echo {word};; *) echo rejected;; esac""")]

    def requests(self):
        return [json.loads(line) for line in self.file.read_text().splitlines()]

    def asked(self):
        return [entry for request in self.requests() for entries in request["widening"].values() for entry in entries]


def open_questions(box):
    return json.loads(succeeded(box.cordon("approve", "--list", "--json")))["questions"]


def next_question(box):
    return wait_until(lambda: open_questions(box), "a question")[0]


def start_waiting(box, script, *flags):
    """The process of a command that now waits for `cordon approve`, and its question."""
    return box.start(*box.run_argv("sh", "-c", script, flags=[*ELSEWHERE, *flags])), next_question(box)


def answer(box, word, script, *flags):
    """Runs shell code, and answers its one question. Returns the exit status."""
    process, question = start_waiting(box, script, *flags)
    succeeded(box.cordon("approve", question["id"], word))
    process.communicate(timeout=30)
    return process.returncode
