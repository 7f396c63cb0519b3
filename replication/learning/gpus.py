"""Shares a machine's GPUs between jobs that know nothing of each other."""

import fcntl
import itertools
import os
import tempfile
from pathlib import Path
from typing import IO


def least_busy(gpus: int, folder: Path | None = None) -> tuple[int, IO[bytes]]:
    """A GPU's number, and a lock that marks one job on it until it is closed or its process ends.

    Places are taken in turn: the first on each GPU, then the second on each, and so on.
    """
    folder = folder or Path(tempfile.gettempdir(), f"encore-gpus-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    for place in itertools.count():
        lock = (folder / str(place)).open("ab")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            lock.close()
    return place % gpus, lock
