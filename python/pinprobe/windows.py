"""Windows has no exec, so there the launcher stays, and does what it can to go unnoticed."""

from __future__ import annotations

import ctypes
import signal
import subprocess
import sys
from typing import NoReturn

assert sys.platform == "win32"

_EXTENDED_LIMITS = 9
_SILENT_BREAKAWAY_OK = 0x1000
_KILL_ON_JOB_CLOSE = 0x2000
_THIS_PROCESS = ctypes.c_void_p(-1)

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = ctypes.c_void_p


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64-bit Windows."""

    _fields_ = (("times", ctypes.c_int64 * 2), ("flags", ctypes.c_uint32), ("rest", ctypes.c_uint64 * 15))


def run_in_place(command: list[str]) -> NoReturn:
    """Exits with the command's code. However this process ends, the command ends with it."""
    # The console tells the command too, which then writes its reports. It would inherit an ignored Ctrl-C.
    for event in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(event, lambda *_: None)
    # Joined first, so that the command is in the job from its first instant.
    job = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
    _set_flags(job, _KILL_ON_JOB_CLOSE)
    _check(_kernel.AssignProcessToJobObject(job, _THIS_PROCESS))
    child = subprocess.Popen(command)
    # The probe ends with the command anyway. Inside this job it could not read the memory limit of an outer one.
    _set_flags(job, _KILL_ON_JOB_CLOSE | _SILENT_BREAKAWAY_OK)
    # Python takes an exit code as a signed number, and that of a crash is above 2**31.
    sys.exit(ctypes.c_int32(child.wait()).value)


def _set_flags(job: ctypes.c_void_p, flags: int) -> None:
    limits = _Limits(flags=flags)
    _check(_kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)))


def _check(succeeded: int) -> None:
    if not succeeded:
        raise ctypes.WinError(ctypes.get_last_error())
