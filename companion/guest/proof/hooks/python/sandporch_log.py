"""What the Python hooks share: the settings that lie beside them, and the log that they write."""
from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable

# Taken now, since tests mock these.
from json import dumps
from os import close, open as open_file, write as write_bytes
from os.path import realpath, relpath

FOLDER = os.path.dirname(__file__)
UNFINISHED = "The process ended before this test finished."
# Set for all that a test starts. A runner that finds it is a test's subject, and is left alone.
_INSIDE_A_TEST = "SANDPORCH_INSIDE_TEST"
_NAME_CHARS = 1000
_MESSAGE_CHARS = 4000

with open(os.path.join(FOLDER, "settings.json"), encoding="utf-8") as _file:
    SETTINGS = json.load(_file)
ROOT = realpath(SETTINGS["root"])

_log_path = os.path.join(FOLDER, "logs", "%d-%d" % (time.time() * 1000, os.getpid()))
_is_running_tests = False
has_run_tests = False


def write(**record: object) -> None:
    line = dumps({name: value for name, value in record.items() if value is not None}) + "\n"
    try:
        # It is not kept open: a test may count descriptors, or close them all.
        descriptor = open_file(_log_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        write_bytes(descriptor, line.encode())
        close(descriptor)
    except OSError:
        pass


def write_test(
    runner: str, file: str | None, names: list[str], status: str, line: int | None = None, message: str = ""
) -> None:
    """With no names, it stands for the whole file."""
    short = [name[:_NAME_CHARS] for name in names or [file or runner]]
    write(
        type="test",
        runner=runner,
        file=file,
        line=line,
        suite=short[:-1],
        title=short[-1],
        status=status,
        message=message[:_MESSAGE_CHARS] if status == "failed" else None,
        wholeFile=None if names else True,
    )


def in_project(path: str | None) -> str | None:
    """The path from the repository's root. None if it is outside, or in an installed package."""
    if not path or path.startswith("<"):
        return None
    try:
        relative = relpath(realpath(path), ROOT).replace(os.sep, "/")
    except ValueError:
        # It is on another drive.
        return None
    return None if {"..", "site-packages"} & set(relative.split("/")) else relative


def main_file() -> str | None:
    script = sys.argv[0] if sys.argv else ""
    return in_project(script) if script.endswith(".py") else None


def is_wanted(file: str | None) -> bool:
    return file is None or "only" not in SETTINGS or file in SETTINGS["only"]


def is_nested() -> bool:
    return _is_running_tests or _INSIDE_A_TEST in os.environ


def begin_tests() -> Callable[[], None]:
    """Marks whatever starts from now on as nested. Gives the function that ends that."""
    global _is_running_tests, has_run_tests
    _is_running_tests = has_run_tests = True
    os.environ[_INSIDE_A_TEST] = "1"
    # The shims leave PATH too, since a test may give its child that variable alone.
    if "PATH" in os.environ:
        shims = os.path.join(FOLDER, "bin")
        os.environ["PATH"] = os.pathsep.join(folder for folder in os.environ["PATH"].split(os.pathsep) if folder != shims)
    drop_fallback_report()

    def end() -> None:
        global _is_running_tests
        _is_running_tests = False
        os.environ.pop(_INSIDE_A_TEST, None)

    return end


def drop_fallback_report() -> None:
    """These options are for a pytest that the hooks do not reach."""
    options = os.environ.get("PYTEST_ADDOPTS", "")
    ours = SETTINGS["pytestFallback"].replace("{dir}", FOLDER.replace(os.sep, "/"))
    if options == ours:
        del os.environ["PYTEST_ADDOPTS"]
    elif ours in options:
        os.environ["PYTEST_ADDOPTS"] = options.replace(ours, "").strip()


def guarded(function: Callable[..., object]) -> Callable[..., object]:
    """A hook's own fault must never fail the project's check."""

    def call(*args: object) -> object:
        try:
            return function(*args)
        except Exception:
            return None

    return call


def after_import(name: str, patch: Callable[[object], None]) -> None:
    """Calls `patch` with that module, if it is ever imported."""
    if name in sys.modules:
        patch(sys.modules[name])
        return

    class Finder:
        def find_spec(self, fullname: str, path: object = None, target: object = None) -> object:
            if fullname != name:
                return None
            others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
            if spec and spec.loader:
                execute = spec.loader.exec_module

                def execute_and_patch(module: object) -> None:
                    execute(module)
                    if module.__name__ == name:
                        guarded(patch)(module)

                spec.loader.exec_module = execute_and_patch
            return spec

    sys.meta_path.insert(0, Finder())
