"""Which lines of the wanted files run. Each is written when it first does, so a killed process loses nothing."""
from __future__ import annotations

import atexit
import dis
import os
import sys
import warnings
from io import FileIO
from os.path import basename

import sandporch_log as log
from sandporch_exits import note_exception

# 0 to 2 and 5 are reserved, for such tools as coverage.py.
_TOOL_ID = 4
_WANTED = [file for file in log.SETTINGS["coverageOf"] if file.endswith(".py")]
_WANTED_NAMES = {basename(file) for file in _WANTED}

_files_by_path: dict[str, str | None] = {}
_lines_seen: dict[str, set[int]] = {}


def install() -> None:
    atexit.register(_report_unloaded)
    if hasattr(sys, "monitoring"):
        _monitor()
    else:
        _trace()


def _monitor() -> None:
    monitoring = sys.monitoring

    def on_start(code: object, _offset: int) -> object:
        if _wanted_file(code.co_filename):
            monitoring.set_local_events(_TOOL_ID, code, monitoring.events.LINE)
        return monitoring.DISABLE

    def on_line(code: object, line: int) -> object:
        _note(_files_by_path[code.co_filename], line)
        return monitoring.DISABLE

    def on_raise(code: object, _offset: int, error: BaseException) -> None:
        if isinstance(error, SystemExit) and _files_by_path.get(code.co_filename):
            note_exception(sys._getframe(1), error, error.__traceback__)

    monitoring.use_tool_id(_TOOL_ID, "sandporch")
    monitoring.register_callback(_TOOL_ID, monitoring.events.PY_START, on_start)
    monitoring.register_callback(_TOOL_ID, monitoring.events.LINE, on_line)
    monitoring.register_callback(_TOOL_ID, monitoring.events.RAISE, on_raise)
    monitoring.set_events(_TOOL_ID, monitoring.events.PY_START | monitoring.events.RAISE)


def _trace() -> None:
    import threading

    # By the id of a code object, which is kept so that the id is not reused.
    pending: dict[int, tuple[object, set[int]]] = {}

    def on_call(frame: object, _event: str, _argument: object) -> object:
        code = frame.f_code
        if _files_by_path.get(code.co_filename, True) is None or not _wanted_file(code.co_filename):
            return None
        if id(code) not in pending:
            starts = {line for _, line in dis.findlinestarts(code)}
            pending[id(code)] = code, starts - _lines_seen[_files_by_path[code.co_filename]]
        # A function whose lines have all run is traced no more.
        return on_line if pending[id(code)][1] else None

    def on_line(frame: object, event: str, argument: object) -> object:
        code, lines = pending[id(frame.f_code)]
        if event == "exception":
            note_exception(frame, *argument[1:])
        elif event == "line" and frame.f_lineno in lines:
            lines.discard(frame.f_lineno)
            _note(_files_by_path[code.co_filename], frame.f_lineno)
        return on_line

    def check_still_tracing() -> None:
        # There is one tracer at a time, and the project's own comes first.
        if sys.gettrace() is not on_call:
            for file in _WANTED:
                log.write(type="unmeasured", file=file)

    atexit.register(check_still_tracing)
    threading.settrace(on_call)
    sys.settrace(on_call)


def _note(file: str, line: int) -> None:
    if line not in _lines_seen[file]:
        _lines_seen[file].add(line)
        log.write(type="lines", file=file, ran=[line], missed=[])


def _wanted_file(path: str) -> str | None:
    if path not in _files_by_path:
        _files_by_path[path] = None
        file = path.replace(os.sep, "/").rpartition("/")[2] in _WANTED_NAMES and _find(path)
        if file:
            _declare(file)
            _files_by_path[path] = file
    return _files_by_path[path]


@log.guarded
def _find(path: str) -> str | None:
    file = log.in_project(path)
    if file in _WANTED:
        return file
    # A project may be tested as it is installed or built.
    copies = (one for one in _WANTED if basename(one) == basename(path) and _read(one) == _read(path))
    return next(copies, None)


def _read(file: str) -> bytes:
    with FileIO(os.path.join(log.ROOT, file)) as source:
        return source.read()


def _report_unloaded() -> None:
    if log.has_run_tests or log.main_file():
        for file in _WANTED:
            _declare(file)


def _declare(file: str) -> None:
    if file in _lines_seen:
        return
    _lines_seen[file] = set()
    lines = _executable_lines(file)
    if lines is None:
        log.write(type="unmeasured", file=file)
    else:
        log.write(type="executable", file=file, lines=lines)


@log.guarded
def _executable_lines(file: str) -> list[int]:
    source = _read(file)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pending = [compile(source, file, "exec", dont_inherit=True)]
    lines = set()
    while pending:
        code = pending.pop()
        pending.extend(constant for constant in code.co_consts if hasattr(constant, "co_code"))
        lines.update(line for _, line in dis.findlinestarts(code) if line)
    texts = source.splitlines()
    return sorted(line for line in lines if line <= len(texts) and _is_code(texts[line - 1].strip()))


def _is_code(text: bytes) -> bool:
    return bool(text.strip(b"()[]{},:")) and not text.startswith((b"#", b'"""', b"'''"))
