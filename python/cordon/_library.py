"""The C API of include/cordon/cordon.h, and the way that values cross it."""
import base64
import ctypes
import json
import math
import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any, TypeAlias

from ._results import CordonError

Word: TypeAlias = str | os.PathLike[str]
Setting: TypeAlias = Word | bool | float | Sequence[Word | int] | Mapping[str, str] | None

PROGRAM = Path(__file__).with_name("bin") / "cordon"

OutputCallback = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_void_p, c_size_t)
ApprovalCallback = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)

# Every argument is a pointer, which callers wrap in c_void_p, or an int. So only the results need declaring.
_RESULTS: dict[Any, str] = {
    c_char_p: "version error_code error_message request_prompt request_json result_json",
    c_void_p: """open call_new call_on_output call_on_approval run file result_output history changes net_changes undo
                 prune session_new session_set session_show session_log session_context session_revoke
                 session_stop session_remove""",
    c_int: "request_can_be_kept request_withdrawn",
    None: "close error_free string_free call_cancel call_free result_free",
}
library = ctypes.CDLL(str(Path(__file__).with_name("lib") / "libcordon.so"))
for _type, _names in _RESULTS.items():
    for _name in _names.split():
        getattr(library, f"cordon_{_name}").restype = _type

__version__: str = library.cordon_version().decode()


def check(address: int | None) -> None:
    """Raises the error that a function has returned."""
    if address is not None:
        error = c_void_p(address)
        code, message = library.cordon_error_code(error), library.cordon_error_message(error)
        library.cordon_error_free(error)
        raise CordonError(code.decode(), message.decode(errors="replace"))


def produce(function: Callable[..., int | None], free: Callable[[c_void_p], None], *arguments: object) -> c_void_p:
    """Calls a function whose last argument is its output. That is freed with the pointer that this returns."""
    output = c_void_p()
    check(function(*arguments, ctypes.byref(output)))
    # At exit, another thread may still be using it.
    weakref.finalize(output, free, c_void_p(output.value)).atexit = False
    return output


def produce_text(function: Callable[..., int | None], *arguments: object) -> str:
    output = produce(function, library.cordon_string_free, *arguments)
    return ctypes.string_at(output).decode(errors="surrogateescape")


def _with_exact_paths(members: dict[str, Any]) -> dict[str, Any]:
    for key in [key for key in members if key.endswith("_base64")]:
        encoded = members.pop(key)
        exact = [os.fsdecode(base64.b64decode(each)) for each in ([encoded] if isinstance(encoded, str) else encoded)]
        members[key.removesuffix("_base64")] = exact[0] if isinstance(encoded, str) else exact
    return members


def parse(text: str | bytes) -> Any:
    """A path that is not UTF-8 comes out as `os.listdir` would give it."""
    return json.loads(text, object_hook=_with_exact_paths)


def c_string(word: Word) -> bytes:
    encoded = os.fsencode(word)
    if b"\0" in encoded:
        raise CordonError("USAGE", f"{encoded[:80]!r} holds a NUL byte")
    return encoded


def c_list(words: Iterable[Word]) -> "ctypes.Array[c_char_p]":
    encoded = [c_string(word) for word in words]
    return (c_char_p * (len(encoded) + 1))(*encoded, None)


def _texts(name: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return ["true" if value else "false"]
    if isinstance(value, int):
        return [str(value)]
    if isinstance(value, (str, bytes, os.PathLike)):
        return [os.fsdecode(value)]
    if isinstance(value, Sequence):
        return [text for item in value for text in _texts(name, item)]
    raise CordonError("USAGE", f"the setting '{name}' cannot be a {type(value).__name__}")


def _entries(name: str, value: Setting) -> list[str]:
    if name == "timeout":
        if not isinstance(value, (int, float)) or not 0 < value <= 2e6:
            raise CordonError("USAGE", "the setting 'timeout' must be above 0 and at most 2,000,000 seconds")
        return [f"timeout-ms={math.ceil(value * 1000)}"]
    if name == "env":
        # To the library, no entries would mean all of this process's.
        if not isinstance(value, Mapping) or not value:
            raise CordonError("USAGE", "the setting 'env' must be a mapping with at least one variable")
        return [f"env={variable}={text}" for variable, text in value.items()]
    c_name = {"target": "in", "cwd": "directory"}.get(name, name.replace("_", "-"))
    return [f"{c_name}={text}" for text in _texts(name, value)]


def c_settings(settings: Mapping[str, Setting]) -> "ctypes.Array[c_char_p]":
    """The library checks the names and the values itself."""
    return c_list(entry for name, value in settings.items() if value is not None for entry in _entries(name, value))
