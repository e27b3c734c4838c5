"""Let one command at a time write to a study's folder.

The system's file locks are often off, or local to one node, on NFS and Lustre. So this is a lease:
a file that names its holder, which touches it every second. It is taken over at once if that
process is known to be dead, and otherwise once it has gone untouched for a while.
"""

import errno
import itertools
import os
import sys
from contextlib import suppress
from pathlib import Path

from filelock import SoftFileLease, Timeout

from montestudy.errors import RunError

DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
TOUCH_SECONDS = 1.0
LEASE_SECONDS = 20.0
_LOOK_SECONDS = 0.25


class Lock:
    def __init__(self, file: Path, folder: Path):
        self._file, self._folder = file, folder
        self._lease = SoftFileLease(
            file, lease_duration=LEASE_SECONDS, heartbeat_interval=TOUCH_SECONDS, thread_local=False
        )
        self._is_waived = False

    def acquire(self, unless_full: bool = False) -> None:
        """Raises RunError as soon as another holder shows that it is alive."""
        try:
            self._wait_for_lease()
        except OSError as error:  # nobody holds the lease, and nobody can take it
            self._is_waived = unless_full and error.errno in DISK_IS_FULL
            if not self._is_waived:
                raise

    def check(self) -> None:
        """Call this before each change. A run that was suspended may have lost its turn."""
        holder = self._lease.owner
        if not (holder.token == self._lease.token if holder else self._is_waived):
            raise RunError(
                f"This run no longer has {self._folder} to itself: another run has taken it over, "
                "or the folder was removed. Give the same command again."
            )

    def release(self) -> None:
        self._lease.release()

    def _wait_for_lease(self) -> None:
        first_seen = None
        for attempt in itertools.count():
            with suppress(Timeout):
                self._lease.acquire(timeout=_LOOK_SECONDS)
                return
            first_seen, waited = first_seen or self._last_touch(), attempt * _LOOK_SECONDS
            if self._last_touch() not in (first_seen, None) or waited > 2 * LEASE_SECONDS:
                advice = "Wait for it to end, or use another --out."
                raise RunError(f"Another run is using {self._folder}. {advice}")
            if waited == 3 * TOUCH_SECONDS:
                message = f"Waiting up to {LEASE_SECONDS:.0f} s to see that no other run is using"
                print(f"{message} {self._folder}.", file=sys.stderr)

    def _last_touch(self) -> int | None:
        """Opening the file makes NFS ask its server."""
        with suppress(OSError), self._file.open("rb") as file:
            return os.fstat(file.fileno()).st_mtime_ns
        return None
