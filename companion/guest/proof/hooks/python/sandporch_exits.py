"""Notes where the project's code ends this process with status 0."""
from __future__ import annotations

import atexit
import os
import sys

import sandporch_log as log


def install() -> None:
    pid = os.getpid()
    latest = None
    hard_exit = os._exit

    def note_and_exit(status: int) -> None:
        # A forked child ends this way as a matter of course.
        if status == 0 and os.getpid() == pid:
            _report(sys._getframe(1).f_code.co_filename, sys._getframe(1).f_lineno)
        hard_exit(status)

    def note_and_raise(status: object = None) -> None:
        nonlocal latest
        __tracebackhide__ = True
        caller = outermost = sys._getframe(1)
        while outermost.f_back:
            outermost = outermost.f_back
        latest = None if status else (caller.f_code.co_filename, caller.f_lineno, outermost, outermost.f_lasti)
        soft_exit(status)

    def report_if_uncaught() -> None:
        # If it had been caught, the program would have gone on from where it was.
        if latest and latest[2].f_lasti == latest[3]:
            _report(*latest[:2])

    soft_exit = sys.exit
    os._exit, sys.exit = note_and_exit, note_and_raise
    atexit.register(report_if_uncaught)


@log.guarded
def _report(path: str, line: int) -> None:
    file = log.in_project(path)
    if file:
        log.write(type="exit", file=file, line=line, main=log.main_file())
