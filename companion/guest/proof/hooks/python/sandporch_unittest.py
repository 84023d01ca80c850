"""unittest, and the runners that are built on its suites, such as Django's."""
from __future__ import annotations

import atexit
import re
import sys

import sandporch_log as log

_RUNNER = "unittest"
# How each method of a result ends a test.
_STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def install(unittest: object) -> None:
    # Every runner calls its suite, and `__call__` passes that on to `run`.
    call = unittest.BaseTestSuite.__call__

    def call_and_record(suite: object, result: object, *args: object, **options: object) -> object:
        if log.is_nested():
            return call(suite, result, *args, **options)
        end_tests = log.begin_tests()
        recorder = Recorder(result)
        if "only" in log.SETTINGS:
            _narrow(suite, unittest)
        try:
            return call(suite, result, *args, **options)
        finally:
            end_tests()
            recorder.is_recording = False
            # From 3.12, a run of no tests fails.
            if "only" in log.SETTINGS and result.testsRun == 0:
                result.testsRun = 1

    unittest.BaseTestSuite.__call__ = call_and_record
    atexit.register(_check_assertions, unittest.TestCase, dict(vars(unittest.TestCase)))


def _check_assertions(case: type, originals: dict) -> None:
    for name, original in originals.items():
        if name.startswith(("assert", "fail", "run")) and vars(case).get(name) is not original:
            log.write(type="patched", name="unittest.TestCase." + name)


@log.guarded
def _narrow(suite: object, unittest: object) -> None:
    for test in suite:
        if isinstance(test, unittest.BaseTestSuite):
            _narrow(test, unittest)
    suite._tests = [
        test for test in suite if isinstance(test, unittest.BaseTestSuite) or log.is_wanted(_identify(test)[0])
    ]


class Recorder:
    """Follows the calls that a run makes on its result."""

    def __init__(self, result: object) -> None:
        self.is_recording = True
        self.current = None
        self.outcome: tuple[str, str] | None = None
        observers = {"startTest": self._start, "stopTest": self._stop, "addSubTest": self._add_subtest}
        for name, status in _STATUSES.items():
            observers[name] = lambda test, detail=None, status=status: self._add(test, status, detail)
        for name, observer in observers.items():
            if hasattr(result, name):
                setattr(result, name, self._observed(getattr(result, name), log.guarded(observer)))

    def _observed(self, method: object, observer: object) -> object:
        def call(*args: object, **options: object) -> object:
            if self.is_recording:
                observer(*args)
            return method(*args, **options)

        return call

    def _start(self, test: object) -> None:
        self.current, self.outcome = test, None

    def _add_subtest(self, test: object, _subtest: object, error: tuple | None) -> None:
        if error:
            self._add(test, "failed", error)

    def _add(self, test: object, status: str, detail: object) -> None:
        message = "%s: %s" % (detail[0].__name__, detail[1]) if isinstance(detail, tuple) else "It passed unexpectedly."
        if self.current is None:
            # A class's or module's fixture. Some versions also skip a test without starting it.
            _report(test, status, message)
        elif self.outcome is None or self.outcome[0] != "failed":
            self.outcome = (status, message)

    def _stop(self, test: object) -> None:
        if self.current is not None:
            _report(test, *(self.outcome or ("failed", log.UNFINISHED)))
        self.current = None


def _report(test: object, status: str, message: str) -> None:
    file, names = _identify(test)
    if type(test).__name__ in ("_ErrorHolder", "ModuleSkipped") and status == "skipped":
        return
    if not names:
        message = message.strip().splitlines()[-1]
    method = getattr(test, getattr(test, "_testMethodName", ""), None)
    code = getattr(getattr(method, "__wrapped__", method), "__code__", None)
    line = code.co_firstlineno if code and log.in_project(code.co_filename) == file else None
    log.write_test(_RUNNER, file, names, status, line, message)


def _identify(test: object) -> tuple[str | None, list[str]]:
    kind = type(test)
    if kind.__module__ == "unittest.loader":
        return _file_of_unloaded(test), []
    if kind.__name__ == "_ErrorHolder":
        fixture, owner = re.match(r"(\w+) \((.*)\)", test.description).groups()
        module, _, name = (owner, "", "") if owner in sys.modules else owner.rpartition(".")
        return _file_of_module(module), [name, fixture] if name else [fixture]
    if hasattr(test, "_dt_test"):
        return log.in_project(test._dt_test.filename), [test._dt_test.name]
    if kind.__name__ == "FunctionTestCase":
        return _file_of_module(test._testFunc.__module__), [test.id()]
    return _file_of_module(kind.__module__), [kind.__name__, test._testMethodName]


def _file_of_module(name: str) -> str | None:
    return log.in_project(getattr(sys.modules.get(name), "__file__", None))


def _file_of_unloaded(test: object) -> str | None:
    """The loader keeps only the module's name and the text of the traceback, which begins in that module."""
    stem = test._testMethodName.replace(".", "/")
    paths = re.findall(r'File "(.*?)", line', str(getattr(test, "_exception", "")))
    files = [file for file in map(log.in_project, paths) if file]
    return next((file for file in files if stem in file), None)
