"""Notes where the project's code ends this process with status 0."""
from __future__ import annotations

import atexit
import os
import sys
from functools import wraps

import sandporch_log as log

# The place of the latest SystemExit, with the outermost frame and its instruction at that time.
_latest: tuple[str, int, object, int] | None = None


def install() -> None:
    pid = os.getpid()
    hard_exit, soft_exit = os._exit, sys.exit

    @wraps(hard_exit)
    def note_and_exit(status: int) -> None:
        # A forked child ends this way as a matter of course.
        if status == 0 and os.getpid() == pid:
            _report(sys._getframe(1).f_code.co_filename, sys._getframe(1).f_lineno)
        hard_exit(status)

    @wraps(soft_exit)
    def note_and_raise(status: object = None) -> None:
        __tracebackhide__ = True
        _note(sys._getframe(1), status)
        soft_exit(status)

    # In `posix` or `nt` too, where pickle looks it up.
    os._exit = sys.modules[os.name]._exit = note_and_exit
    sys.exit = note_and_raise
    atexit.register(_report_if_uncaught)


def note_exception(frame: object, error: BaseException, traceback: object) -> None:
    """For `raise SystemExit` and `exit()`, which are seen only in the files whose coverage is measured."""
    deeper = traceback and traceback.tb_next
    if isinstance(error, SystemExit) and (not deeper or "_sitebuiltins" in deeper.tb_frame.f_code.co_filename):
        _note(frame, error.code)


def _note(frame: object, status: object) -> None:
    global _latest
    outermost = frame
    while outermost.f_back:
        outermost = outermost.f_back
    _latest = None if status else (frame.f_code.co_filename, frame.f_lineno, outermost, outermost.f_lasti)


def _report_if_uncaught() -> None:
    # If it had been caught, the program would have gone on from where it was.
    if _latest and _latest[2].f_lasti == _latest[3]:
        _report(*_latest[:2])


@log.guarded
def _report(path: str, line: int) -> None:
    file = log.in_project(path)
    if file:
        log.write(type="exit", file=file, line=line, main=log.main_file())
