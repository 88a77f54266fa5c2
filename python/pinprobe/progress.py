"""What changes with every test goes to `progress-PID.bin`, which harness/program/tests/progress.ts reads.

The file is mapped, so it survives any death, and a change costs no system call. It knows a test only by its number,
because a name may hold a secret, and the harness cannot safely hide text in bytes that are being reused.

    byte 0     the running test's phase, or 0 between tests
    from 1     that test's number and the time at which it began, as a line of JSON
    from 128   the lines of the latest `pass` events, which are not in the log yet, and then zeros
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctypes import CDLL

_WAITING_START = 128
_FILE_BYTES = 32768
_PHASE_CODES = {"setup": 1, "call": 2, "teardown": 3}


class ProgressFile:
    """Its lines are spelt out by hand, with no fractions, which is several times as fast."""

    # In a class, for the reason that events.py gives.
    _time_ns = time.time_ns

    def __init__(self, tracer: CDLL | None) -> None:
        self._bytes = _map_file(tracer) if tracer else memoryview(b"")
        self.exists = len(self._bytes) > 0
        self._waiting_end = _WAITING_START
        self._number = 0
        self.test: str | None = None

    def begin(self, test: str, number: int, phase: str) -> None:
        line = b'{"number":%d,"time":%de-9}\n' % (number, ProgressFile._time_ns())
        self._bytes[1 : 1 + len(line)] = line
        self.test, self._number = test, number
        self.set_phase(phase)

    def set_phase(self, phase: str) -> None:
        self._bytes[0] = _PHASE_CODES[phase]

    def end(self) -> None:
        if self.test is not None:
            self._bytes[0] = 0
            self.test = None

    def add_pass(self, test: str, phase: str, seconds: float) -> bool:
        """False unless that is the running test, and the file has room."""
        if test != self.test:
            return False
        # A setup or teardown that passes adds only its time to the reports, which count whole milliseconds.
        if phase == "call" or seconds >= 0.001:
            line = (
                f'{{"event":"pass","number":{self._number},"phase":"{phase}",'
                f'"seconds":{int(seconds * 1e6)}e-6,"time":{ProgressFile._time_ns()}e-9}}\n'
            ).encode()
            start, end = self._waiting_end, self._waiting_end + len(line)
            if end > _FILE_BYTES:
                return False
            self._bytes[start:end] = line
            self._waiting_end = end
        return True

    def read_waiting(self) -> bytes:
        return bytes(self._bytes[_WAITING_START : self._waiting_end])

    def erase_waiting(self) -> None:
        if self._waiting_end > _WAITING_START:
            self._bytes[_WAITING_START : self._waiting_end] = bytes(self._waiting_end - _WAITING_START)
            self._waiting_end = _WAITING_START


def _map_file(tracer: CDLL) -> memoryview:
    """Python's own mmap would keep a descriptor, which a test may close."""
    import ctypes

    # A tracer from an earlier release lacks this function.
    map_file = getattr(tracer, "pinprobeMapProgressFile", None)
    if map_file is None:
        return memoryview(b"")
    map_file.restype = ctypes.POINTER(ctypes.c_char * _FILE_BYTES)
    pointer = map_file(_FILE_BYTES)
    return memoryview(pointer.contents).cast("B") if pointer else memoryview(b"")
