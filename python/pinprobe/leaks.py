"""--max-leak: tells the tracer which test or wider fixture owns each pin, and when the session has ended.

The harness takes what is in use at that moment for a leak. Nothing in the process is changed before it.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import ctypes
import gc
import os
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from . import caches
from .wrappers import wrap_outermost

if TYPE_CHECKING:
    from .events import EventLog

    Wrapper = Generator[None, object, object]


# An OwnerKind of probe-cpp/ledger/format.h, and a name.
Owner = tuple[int, bytes]

_PROCESS, _TEST, _FIXTURE = range(3)
_NO_TEST = (_PROCESS, b"")


class LeakGate:
    def __init__(self, tracer: ctypes.CDLL, events: EventLog) -> None:
        self.tracer = tracer
        self.events = events
        self.keepers_above = os.environ.get("PINPROBE_KEEPERS_ABOVE")
        # The running test, then the wider fixtures that are being set up or torn down within it.
        self.owners = [_NO_TEST]

    @wrap_outermost
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        owner = (_TEST, _encode(item.nodeid))
        self.enter(owner)
        try:
            return (yield)
        finally:
            self.leave(owner)

    @wrap_outermost
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest) -> Wrapper:
        __tracebackhide__ = True
        if request.scope == "function":
            return (yield)
        owner = (_FIXTURE, _name_fixture(fixturedef, request.config))
        # Finalizers run in reverse, so these two enclose the fixture's own.
        request.addfinalizer(lambda: self.leave(owner))
        self.enter(owner)
        try:
            return (yield)
        finally:
            self.leave(owner)
            request.addfinalizer(lambda: self.enter(owner))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.tracer.pinprobeIsTracing():
            # pytest keeps the last failed test's traceback for the debugger, and with it that test's variables.
            for name in ("last_exc", "last_type", "last_value", "last_traceback"):
                vars(sys).pop(name, None)
            gc.collect()
            caches.release_unused(self.tracer)
            if self.keepers_above:
                self.tracer.pinprobeSkipKeepersWithin(ctypes.c_uint64(int(self.keepers_above)))
        self.tracer.pinprobeMarkSessionEnd.restype = ctypes.c_uint64
        clock_ns = self.tracer.pinprobeMarkSessionEnd(self.events.folder.encode(errors="surrogateescape"))
        # xdist's first process gets here only after its workers have exited, and their children with them.
        if not session.config.pluginmanager.has_plugin("dsession"):
            self.events.write("torn-down", clockNs=clock_ns)

    def enter(self, owner: Owner) -> None:
        self.owners.append(owner)
        self.tracer.pinprobeSetOwner(*owner)

    def leave(self, owner: Owner) -> None:
        self.owners.remove(owner)
        self.tracer.pinprobeSetOwner(*self.owners[-1])


def _name_fixture(fixturedef: pytest.FixtureDef[object], config: pytest.Config) -> bytes:
    # pytest wraps `setUpClass` and `setup_module` in fixtures of its own, whose file is not the user's.
    if fixturedef.baseid and fixturedef.func.__module__.startswith("_pytest."):
        return _encode(f"{fixturedef.baseid}::{fixturedef.argname}")
    path = getattr(sys.modules.get(fixturedef.func.__module__), "__file__", None) or fixturedef.func.__module__
    root = os.path.join(config.rootpath, "")
    file = path[len(root) :] if path.startswith(root) else os.path.basename(path)
    return _encode(f"{file.replace(os.sep, '/')}::{fixturedef.argname}")


def _encode(name: str) -> bytes:
    return name.replace("\0", "(null)").encode("utf-8", "backslashreplace")
