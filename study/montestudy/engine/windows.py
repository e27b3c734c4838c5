"""What Windows has in place of process groups and inherited signal handlers."""

import ctypes
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_KILL_ON_CLOSE, _EXTENDED_LIMITS = 0x2000, 9
_NO_ERROR_DIALOGS = 0x0003


def become_worker() -> None:
    """Make the processes that this one starts end with it, and let a crash show no dialog box."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.SetErrorMode(_NO_ERROR_DIALOGS)
        job = kernel.CreateJobObjectW(None, None)  # it is closed when this process ends
        limits = struct.pack("16xI124x", _KILL_ON_CLOSE)  # a JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))


@contextmanager
def ignoring_ctrl_c() -> Iterator[None]:
    """A process that is started meanwhile ignores it for good. Other systems need nothing."""
    _ignore_ctrl_c(True)
    try:
        yield
    finally:
        _ignore_ctrl_c(False)


def _ignore_ctrl_c(ignores: bool) -> None:
    if sys.platform == "win32":
        ctypes.WinDLL("kernel32").SetConsoleCtrlHandler(None, ignores)
