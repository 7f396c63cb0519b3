"""A progress bar with time remaining. It needs no tqdm, which a bare GPU node may lack."""

import re
import sys
import threading
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

STOP = threading.Event()  # asks this process's job to save its work and stop
OUT_OF_TIME = 3  # the exit status of a job that did so


class OutOfTime(Exception):
    """A job was asked to stop. What it could save is saved."""


def label_of(output: str | Path) -> str:
    """A job's output file, without its digest and its ending."""
    return re.sub(r"(-[0-9a-f]{8})*\..*", "", Path(output).name)


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Progress:
    """Counts from `start` to `stop`, and raises `OutOfTime` between items once `STOP` is set."""

    def __init__(self, label: str, stop: int, start: int = 0) -> None:
        self.label, self.start, self.stop, self.note = label, start, stop, ""

    def __iter__(self) -> Iterator[int]:
        terminal = sys.stderr.isatty()
        began = due = time.monotonic()
        for item in range(self.start, self.stop):
            if STOP.is_set():
                raise OutOfTime(f"{self.label} stopped at {item:,} of {self.stop:,}")
            yield item
            now = time.monotonic()
            if item == self.start:
                # The first item pays for compilation, so it says nothing about the rest.
                began, due = now, now + 2
            elif now >= due or item + 1 == self.stop:
                left = (now - began) / (item - self.start) * (self.stop - item - 1)
                self._show(item + 1, left, terminal)
                due = now + (0.5 if terminal else 60)

    def _show(self, done: int, left: float, terminal: bool) -> None:
        bar = "#" * (15 * done // self.stop)
        line = f"{self.label} [{bar:.<15}] {done}/{self.stop}, {clock(left)} left {self.note}"
        end = "\n" if done == self.stop or not terminal else "\r"
        print(("\x1b[K" if terminal else "") + line.rstrip(), end=end, file=sys.stderr, flush=True)
