"""A workspace with a policy, and the same with a stored session."""
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._calls import FileWorker, Stream, Worker
from ._files import Files
from ._jobs import Job
from ._library import Setting, Word, c_settings, c_string, check, library, parse, produce, produce_text
from ._questions import QuestionHandler
from ._results import CordonError, NetChanges, PruneResult, Result, Step, UndoConflict, UndoResult

_FOR_THE_CONTEXT = ("config", "backend", "launcher", "approver", "answered_by", "announce")
_FOR_A_NEW_SESSION = ("workspace", "target", "mode", "approval", "preset", "parent", "fork")
_FOR_STEPS = ("workspace", "session", "target")
_MAX_NAMED_CONFLICTS = 20

# A step's number, a range such as "3..5", or a list of both.
Steps = int | str | Sequence[int | str]


def _take(settings: dict[str, Setting], names: Sequence[str]) -> dict[str, Setting]:
    return {name: settings.pop(name) for name in names if name in settings}


def _merged(standing: Mapping[str, Setting], own: Mapping[str, Setting]) -> dict[str, Setting]:
    """Lists add up, so that a call which hides one more path does not reveal the others."""
    merged: dict[str, Any] = dict(standing)
    for name, value in own.items():
        if value is None:
            continue
        before = merged.get(name)
        is_list = name in ("hide", "protect") or any(isinstance(each, (list, tuple)) for each in (before, value))
        merged[name] = [before, value] if is_list and before is not None else value
    return merged


def _refuse_empty(**lists: object) -> None:
    """To the library an empty list is no list, which would choose something else."""
    for name, value in lists.items():
        if isinstance(value, Sequence) and not value:
            raise CordonError("USAGE", f"'{name}' is empty; name something, or leave it out")


def _conflict(done: Mapping[str, Any]) -> UndoConflict:
    conflicts = dict(zip(done["conflicts"], done["conflict_reasons"]))
    named = [f"{path!r} {reason}" for path, reason in list(conflicts.items())[:_MAX_NAMED_CONFLICTS]]
    if len(conflicts) > len(named):
        named.append(f"and {len(conflicts) - len(named)} more")
    advice = ". force=True overwrites them" if done["can_force"] else ""
    return UndoConflict(f"nothing was done, because later changes are in the way: {'; '.join(named)}{advice}",
                        conflicts, done["can_force"])


class Sandbox(Files):
    """Runs commands in a workspace. Settings are cordon's flags, with underscores; a call can add its own.

    Keep it, since it probes the backends only once. Any thread or task may use it, and several at once.

    A call's lists add to the sandbox's, and its other values replace them. A call also takes `cwd`, and `env`, which is
    the command's whole environment. `config`, `backend`, `launcher`, `approver` and `answered_by` are only for here.

    `on_question` runs in the caller's thread or task, and can be async. An exception in it, or Ctrl-C, ends the command
    with all its processes. The methods for files, undo and sessions block, so under asyncio use `asyncio.to_thread`.
    """

    def __init__(self, workspace: Word | None, *, on_question: QuestionHandler | None = None,
                 **settings: Setting) -> None:
        self._context = produce(library.cordon_open, library.cordon_close,
                                c_settings(_take(settings, _FOR_THE_CONTEXT)))
        self._settings: dict[str, Setting] = {"workspace": workspace, **settings}
        self._on_question = on_question

    def run(self, argv: Sequence[Word], *, input: str | bytes | None = None,
            on_question: QuestionHandler | None = None, **settings: Setting) -> Result:
        """Runs the command to its end. The result has the first 16 MiB of each stream."""
        with self._call(argv, input, on_question, settings, streams=False) as call:
            for _ in call:
                pass
        return call.result

    async def run_async(self, argv: Sequence[Word], *, input: str | bytes | None = None,
                        on_question: QuestionHandler | None = None, **settings: Setting) -> Result:
        """As `run`. Cancelling it ends the command, with all its processes."""
        async with self._call(argv, input, on_question, settings, streams=False) as call:
            async for _ in call:
                pass
        return call.result

    def stream(self, argv: Sequence[Word], *, input: str | bytes | None = None,
               on_question: QuestionHandler | None = None, **settings: Setting) -> Stream:
        """Gives the output as it comes, and keeps none. Leaving the stream early ends the command.

            with sandbox.stream(["make", "test"]) as stream:    # or async with
                for name, data in stream:                       # name is "stdout" or "stderr"
                    print(name, data)
        """
        return self._call(argv, input, on_question, settings, streams=True)

    def start(self, argv: Sequence[Word], *, stdin: bool = False, on_question: QuestionHandler | None = None,
              **settings: Setting) -> Job:
        """Starts the command in the background. With `stdin`, the job takes `write`.

        `on_question` runs on the job's thread. Under a session, what the command leaves behind runs on until `stop`.
        """
        if "session" in self._settings:
            settings = {"keep_running": True, **settings}
        return Job(lambda given: self._call(argv, None, on_question, {**settings, "input_fd": given}, streams=True),
                   stdin)

    def history(self, *, paths: Sequence[Word] | None = None, session: str | None = None,
                limit: int | None = None) -> list[Step]:
        """The project's steps, newest first, with counts but no paths. The arguments leave some out."""
        _refuse_empty(paths=paths)
        steps: list[Step] = self._about_steps(library.cordon_history, path=paths, of_session=session,
                                              limit=limit)["steps"]
        return steps

    def changes(self, step: int | None = None) -> Step:
        """One step with all its paths: by default the newest that is not undone."""
        found: Step = self._about_steps(library.cordon_changes, step=step)
        return found

    def net_changes(self, step: Steps | None = None, *, since: bool = False, session: str | None = None,
                    prompt: bool = False) -> NetChanges:
        """What several steps changed in all. They are chosen as for `undo`."""
        _refuse_empty(step=step)
        found = self._about_steps(library.cordon_net_changes, step=step, since=since, of_session=session, prompt=prompt)
        return NetChanges(steps=found["steps"], changes=found["changes"])

    def undo(self, step: Steps | None = None, *, since: bool = False, session: str | None = None,
             prompt: bool = False, paths: Sequence[Word] | None = None, except_paths: Sequence[Word] | None = None,
             force: bool = False, preview: bool = False) -> UndoResult:
        """Takes steps back as one, or raises UndoConflict. Relative paths start at the workspace.

        `since` adds every later step, `session` keeps to that session's, and `prompt` takes an agent's last prompt.
        """
        _refuse_empty(step=step, paths=paths)
        return self._restore({"step": step, "since": since, "of_session": session, "prompt": prompt, "path": paths,
                              "except": except_paths, "force": force, "preview": preview})

    def redo(self, step: int | None = None, *, force: bool = False, preview: bool = False) -> UndoResult:
        """Takes back the whole of an undo: by default the last."""
        return self._restore({"step": step, "redo": True, "force": force, "preview": preview})

    def prune(self, *, force: bool = False) -> PruneResult:
        """Drops saved files that have expired or can be made again, and with `force` all this project's steps."""
        done = self._about_steps(library.cordon_prune, force=force)
        return PruneResult(freed_bytes=done["freed_bytes"], kept=done["kept"])

    def _call(self, argv: Sequence[Word], stdin: str | bytes | None, on_question: QuestionHandler | None,
              settings: Mapping[str, Setting], *, streams: bool) -> Stream:
        handler = on_question or self._on_question
        return Stream(Worker(self._context, argv, _merged(self._settings, settings), stdin, streams=streams,
                             asks=handler is not None), handler)

    def _perform(self, words: Sequence[Word], data: bytes, settings: Mapping[str, Setting]) -> Result:
        worker = FileWorker(self._context, words, _merged(self._settings, settings), data,
                            asks=self._on_question is not None)
        with Stream(worker, self._on_question) as call:
            for _ in call:
                pass
        return call.result

    def _about_steps(self, function: Callable[..., int | None], **settings: Setting) -> Any:
        place = {name: self._settings.get(name) for name in _FOR_STEPS}
        return parse(produce_text(function, self._context, c_settings(place | settings)))

    def _restore(self, settings: Mapping[str, Setting]) -> UndoResult:
        done = self._about_steps(library.cordon_undo, **settings)
        if done["conflicts"]:
            raise _conflict(done)
        return UndoResult(steps=done["steps"], changes=done["changes"], not_restored=done["not_restored"],
                          merged=done["merged"], overwritten=done["overwritten"])


class Session(Sandbox):
    """A sandbox with a stored policy and a log, which escalations and lasting processes need.

    Give a workspace or a `parent` to start one, or an `id` to carry one on. A new one stores `target`, `mode`,
    `preset` and `approval`. Other settings apply to this object's calls, and can only take access away. It undoes
    only its own steps.
    """

    def __init__(self, workspace: Word | None = None, *, id: str | None = None,
                 on_question: QuestionHandler | None = None, **settings: Setting) -> None:
        super().__init__(workspace, on_question=on_question, **settings)
        if id is None:
            id = produce_text(library.cordon_session_new, self._context,
                              c_settings(_take(self._settings, _FOR_A_NEW_SESSION)))
        self.id = id
        self._settings["session"] = id
        self._handle = (self._context, c_string(id))
        self.show()

    def set(self, *, mode: str | None = None, approval: str | None = None, preset: str | None = None) -> None:
        """Changes the policy from the next call on. For a person's use, not a tool's."""
        check(library.cordon_session_set(*self._handle,
                                         c_settings({"mode": mode, "approval": approval, "preset": preset})))

    def show(self) -> dict[str, Any]:
        """The policy and the kept grants."""
        return dict(parse(produce_text(library.cordon_session_show, *self._handle)))

    def log(self) -> list[dict[str, Any]]:
        """What ran, what was refused, and who allowed what."""
        return [parse(line) for line in produce_text(library.cordon_session_log, *self._handle).split("\n")[:-1]]

    def context(self) -> str:
        """The policy as a message for a model. It is logged if it is new."""
        return produce_text(library.cordon_session_context, *self._handle)

    def revoke(self, grant: int | str) -> None:
        """Ends a kept grant, given by its number, or "all"."""
        check(library.cordon_session_revoke(*self._handle, c_string(str(grant))))

    def stop(self) -> None:
        """Ends what its calls have left running."""
        check(library.cordon_session_stop(*self._handle))

    def remove(self) -> None:
        """Deletes the session and its log, and ends its processes."""
        check(library.cordon_session_remove(*self._handle))
