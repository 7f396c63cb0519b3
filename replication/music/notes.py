"""Music as parallel arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Tokens carry neither tempo nor loudness, so decoded music gets these.
SECONDS_PER_BEAT = 0.5
VELOCITY = 90


@dataclass(frozen=True)
class Notes:
    """One entry per note. Times are in beats (quarter notes)."""

    pitch: NDArray[np.int64]
    onset: NDArray[np.float64]
    duration: NDArray[np.float64]
    velocity: NDArray[np.int64]
    track: NDArray[np.int64]

    @classmethod
    def of(
        cls,
        pitch: ArrayLike,
        onset: ArrayLike,
        duration: ArrayLike,
        velocity: ArrayLike = VELOCITY,
        track: ArrayLike = 0,
    ) -> "Notes":
        """Builds notes from sequences; a single value stands for all notes."""
        count = np.shape(pitch)
        return cls(
            np.full(count, pitch, np.int64),
            np.full(count, onset, np.float64),
            np.full(count, duration, np.float64),
            np.full(count, velocity, np.int64),
            np.full(count, track, np.int64),
        )

    @property
    def release(self) -> NDArray[np.float64]:
        return self.onset + self.duration

    def __len__(self) -> int:
        return len(self.pitch)

    def __getitem__(self, which: NDArray | slice) -> "Notes":
        return Notes(*(column[which] for column in vars(self).values()))


def concatenate(parts: list[Notes]) -> Notes:
    """The notes of all parts, at unchanged times."""
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Notes(*map(np.concatenate, columns)) if parts else Notes.of([], [], [])


def undoubled(notes: Notes) -> Notes:
    """In order of onset and pitch. Notes that start the same pitch together become one, as long
    as the longest and as loud as the loudest."""
    # Complex numbers sort by one part and then the other, several times faster than `lexsort`.
    key = notes.onset + 1j * notes.pitch
    order = np.argsort(key, kind="stable")
    first = np.flatnonzero(np.append(True, np.diff(key[order]) != 0))
    kept, again = notes[order[first]], np.delete(np.arange(len(notes)), first)
    twin, doubles = np.searchsorted(first, again) - 1, notes[order[again]]
    np.maximum.at(kept.duration, twin, doubles.duration)
    np.maximum.at(kept.velocity, twin, doubles.velocity)
    return kept
