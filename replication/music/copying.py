"""How much of some music repeats other music, or itself.

A copy is a run of notes with the same intervals, so it may be in any key and any rhythm.
"""

import copy
from collections.abc import Sequence

import numpy as np

BREAK = 1000  # an interval that no music has, between two sources


class Copies:
    """Follows new music note by note, and knows where in the sources it could have come from."""

    def __init__(self, sources: Sequence[np.ndarray]) -> None:
        steps = [np.append(np.diff(pitch.astype(np.int64)), BREAK) for pitch in sources]
        self.intervals = np.concatenate(steps).astype(np.int16)
        self.order = np.argsort(self.intervals, kind="stable")
        self.bounds = np.searchsorted(self.intervals[self.order], np.arange(-127, 129))
        self.restart()

    def restart(self) -> None:
        self.last: int | None = None
        # Where each running match goes on in `intervals`, and how many intervals it has.
        self.places, self.runs = np.zeros(0, np.int64), np.zeros(0, np.int64)

    def fresh(self) -> "Copies":
        """Another follower of the same sources."""
        other = copy.copy(self)
        other.restart()
        return other

    def follow(self, pitch: int) -> int:
        """Takes the next pitch, and gives the length in notes of the longest copy that it ends."""
        if self.last is not None:
            interval = pitch - self.last
            places = self.order[self.bounds[interval + 127] : self.bounds[interval + 128]]
            runs, going_on = np.ones(len(places), np.int64), self.intervals[self.places] == interval
            runs[np.searchsorted(places, self.places[going_on])] += self.runs[going_on]
            self.places, self.runs = places + 1, runs
        self.last = pitch
        return 1 + int(self.runs.max(initial=0))

    def next_intervals(self, notes: int) -> np.ndarray:
        """Those that would lengthen a copy of at least so many notes."""
        return self.intervals[self.places[self.runs + 1 >= notes]].astype(np.int64)

    def lengths(self, pitches: np.ndarray) -> np.ndarray:
        """`follow`, for each note of a new piece."""
        self.restart()
        return np.array([self.follow(pitch) for pitch in pitches.tolist()], np.int64)


def copied_share(lengths: np.ndarray, least: int) -> float:
    """The share of notes that lie in a copy of at least `least` notes, from `Copies.lengths`."""
    copied = np.zeros(len(lengths), bool)
    for end in np.flatnonzero(lengths >= least):
        copied[end + 1 - least : end + 1] = True
    return float(copied.mean()) if len(copied) else 0.0


class Loops:
    """Follows new music note by note, and knows how long it has been going round."""

    LONGEST_PERIOD, TIMES = 96, 4

    def __init__(self) -> None:
        self.periods = np.arange(1, self.LONGEST_PERIOD + 1)
        self.recent = np.full(self.LONGEST_PERIOD, -1)  # pitches, the latest first
        self.runs = np.zeros(self.LONGEST_PERIOD, np.int64)

    def follow(self, pitch: int) -> int:
        """Takes the next pitch, and gives the notes in the longest loop that it ends, or 0.

        A loop is the same pitches at least `TIMES` times over.
        """
        self.runs = np.where(self.recent == pitch, self.runs + 1, 0)
        self.recent = np.append(pitch, self.recent[:-1])
        return int(self._lengths().max())

    def next_pitches(self, notes: int) -> np.ndarray:
        """Those that would lengthen a loop of at least so many notes."""
        return self.recent[self._lengths() >= notes]

    def _lengths(self) -> np.ndarray:
        lengths = self.runs + self.periods
        return np.where(lengths >= self.TIMES * self.periods, lengths, 0)
