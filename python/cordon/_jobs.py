"""A command in the background."""
import os
import threading
from collections.abc import Callable

from ._calls import Stream
from ._results import CordonError, Result

_MAX_UNREAD_BYTES = 16 << 20


class Job:
    """A command that runs until it ends, is killed, or this program exits. Leaving a `with` block kills it.

    It keeps the last 16 MiB of each stream that have not been read. If it could not start, `wait` raises why.
    """

    def __init__(self, make_stream: Callable[[int | None], Stream], stdin: bool) -> None:
        self._changed = threading.Condition()
        self._unread = {"stdout": bytearray(), "stderr": bytearray()}
        self._ending: Result | BaseException | None = None
        ends = os.pipe() if stdin else None
        self._input = open(ends[1], "wb") if ends else None
        self._command_input = open(ends[0], "rb") if ends else None
        self._stream = make_stream(ends[0] if ends else None)
        threading.Thread(target=self._follow, name="cordon-job", daemon=True).start()

    @property
    def running(self) -> bool:
        return self._ending is None

    def read(self, timeout: float | None = 0) -> tuple[bytes, bytes]:
        """The stdout and stderr since the last time. Waits up to `timeout` seconds for some, or for the end."""
        with self._changed:
            self._changed.wait_for(lambda: any(self._unread.values()) or not self.running, timeout)
            taken = bytes(self._unread["stdout"]), bytes(self._unread["stderr"])
            for kept in self._unread.values():
                kept.clear()
        return taken

    def write(self, data: str | bytes) -> None:
        """Raises BrokenPipeError if the job has ended."""
        if self._input is None:
            raise CordonError("USAGE", "the job's input is closed; start it with stdin=True")
        left = memoryview(data.encode() if isinstance(data, str) else data)
        while left:
            left = left[os.write(self._input.fileno(), left):]

    def close_input(self) -> None:
        if self._input is not None:
            self._input.close()
            self._input = None

    def wait(self, timeout: float | None = None) -> Result:
        """The result has no output; `read` has that. Raises TimeoutError if the job runs on."""
        with self._changed:
            self._changed.wait_for(lambda: not self.running, timeout)
        if self._ending is None:
            raise TimeoutError("the job is still running")
        if isinstance(self._ending, BaseException):
            raise self._ending
        return self._ending

    def kill(self) -> None:
        """Sends TERM and then KILL to all its processes, and returns when they have ended."""
        self._stream._worker.cancel()
        with self._changed:
            self._changed.wait_for(lambda: not self.running)

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.kill()
        self.close_input()

    def _follow(self) -> None:
        ending: Result | BaseException
        try:
            with self._stream as stream:
                for name, data in stream:
                    with self._changed:
                        self._unread[name] += data
                        del self._unread[name][:-_MAX_UNREAD_BYTES]
                        self._changed.notify_all()
            ending = stream.result
        except BaseException as error:
            ending = error
        if self._command_input is not None:
            self._command_input.close()
        with self._changed:
            self._ending = ending
            self._changed.notify_all()
