"""One command. The library runs it on a thread of its own, and the caller's thread or task takes its events.

So the caller's code never runs below a C frame, where an exception or Ctrl-C would be lost.
"""
import asyncio
import atexit
import ctypes
import inspect
import os
import queue
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ctypes import c_void_p
from typing import TypeAlias

from ._library import (ApprovalCallback, OutputCallback, Setting, Word, c_list, c_settings, check, library, parse,
                       produce)
from ._questions import Answer, Question, QuestionHandler
from ._results import CordonError, Output, Result

Event: TypeAlias = Output | Question | Result | Exception

_STDOUT, _STDERR = 1, 2
# With more pieces of output than this unread, the command waits.
_MAX_UNREAD = 16


def _feed(descriptor: int, data: bytes) -> None:
    # A command need not read its input.
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(data)


def _read_result(result: c_void_p) -> Result:
    def output(stream: int) -> bytes:
        size = ctypes.c_size_t()
        start = library.cordon_result_output(result, stream, ctypes.byref(size))
        return ctypes.string_at(start, size.value)

    report = parse(library.cordon_result_json(result))
    return Result(report.get("exit_code"), report.get("signal"), report.get("timed_out", False),
                  report.get("limit_exceeded"),
                  output(_STDOUT), output(_STDERR), report["sandbox"], report.get("changes"), report)


class Worker(threading.Thread):
    """Posts any number of outputs and questions, and then one result or exception."""

    post: Callable[[Event], None]

    def __init__(self, context: c_void_p, argv: Sequence[Word], settings: Mapping[str, Setting],
                 stdin: str | bytes | None, *, streams: bool, asks: bool) -> None:
        super().__init__(name="cordon", daemon=True)
        if isinstance(argv, (str, bytes)):
            raise CordonError("USAGE", "the command must be a list of strings; for shell code, use ['sh', '-c', CODE]")
        if not isinstance(stdin, str | bytes | None):
            raise CordonError("USAGE", f"'input' must be str or bytes, not {type(stdin).__name__}")
        self.room = threading.Semaphore(_MAX_UNREAD)
        self._opened, self._argv, self._settings = context, c_list(argv), dict(settings)
        self._stdin = stdin.encode() if isinstance(stdin, str) else stdin
        self._streams, self._asks = streams, asks
        self._call: c_void_p | None = None
        self._cancelled = False

    def cancel(self) -> None:
        self._cancelled = True
        self.room.release()
        library.cordon_call_cancel(self._call)

    def run(self) -> None:
        ending: Event
        try:
            with ExitStack() as cleanup:
                ending = self._perform(cleanup)
        except Exception as error:
            ending = error
        self._call = None
        self.post(ending)

    def _perform(self, cleanup: ExitStack) -> Result:
        if self._stdin is not None:
            reading, writing = os.pipe()
            cleanup.callback(os.close, reading)
            threading.Thread(target=_feed, args=(writing, self._stdin), daemon=True).start()
            self._settings["input_fd"] = reading
        call = self._call = produce(library.cordon_call_new, library.cordon_call_free, self._opened, self._argv,
                                    c_settings(self._settings))
        if self._cancelled:
            self.cancel()
        on_output, on_approval = OutputCallback(self._on_output), ApprovalCallback(self._on_approval)
        if self._streams:
            check(library.cordon_call_on_output(call, on_output, None))
        if self._asks:
            check(library.cordon_call_on_approval(call, on_approval, None))
        return _read_result(self._work(call))

    def _work(self, call: c_void_p) -> c_void_p:
        return produce(library.cordon_run, library.cordon_result_free, call)

    def _on_output(self, _user: None, stream: int, start: int, size: int) -> None:
        if not self._cancelled:
            self.room.acquire()
            self.post(Output("stdout" if stream == _STDOUT else "stderr", ctypes.string_at(start, size)))

    def _on_approval(self, _user: None, address: int) -> int:
        # After an exception, ctypes would return an arbitrary number, which could be a yes.
        try:
            question = Question(c_void_p(address))
            self.post(question)
            return question._wait(c_void_p(address)).value
        except BaseException:
            return Answer.CANCEL.value


class FileWorker(Worker):
    """Performs a file operation in place of a command."""

    def __init__(self, context: c_void_p, words: Sequence[Word], settings: Mapping[str, Setting], data: bytes,
                 *, asks: bool) -> None:
        super().__init__(context, words, settings, None, streams=False, asks=asks)
        self._data = data

    def _work(self, call: c_void_p) -> c_void_p:
        size = ctypes.c_size_t(len(self._data))
        return produce(library.cordon_file, library.cordon_result_free, call, self._data, size)


@atexit.register
def _end_workers() -> None:
    """A callback into an interpreter that is shutting down would abort the process."""
    workers = [thread for thread in threading.enumerate() if isinstance(thread, Worker)]
    for worker in workers:
        worker.cancel()
    for worker in workers:
        worker.join()


class Stream:
    """A running command. Enter it with `with` or `async with`, and iterate over its output in the same way.

    Leaving it early ends the command, with all its processes, and waits for that.
    """

    def __init__(self, worker: Worker, on_question: QuestionHandler | None) -> None:
        self._worker, self._on_question = worker, on_question
        self._events: queue.SimpleQueue[Event] | asyncio.Queue[Event] | None = None
        self._ending: Result | Exception | None = None

    @property
    def result(self) -> Result:
        """Available once all the output has been read."""
        if not isinstance(self._ending, Result):
            raise RuntimeError("there is no result until all the output has been read")
        return self._ending

    def __enter__(self) -> "Stream":
        self._events = queue.SimpleQueue()
        self._start(self._events.put)
        return self

    def __iter__(self) -> Iterator[Output]:
        if not isinstance(self._events, queue.SimpleQueue):
            raise RuntimeError("'for' needs a stream that was entered with 'with'")
        while self._ending is None:
            event = self._take(self._events.get())
            if isinstance(event, Output):
                yield event
            elif isinstance(event, Question):
                with self._abandoned_on_error():
                    event._answer(self._ask(event))

    def __exit__(self, *_exception: object) -> None:
        self._abandon()
        self._worker.join()

    async def __aenter__(self) -> "Stream":
        events = self._events = asyncio.Queue[Event]()
        loop = asyncio.get_running_loop()
        self._ended = asyncio.Event()

        def post(event: Event) -> None:
            # The loop may have been closed.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(events.put_nowait, event)
                if isinstance(event, (Result, Exception)):
                    loop.call_soon_threadsafe(self._ended.set)

        self._start(post)
        return self

    async def __aiter__(self) -> AsyncIterator[Output]:
        if not isinstance(self._events, asyncio.Queue):
            raise RuntimeError("'async for' needs a stream that was entered with 'async with'")
        while self._ending is None:
            event = self._take(await self._events.get())
            if isinstance(event, Output):
                yield event
            elif isinstance(event, Question):
                with self._abandoned_on_error():
                    await self._ask_async(event)

    async def __aexit__(self, *_exception: object) -> None:
        self._abandon()
        await self._ended.wait()

    def _start(self, post: Callable[[Event], None]) -> None:
        self._worker.post = post
        try:
            self._worker.start()
        except BaseException:
            # After Ctrl-C here, the thread may run although __exit__ never will.
            self._worker.cancel()
            raise

    def _abandon(self) -> None:
        if self._ending is None:
            self._ending = CordonError("CANCELLED", "the call was cancelled")
            self._worker.cancel()

    @contextmanager
    def _abandoned_on_error(self) -> Iterator[None]:
        """Otherwise a caller that caught the error and read on would wait for an answer that never comes."""
        try:
            yield
        except BaseException:
            self._abandon()
            raise

    def _take(self, event: Event) -> Event:
        if isinstance(event, Output):
            self._worker.room.release()
        if isinstance(event, (Result, Exception)):
            self._ending = event
        if isinstance(event, Exception):
            raise event
        return event

    def _ask(self, question: Question) -> Answer | Awaitable[Answer]:
        return Answer.CANCEL if self._on_question is None or question.withdrawn else self._on_question(question)

    async def _ask_async(self, question: Question) -> None:
        answer = self._ask(question)
        if not inspect.isawaitable(answer):
            return question._answer(answer)
        asking = asyncio.ensure_future(answer)
        try:
            await asyncio.wait([asking, asyncio.wrap_future(question._reply)], return_when=asyncio.FIRST_COMPLETED)
            if asking.done():
                question._answer(asking.result())
        finally:
            asking.cancel()
