"""Tells the harness what this process does: JSON lines in `tests-PID.jsonl`, read by harness/program/pytest.ts."""

from __future__ import annotations

import contextlib
import os

# Bound now, since tests patch these modules and freeze the clock.
from json import dumps as _dumps
from os import write as _write
from time import time as _time

# In a list, where freezegun does not look for it.
_clock = [_time]


class EventLog:
    """Opened early and never buffered: the process may run out of descriptors, or die at any moment."""

    def __init__(self, folder: str) -> None:
        path = os.path.join(folder, f"tests-{os.getpid()}.jsonl")
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0), 0o666)

    def write(self, event: str, **fields: object) -> None:
        known = {name: value for name, value in fields.items() if value is not None}
        # A full disk must not fail the user's test. Without its last event the session is never a pass.
        with contextlib.suppress(OSError):
            _write(self._file, (_dumps(dict(known, event=event, time=_clock[0]())) + "\n").encode("ascii"))
