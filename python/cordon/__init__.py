"""Confine a coding agent's commands with the kernel, and learn which writes and connections were refused."""
from ._calls import Stream
from ._jobs import Job
from ._library import PROGRAM, Setting, __version__
from ._questions import Answer, Question, QuestionHandler, Request, Widening
from ._results import (ChangedPath, Changes, CordonError, Denial, FileError, FileInfo, NetChanges, Output, PruneResult,
                       Result, SandboxFacts, Step, UndoConflict, UndoResult)
from ._sandbox import Sandbox, Session

__all__ = [
    "PROGRAM", "Answer", "ChangedPath", "Changes", "CordonError", "Denial", "FileError", "FileInfo", "Job",
    "NetChanges", "Output", "PruneResult", "Question", "QuestionHandler", "Request", "Result", "Sandbox",
    "SandboxFacts", "Session", "Setting", "Step", "Stream", "UndoConflict", "UndoResult", "Widening", "__version__",
]
