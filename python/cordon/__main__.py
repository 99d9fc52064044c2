"""The `cordon` command, and `python -m cordon`."""
import os
import signal
import sys

from ._library import PROGRAM


def main() -> None:
    # Python ignores these, and commands would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PROGRAM, [str(PROGRAM), *sys.argv[1:]])


if __name__ == "__main__":
    main()
