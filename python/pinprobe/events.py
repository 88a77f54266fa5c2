"""Tells the harness what this process does: lines in `tests-PID.jsonl`, read by harness/program/tests/pytest.ts."""

from __future__ import annotations

import json
import os
import time
from typing import TYPE_CHECKING

from .progress import ProgressFile

if TYPE_CHECKING:
    from ctypes import CDLL

_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
_NAMES_AT_ONCE = 128


class EventLog:
    """Opened early, and no event waits in memory: the process may run out of descriptors, or die at any moment.

    A forked child may run a test for its parent, as under pytest-forked. Only the parent's verdicts count.
    """

    # Bound now, and in a class: tests patch these modules, and freezegun and pyfakefs patch every module's globals.
    _open, _write, _fstat, _getpid, _time = os.open, os.write, os.fstat, os.getpid, time.time
    _encode = json.JSONEncoder().encode

    def __init__(self, folder: str, tracer: CDLL | None = None) -> None:
        self.folder = folder
        # The test and phase that have begun and not ended.
        self.running: tuple[str, str] | None = None
        self._owner = EventLog._getpid()
        self._path = os.path.join(folder, f"tests-{self._owner}.jsonl")
        self._progress = ProgressFile(tracer)
        self._numbers: dict[str, int] = {}
        self._unwritten_names: dict[int, list[str]] = {}  # by the first one's number
        self._reopen()

    def number_tests(self, names: list[str]) -> None:
        """Only these tests can use the progress file. The events of any other go to the log."""
        if self._progress.exists:
            self._unwritten_names = {
                first: names[first : first + _NAMES_AT_ONCE] for first in range(0, len(names), _NAMES_AT_ONCE)
            }
            self._numbers = {name: number for number, name in enumerate(names)}

    def write(self, event: str, **fields: object) -> None:
        if EventLog._getpid() == self._owner:
            self._append(self._progress.read_waiting() + _format_event(event, **fields))
            self._progress.erase_waiting()

    def write_begin(self, test: str, phase: str) -> None:
        self.running = test, phase
        if EventLog._getpid() != self._owner:
            self._append(_format_event("begin", test=test, phase=phase, forkedId=EventLog._getpid()))
        elif test == self._progress.test:
            self._progress.set_phase(phase)
        else:
            self._progress.end()
            number = self._numbers.get(test)
            if number is None:
                self.write("begin", test=test, phase=phase)
            else:
                self._write_names_around(number)
                self._progress.begin(test, number, phase)

    def write_pass(self, test: str, phase: str, seconds: float) -> None:
        self.running = None
        if EventLog._getpid() != self._owner:
            return
        if not self._progress.add_pass(test, phase, seconds):
            self.write("end", test=test, phase=phase, outcome="passed", seconds=seconds)
        if phase == "teardown":
            self._progress.end()

    def write_other_end(self, test: str, phase: str, **fields: object) -> None:
        self.running = None
        if EventLog._getpid() == self._owner:
            self.write("end", test=test, phase=phase, **fields)
            self._progress.end()

    def _write_names_around(self, number: int) -> None:
        """Not all at once, because each of xdist's workers collects every test and runs only some."""
        first = number - number % _NAMES_AT_ONCE
        if first in self._unwritten_names:
            self.write("names", first=first, names=self._unwritten_names.pop(first))

    def _append(self, lines: bytes) -> None:
        try:
            # A test may have closed the descriptor, and its number may now be a file of the test's own.
            if self._identify() != self._identity:
                self._reopen()
            EventLog._write(self._file, lines)
        except OSError:
            # A full disk must not fail the user's test. Without its last event the session is never a pass.
            return

    def _reopen(self) -> None:
        self._file = EventLog._open(self._path, _APPEND, 0o666)
        self._identity = self._identify()

    def _identify(self) -> tuple[int, int] | None:
        try:
            status = EventLog._fstat(self._file)
        except OSError:
            return None
        return status.st_dev, status.st_ino


def _format_event(event: str, **fields: object) -> bytes:
    known = {name: value for name, value in fields.items() if value is not None}
    return (EventLog._encode(dict(known, event=event, time=EventLog._time())) + "\n").encode()
