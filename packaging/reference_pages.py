"""usage: reference_pages.py BIN_DIRECTORY OUTPUT_DIRECTORY

Writes the reference pages that come from the settings table, the program's help and the list of error codes.
"""
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from help_files import Command, Option, read_commands

CODES = Path(__file__).parents[1] / "include/cordon/error.hpp"
NOTICE = "<!-- Made by `make reference`. Do not edit. -->"

ABOUT_SETTINGS = """\
These settings say what a command may do. Give one as a key in the config or in a preset, or as a flag:

```sh
cordon run --hide @credentials --no-undo -- make test
```

A flag outranks a preset, and a preset outranks the config's top level. A later value replaces an earlier one, and lists
add up. In a session, a flag can only take access away.

The libraries use the flags' names, as in `allow-host=@npm` for C. Under `cordon agent`, `ask` is on by default.
"""
APPROVAL = ["`approval`", "", '`"ask"`', '`"never"` rejects every request for more access']
ABOUT_COMMANDS = """\
`cordon COMMAND --help` and `man cordon` explain each command's arguments, with examples. Most commands also take
`--config FILE`, and "settings" stands for the flags of the [settings](settings.md).
"""
ABOUT_CODES = """\
When cordon refuses a call or fails, its error has one of these codes and a message for a person. A command that runs
and fails is not an error. Codes keep their meaning, but later releases may add more.
"""


class Setting(NamedTuple):
    key: str
    flag: str
    value: str
    default: str
    summary: str


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def table(headings: list[str], rows: list[list[str]]) -> Iterator[str]:
    yield f"| {' | '.join(headings)} |"
    yield "|" + "---|" * len(headings)
    for row in rows:
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
    yield ""


def option_row(option: Option) -> list[str]:
    return [", ".join(code(f"{name} {option.value}".strip()) for name in option.names), option.summary]


def settings_page(settings: list[Setting], options: dict[str, Option]) -> Iterator[str]:
    yield from ["# Settings", "", ABOUT_SETTINGS]
    rows = [[code(each.key), option_row(options[each.flag])[0] if each.flag else "", code(each.default),
             each.summary.replace(" (the default)", "").removesuffix("; repeatable")] for each in settings]
    yield from table(["Key", "Flag", "Default", "Meaning"], [*rows, APPROVAL])


def commands_page(commands: list[Command], setting_options: list[Option]) -> Iterator[str]:
    def flags_of(command: Command) -> str:
        takes_settings = all(option in command.options for option in setting_options)
        own = [option for option in command.options if not (takes_settings and option in setting_options)]
        names = [code(name) for option in own for name in option.names if name not in ("--help", "--config")]
        return ", ".join(["settings"] * takes_settings + names)

    yield from ["# Commands", "", ABOUT_COMMANDS]
    yield from table(["Command", "Purpose", "Flags"],
                     [[code(" ".join(each.path)), each.summary.split(". ")[0].rstrip("."), flags_of(each)]
                      for each in commands])


def codes_page(header: str) -> Iterator[str]:
    yield from ["# Error codes", "", ABOUT_CODES]
    parts = re.split(r"^// (.*)\n", header[header.index("namespace codes {"):], flags=re.MULTILINE)
    for title, text in zip(parts[1::2], parts[2::2]):
        rows = [[code(name), " ".join(comment.replace("///", "").split())]
                for comment, name in re.findall(r'((?:^///.*\n)*)inline [^"]*"(\w+)"', text, re.MULTILINE)]
        if unexplained := [name for name, meaning in rows if not meaning]:
            sys.exit(f"{CODES}: {unexplained[0]} needs a comment that says what it means")
        yield from [f"## {title}", "", *table(["Code", "Meaning"], rows)]


def main(programs: str, output: str) -> None:
    listed = subprocess.check_output([Path(programs, "list-settings")], text=True)
    settings = [Setting(*line.split("\t")) for line in listed.splitlines()]
    commands = [each for each in read_commands([str(Path(programs, "cordon"))], []) if not each.children]
    run = next(command for command in commands if command.path == ["run"])
    options = {option.names[0]: option for option in run.options}
    pages = {"settings": settings_page(settings, options),
             "commands": commands_page(commands, [options[each.flag] for each in settings if each.flag]),
             "codes": codes_page(CODES.read_text())}
    Path(output).mkdir(parents=True, exist_ok=True)
    for name, lines in pages.items():
        Path(output, f"{name}.md").write_text("\n".join([NOTICE, *lines]))


if __name__ == "__main__":
    main(*sys.argv[1:])
