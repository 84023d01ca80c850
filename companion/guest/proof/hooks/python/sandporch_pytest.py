"""pytest, through a plug-in that each of its runs is given."""
from __future__ import annotations

import os

import sandporch_log as log

_RUNNER = "pytest"
_INTERRUPTED = 2
_NO_TESTS = 5


def install(config_module: object) -> None:
    log.drop_fallback_report()
    get_config = config_module.get_config

    def get_config_with_plugin(*args: object, **options: object) -> object:
        config = get_config(*args, **options)
        if not log.is_nested():
            config.pluginmanager.register(Recorder(config), "sandporch")
        return config

    config_module.get_config = get_config_with_plugin


def _wrapper(method: object) -> object:
    """What pytest.hookimpl(hookwrapper=True) does. pytest cannot be imported yet."""
    method.pytest_impl = {"hookwrapper": True}
    return method


class Recorder:
    """With xdist, the workers choose and run the tests, and the controller gets their reports."""

    def __init__(self, config: object) -> None:
        self.config = config
        self.running: dict[str, list] = {}
        self.end_tests = None
        self.stops_at_collection_error = False
        self.has_collection_error = False

    @_wrapper
    def pytest_load_initial_conftests(self) -> object:
        outcome = yield
        error = outcome.excinfo and outcome.excinfo[1]
        if type(error).__name__ == "ConftestImportFailure":
            log.write_test(_RUNNER, log.in_project(str(error.path)), [], "failed", message=str(error))

    def pytest_configure(self, config: object) -> None:
        # Otherwise one file that does not load hides every other test.
        self.stops_at_collection_error = not config.option.continue_on_collection_errors
        config.option.continue_on_collection_errors = True

    def pytest_collectstart(self) -> None:
        self.end_tests = self.end_tests or log.begin_tests()

    @_wrapper
    def pytest_make_collect_report(self, collector: object) -> object:
        """Keeps a test file that is not wanted from being imported."""
        is_module = any(kind.__name__ == "Module" for kind in type(collector).__mro__)
        is_package = any(kind.__name__ == "Package" for kind in type(collector).__mro__)
        is_named_by_test = any("::" in argument for argument in self.config.args)
        if is_module and not is_package and not is_named_by_test and not log.is_wanted(self._file_of(collector)):
            collector.collect = list
        outcome = yield
        if outcome.excinfo:
            message = "Collecting it raised %r." % outcome.excinfo[1]
            log.write_test(_RUNNER, self._file_of(collector), [], "failed", message=message)

    def pytest_collectreport(self, report: object) -> None:
        self.has_collection_error |= report.failed
        if report.failed and not self._is_worker():
            file, names = self._identify(report.nodeid)
            log.write_test(_RUNNER, file, names, "failed", message=_message_of(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.running[nodeid] = []

    def pytest_runtest_logreport(self, report: object) -> None:
        reports = self.running.setdefault(report.nodeid, [])
        if report.outcome == "rerun":
            reports.clear()
        else:
            reports.append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        # An attempt that will be repeated has no result.
        if any(report.when != "teardown" for report in self.running.get(nodeid, [])):
            self._report(nodeid, self.running.pop(nodeid))

    def pytest_sessionfinish(self, session: object) -> None:
        is_distributed = self.config.pluginmanager.has_plugin("dsession") or self._is_worker()
        if session.exitstatus == _NO_TESTS and "only" in log.SETTINGS:
            session.exitstatus = 0
        elif self.has_collection_error and self.stops_at_collection_error and not is_distributed:
            session.exitstatus = _INTERRUPTED

    def pytest_unconfigure(self) -> None:
        for nodeid, reports in self.running.items():
            self._report(nodeid, reports)
        if self.end_tests:
            self.end_tests()

    @log.guarded
    def _report(self, nodeid: str, reports: list) -> None:
        if self._is_worker():
            return
        failure = next((report for report in reports if report.failed), None)
        # A subtest's report has a context.
        own = [report for report in reports if not hasattr(report, "context")]
        if failure:
            status = "failed"
        elif any(report.skipped or hasattr(report, "wasxfail") for report in own):
            status = "skipped"
        else:
            status = "passed" if any(report.when == "call" for report in own) else "failed"
        file, names = self._identify(nodeid)
        path, index, _ = reports[0].location if reports else (None, None, None)
        line = index + 1 if index is not None and index >= 0 and self._identify(path)[0] == file else None
        log.write_test(_RUNNER, file, names, status, line, _message_of(failure) if failure else log.UNFINISHED)

    def _is_worker(self) -> bool:
        return hasattr(self.config, "workerinput")

    def _file_of(self, collector: object) -> str | None:
        return log.in_project(str(getattr(collector, "path", None) or collector.fspath))

    def _identify(self, nodeid: str) -> tuple[str | None, list[str]]:
        path, _, rest = nodeid.partition("::")
        # A parameter may hold "::" too.
        name, bracket, parameters = rest.partition("[")
        names = name.split("::") if name else []
        if names:
            names[-1] += bracket + parameters
        base = getattr(self.config, "rootpath", None) or self.config.rootdir
        return log.in_project(os.path.join(str(base), path)), names


def _message_of(report: object) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    text = crash.message if crash else report.longreprtext
    marked = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    return "\n".join(marked) or text
