"""pinprobe's pytest plugin. It only observes, but for --max-leak and a failed --verify-import, which leaves no test.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import functools
import os
import re
import traceback
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from . import imports
from .events import EventLog
from .leaks import LeakGate
from .wrappers import wrap_outermost

if TYPE_CHECKING:
    from ctypes import CDLL

    Report = pytest.TestReport | pytest.CollectReport
    Wrapper = Generator[None, Any, None]

# Only decides whether to read the counters. The harness decides what is an OOM.
_MAY_BE_OOM = re.compile(
    r"out.?of.?memory|MemoryAllocation|alloc.{0,200}fail|fail.{0,200}alloc|unable to alloc", re.IGNORECASE
)
_MOST_TEXT = 6000


def pytest_configure(config: pytest.Config) -> None:
    folder = os.environ.get("PINPROBE_CASE_FOLDER")
    if not folder:
        return
    tracer = _load_tracer()
    observer = Observer(config, EventLog(folder, tracer), tracer)
    config.pluginmanager.register(observer, "pinprobe-observer")
    # A tracer from an earlier release lacks these functions. The harness then finds that nothing was measured.
    if os.environ.get("PINPROBE_LEAK_GATE") and tracer and hasattr(tracer, "pinprobeIsTracing"):
        config.pluginmanager.register(LeakGate(tracer, observer.events), "pinprobe-leak-gate")


class Observer:
    def __init__(self, config: pytest.Config, events: EventLog, tracer: CDLL | None) -> None:
        self.config = config
        self.events = events
        self.modules = [name for name in os.environ.get("PINPROBE_VERIFY_IMPORTS", "").split(",") if name]
        self.tracer = tracer
        self.capture_count = 0
        self.imports_hold = True
        # The selected tests that have not ended, in order.
        self.unrun: dict[str, None] = {}
        self.is_first_collection = True
        self.stop_reason: str | None = None

    @functools.cached_property
    def runs_tests(self) -> bool:
        """False in xdist's first process, which only repeats what its workers report."""
        return not self.config.pluginmanager.has_plugin("dsession")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        name = collector.nodeid or "."
        is_file = isinstance(collector, pytest.File)
        if is_file:
            self.events.write("begin", test=name, phase="collect")
        result = yield
        if result.excinfo is None and (is_file or not result.get_result().passed):
            report = result.get_result()
            self.describe_failure(report, getattr(getattr(report, "call", None), "excinfo", None))
            self.write_end(report, name, "collect")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # After collection, when sys.path is what the tests will see. An earlier import could hide the shadowing.
        self.verify_imports()
        if not self.imports_hold:
            del items[:]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.unrun = dict.fromkeys(item.nodeid for item in session.items)
        self.events.number_tests(list(self.unrun))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        # Every worker collects the same tests, and so does one that replaces a crashed worker later.
        if self.is_first_collection:
            self.unrun = dict.fromkeys(ids)
        self.is_first_collection = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.events.write_begin(item.nodeid, "setup")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self.events.write_begin(item.nodeid, "call")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        self.events.write_begin(item.nodeid, "teardown")

    @wrap_outermost
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Report, Report]:
        # This runs between the failure and the teardown of its fixtures.
        report = yield
        if call.excinfo is not None:
            self.describe_failure(report, call.excinfo)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown":
            self.unrun.pop(report.nodeid, None)
        if self.runs_tests:
            self.write_end(report, report.nodeid, report.when if report.when in ("setup", "teardown") else "call")
            if hasattr(report, "context"):  # Only a subtest has ended.
                self.events.write_begin(report.nodeid, "call")
        elif str(report.when) == "???" and not report.failed:
            # xdist's report of a worker's death, which a plugin has turned into a rerun or a skip.
            self.events.write("excuse", test=report.nodeid)
            if str(report.outcome) != "rerun":
                self.unrun.pop(report.nodeid, None)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        # A plugin that runs tests its own way may report no teardown, or rename the test in its reports.
        self.unrun.pop(nodeid, None)
        self.events.running = None

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.stop_reason = f"{excinfo.typename}: {excinfo.value}".rstrip(": ")

    # Before the other hooks, any of which may end the process or raise.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Wrapper:
        if self.runs_tests and self.imports_hold:
            self.verify_imports()  # A test may have imported a module again, from elsewhere.
        is_worker = hasattr(self.config, "workerinput")
        early = None
        running = self.events.running
        if (self.unrun or running) and not is_worker:
            reason = self.stop_reason or session.shouldstop or session.shouldfail
            test = running and {"name": running[0], "phase": running[1]}
            early = {"unrun": max(1, len(self.unrun)), "reason": _clip(str(reason or "")), "test": test}
            early = {name: value for name, value in early.items() if value}
        self.events.write("finish", worker=is_worker, early=early)
        yield

    def verify_imports(self) -> None:
        for module in self.modules:
            finding = imports.verify(module)
            self.imports_hold = self.imports_hold and finding["verified"] is True
            self.events.write("import", module=module, **finding)

    def describe_failure(self, report: Report, excinfo: pytest.ExceptionInfo[BaseException] | None) -> None:
        if not report.failed or excinfo is None:
            return
        # Python's own traceback, since --tb may have left pytest's with next to nothing.
        text = "".join(traceback.format_exception(excinfo.type, excinfo.value, excinfo.tb, limit=-12))
        message = "".join(traceback.format_exception_only(excinfo.type, excinfo.value))
        details: dict[str, object] = {"traceback": _clip(text), "message": _clip(message.strip())}
        if self.tracer and _MAY_BE_OOM.search(text):
            self.tracer.pinprobeCaptureCounters(self.capture_count)
            details["capture"] = self.capture_count
            self.capture_count += 1
        vars(report)["pinprobe"] = details

    def write_end(self, report: Report, test: str, phase: str) -> None:
        seconds = getattr(report, "duration", 0)
        if report.outcome == "passed":
            self.events.write_pass(test, phase, seconds)
            return
        details = getattr(report, "pinprobe", None) if report.failed else None
        if details is None:
            skip = report.longrepr[2] if isinstance(report.longrepr, tuple) else None
            expected = f"Expected to fail: {report.wasxfail}" if hasattr(report, "wasxfail") else None
            details = {"message": _clip(str(skip or expected or report.longrepr))}
        self.events.write_other_end(test, phase, outcome=report.outcome, seconds=seconds, **details)


def _clip(text: str) -> str:
    half = _MOST_TEXT // 2
    return text if len(text) <= _MOST_TEXT else text[:half] + "\n...\n" + text[-half:]


def _load_tracer() -> CDLL | None:
    """The tracer's library reads the OS's counters, also when it traces nothing. None when there is no library."""
    try:
        import ctypes

        library = ctypes.CDLL(os.environ["PINPROBE_TRACER"])
        library.pinprobeOpenCounters()
        return library
    except (ImportError, KeyError, OSError, AttributeError):
        return None
