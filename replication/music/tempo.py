"""From beats to seconds."""

from dataclasses import dataclass, replace

import numpy as np

from replication.music.notes import SECONDS_PER_BEAT, Notes


@dataclass(frozen=True)
class Tempi:
    """From each of `starts`, in beats, a beat lasts the matching number of seconds."""

    starts: np.ndarray
    seconds_per_beat: np.ndarray

    @classmethod
    def of(cls, starts: np.ndarray, seconds_per_beat: np.ndarray) -> "Tempi":
        """From changes in any order. Until the first, MIDI's default holds."""
        order = np.argsort(starts, kind="stable")
        order = order[seconds_per_beat[order] > 0]
        return cls(
            np.append(0, starts[order]), np.append(SECONDS_PER_BEAT, seconds_per_beat[order])
        )

    @classmethod
    def steady(cls, seconds_per_beat: float = SECONDS_PER_BEAT) -> "Tempi":
        return cls(np.zeros(1), np.array([seconds_per_beat]))

    def beats_between(self, start: float, stop: float) -> np.ndarray:
        """How many beats of that stretch pass at each tempo."""
        return np.diff(np.append(self.starts, np.inf).clip(start, stop))

    def seconds_between(self, start: float, stop: float) -> float:
        return float(self.beats_between(start, stop) @ self.seconds_per_beat)

    def seconds(self, beats: np.ndarray) -> np.ndarray:
        """The time at each of those beats."""
        lengths = np.diff(self.starts) * self.seconds_per_beat[:-1]
        elapsed = np.append(0, lengths.cumsum())
        last = np.searchsorted(self.starts, beats, side="right") - 1
        return elapsed[last] + (beats - self.starts[last]) * self.seconds_per_beat[last]

    def heard(self, notes: Notes) -> Notes:
        """The same notes, timed in seconds."""
        onset = self.seconds(notes.onset)
        return replace(notes, onset=onset, duration=self.seconds(notes.release) - onset)

    def prevailing(self, notes: Notes) -> float:
        """The median length of a beat while the notes play, which a final ritardando leaves be."""
        beats = self.beats_between(notes.onset.min(), notes.release.max())
        order = np.argsort(self.seconds_per_beat)
        middle = np.searchsorted(np.cumsum(beats[order]), beats.sum() / 2)
        return float(self.seconds_per_beat[order[middle]])
