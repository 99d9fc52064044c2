"""A workspace with a policy, and the same with a stored session."""
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._calls import Stream, Worker
from ._library import Setting, Word, c_settings, c_string, check, library, parse, produce, produce_text
from ._questions import QuestionHandler
from ._results import CordonError, Result, Step, UndoResult

_FOR_THE_CONTEXT = ("config", "backend", "launcher", "approver", "answered_by", "announce")
_FOR_A_NEW_SESSION = ("workspace", "target", "mode", "approval", "preset", "parent", "fork")
_FOR_STEPS = ("workspace", "session", "target")
_MAX_NAMED_CONFLICTS = 20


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


class Sandbox:
    """Runs commands in a workspace. Settings are cordon's flags, with underscores; a call can add its own.

    Keep it, since it probes the backends only once. Any thread or task may use it, and several at once.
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
        """Gives the output as it comes, and keeps none."""
        return self._call(argv, input, on_question, settings, streams=True)

    def history(self) -> list[Step]:
        """The workspace's steps, newest first, with counts but no paths."""
        steps: list[Step] = self._about_steps(library.cordon_history)["steps"]
        return steps

    def changes(self, step: int | None = None) -> Step:
        """One step with all its paths: by default the newest that is not undone."""
        found: Step = self._about_steps(library.cordon_changes, step=step)
        return found

    def undo(self, step: int | None = None, *, since: bool = False, paths: Sequence[Word] | None = None,
             force: bool = False) -> UndoResult:
        """Takes a step back, and with `since` every later one. Relative `paths` start at the workspace."""
        if paths is not None and not paths:
            raise CordonError("USAGE", "'paths' is empty; leave it out to restore the whole step")
        return self._restore(step=step, since=since, path=paths, force=force)

    def redo(self, step: int | None = None, *, force: bool = False) -> UndoResult:
        """Takes an undo back: by default the last."""
        return self._restore(step=step, redo=True, force=force)

    def _call(self, argv: Sequence[Word], stdin: str | bytes | None, on_question: QuestionHandler | None,
              settings: Mapping[str, Setting], *, streams: bool) -> Stream:
        handler = on_question or self._on_question
        return Stream(Worker(self._context, argv, _merged(self._settings, settings), stdin, streams=streams,
                             asks=handler is not None), handler)

    def _about_steps(self, function: Callable[..., int | None], **settings: Setting) -> Any:
        place = {name: self._settings.get(name) for name in _FOR_STEPS}
        return parse(produce_text(function, self._context, c_settings(place | settings)))

    def _restore(self, **settings: Setting) -> UndoResult:
        done = self._about_steps(library.cordon_undo, **settings)
        if conflicts := done["conflicts"]:
            named = ", ".join(map(repr, conflicts[:_MAX_NAMED_CONFLICTS]))
            more = f" and {len(conflicts) - _MAX_NAMED_CONFLICTS} more" if conflicts[_MAX_NAMED_CONFLICTS:] else ""
            raise CordonError("UNDO_CONFLICT", f"nothing was done, because {named}{more} changed since step "
                                               f"{done['blocked_step']}; force=True overwrites that")
        return UndoResult(steps=done["steps"], changes=done["changes"], not_restored=done["not_restored"])


class Session(Sandbox):
    """A sandbox with a stored policy and a log, which escalations and lasting processes need.

    Give a workspace or a `parent` to start one, or an `id` to carry one on. A new one stores `target`, `mode`,
    `preset` and `approval`. Other settings apply to this object's calls, and can only take access away.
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
