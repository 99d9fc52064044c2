"""What cordon reports. The dictionaries are its JSON; backends, gaps, guards, rules and codes are open sets."""
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict


class CordonError(Exception):
    """cordon refused or failed. A command that ran and failed is a result, not an error."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"


class UndoConflict(CordonError):
    """Later changes are in the way, so nothing was done. `conflicts` maps each path to the reason."""

    def __init__(self, message: str, conflicts: dict[str, str], can_force: bool) -> None:
        super().__init__("UNDO_CONFLICT", message)
        self.conflicts = conflicts
        self.can_force = can_force

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.conflicts, self.can_force)


class Denial(TypedDict):
    operation: str
    path: str
    program: str
    count: int
    benign: bool
    rule: str


class Answered(TypedDict):
    write: list[str]
    hosts: list[str]


class AllowedCommand(TypedDict):
    command: str
    effect: NotRequired[str]


_Target = TypedDict("_Target", {"in": NotRequired[str]})


class SandboxFacts(_Target):
    mode: str
    workspace: str
    backend: str
    enforcement: Literal["full", "partial"] | None
    gaps: list[str]
    guards: dict[str, Literal["enforced", "best-effort", "off"]]
    network_access: Literal["open", "closed", "listed-hosts"]
    denied: bool
    evidence: Literal["kernel", "stderr"] | None
    denials: list[Denial]
    denials_omitted: int
    interrupted_calls: int
    suggested_writes: list[str]
    suggested_reads: list[str]
    suggested_sockets: list[str]
    suggested_hosts: list[str]
    suggested_local_ports: NotRequired[list[str]]
    hidden_suspects: NotRequired[list[str]]
    granted: NotRequired[Answered]
    declined: NotRequired[Answered]
    allowed_commands: NotRequired[list[AllowedCommand]]
    notes: list[str]


ChangedPath = TypedDict("ChangedPath", {
    "path": str,
    "change": Literal["created", "modified", "deleted", "moved"],
    "from": NotRequired[str],
})


class Changes(TypedDict):
    step: NotRequired[int]
    first_step: NotRequired[int]
    dry_run: NotRequired[bool]
    scanned: NotRequired[bool]
    created: int
    modified: int
    deleted: int
    moved: int
    in_git: int
    complete: bool
    reason: NotRequired[str]
    paths: list[ChangedPath]
    paths_omitted: int
    runs_outside: list[str]
    notes: list[str]


class Step(TypedDict):
    step: int
    time: int
    label: str
    session: str | None
    undone: bool
    running: bool
    writing: int
    agent: NotRequired[str]
    prompt: NotRequired[int]
    prompt_text: NotRequired[str]
    changes: Changes


class NetChanges(TypedDict):
    steps: list[Step]
    changes: Changes


class UndoResult(TypedDict):
    steps: list[Step]
    changes: Changes
    not_restored: list[str]
    merged: list[str]
    overwritten: list[str]


class KeptSteps(TypedDict):
    project: str
    steps: int
    bytes: int


class PruneResult(TypedDict):
    freed_bytes: int
    kept: list[KeptSteps]


class Output(NamedTuple):
    """A piece of a command's output. It can end in the middle of a line or of a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class Result:
    """How a command ended. `report` is the whole of what `cordon run --report` writes."""

    exit_code: int | None
    signal: str | None
    timed_out: bool
    limit_exceeded: str | None
    stdout: bytes
    stderr: bytes
    sandbox: SandboxFacts
    changes: Changes | None
    report: dict[str, Any]


class FileInfo(TypedDict):
    type: Literal["file", "directory", "symlink", "other"]
    size: int
    modified_ms: int


class FileError(CordonError):
    """A file operation that was refused, with the code FS_SANDBOX_DENIED, or that failed.

    `errno` is a number such as `errno.ENOENT`, if one says what happened. A refusal has `errno.EACCES`.
    """

    def __init__(self, code: str, message: str, errno: int | None, sandbox: SandboxFacts) -> None:
        super().__init__(code, message)
        self.args = (code, message, errno, sandbox)
        self.errno = errno
        self.sandbox = sandbox
