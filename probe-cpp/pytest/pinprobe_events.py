"""Tells the harness what this process does: JSON lines in `tests-PID.jsonl`, read by harness/program/pytest.ts."""

import os

# Bound now, since tests patch these modules and freeze the clock.
from json import dumps as _dumps
from os import write as _write
from time import time as _time

_path = os.path.join(os.environ["PINPROBE_CASE_FOLDER"], "tests-%d.jsonl" % os.getpid())
# Opened early and never buffered: the process may run out of descriptors, or die at any moment.
_file = os.open(_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0), 0o666)
# In a list, where freezegun does not look for it.
_clock = [_time]


def write(event, **fields):
    known = {name: value for name, value in fields.items() if value is not None}
    try:
        _write(_file, (_dumps(dict(known, event=event, time=_clock[0]())) + "\n").encode("ascii"))
    except OSError:
        pass  # A full disk must not fail the user's test. Without its last event the session is never a pass.
