"""File operations under a sandbox's policy."""
import errno
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from ._library import Setting, Word
from ._results import Changes, CordonError, FileError, FileInfo, Result


def _as_bytes(data: str | bytes) -> bytes:
    if not isinstance(data, str | bytes):
        raise CordonError("USAGE", f"the contents must be str or bytes, not {type(data).__name__}")
    return data.encode() if isinstance(data, str) else data


class Files(ABC):
    """A relative path starts at the workspace. An operation that is refused or fails raises FileError.

    Each takes a call's settings, such as `escalate_write`. One that makes a file also makes its missing parents, and
    one that changes something returns its changes if `undo` is on.
    """

    def read_file(self, path: Word, **settings: Setting) -> bytes:
        """Up to 48 MiB."""
        return self._file(["read", path], settings).stdout

    def write_file(self, path: Word, data: str | bytes, **settings: Setting) -> Changes | None:
        """Up to 48 MiB."""
        return self._file(["write", path], settings, _as_bytes(data)).changes

    def append_file(self, path: Word, data: str | bytes, **settings: Setting) -> Changes | None:
        return self._file(["append", path], settings, _as_bytes(data)).changes

    def edit_file(self, path: Word, old: str, new: str, *, everywhere: bool = False, **settings: Setting) -> int:
        """Replaces text that occurs once, or everywhere, and returns how often. The file keeps its encoding."""
        return int(self._file(["edit", path, old, new, *["all"] * everywhere], settings).report["replacements"])

    def stat(self, path: Word, **settings: Setting) -> FileInfo:
        """Follows links."""
        return self._entries("stat", path, settings)[""]

    def list_directory(self, path: Word, **settings: Setting) -> dict[str, FileInfo]:
        """By name, sorted. A link is listed as a link."""
        return self._entries("list", path, settings)

    def make_directory(self, path: Word, **settings: Setting) -> Changes | None:
        return self._file(["mkdir", path], settings).changes

    def delete(self, path: Word, *, recursive: bool = False, **settings: Setting) -> Changes | None:
        """A directory needs `recursive`."""
        return self._file(["remove", path, *["recursive"] * recursive], settings).changes

    def move(self, path: Word, to: Word, **settings: Setting) -> Changes | None:
        return self._file(["move", path, to], settings).changes

    def copy(self, path: Word, to: Word, **settings: Setting) -> Changes | None:
        """A file or a whole directory."""
        return self._file(["copy", path, to], settings).changes

    @abstractmethod
    def _perform(self, words: Sequence[Word], data: bytes, settings: Mapping[str, Setting]) -> Result:
        """The words are those of `cordon_file`."""

    def _entries(self, operation: str, path: Word, settings: Mapping[str, Setting]) -> dict[str, FileInfo]:
        return {entry.pop("name"): entry for entry in self._file([operation, path], settings).report.get("entries", [])}

    def _file(self, words: Sequence[Word], settings: Mapping[str, Setting], data: bytes = b"") -> Result:
        result = self._perform(words, data, settings)
        if failure := result.report.get("failure"):
            number = getattr(errno, failure.get("errno", ""), None)
            raise FileError(failure["code"], failure["message"], number, result.sandbox)
        return result
