"""What a written piece may do next. These limits keep a small network from getting stuck."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from replication.fewshot.examples import first_note
from replication.fewshot.network import VOCABULARY
from replication.music.copying import Copies, Loops
from replication.music.encodings.faithful import BAR
from replication.music.encodings.triples import Triples

LONGEST_COPY, LONGEST_LOOP = 24, 64  # notes, after which the next chord must differ
RANGE_MARGIN = 3  # semitones
LARGEST_CHORD, MOST_HOLDS = 16, 8
TOKENS = np.arange(VOCABULARY)


@dataclass(frozen=True)
class Habits:
    """What the examples do."""

    pitches: np.ndarray  # a mask over the tokens
    chord: int  # the most notes that start together
    holds: int  # the most ties and waits in a row
    doubles: bool  # whether two parts ever start the same pitch together

    @classmethod
    def of(cls, songs: Sequence[Triples]) -> "Habits":
        pitch, duration, advance = np.concatenate([x[first_note(x) :] for x in songs]).T
        notes = np.flatnonzero(duration > 0)
        onset, pitch = (
            (np.cumsum(advance, dtype=np.int64) - advance)[notes],
            pitch[notes].astype(int),
        )
        low, high = max(pitch.min() - RANGE_MARGIN, 1), pitch.max() + RANGE_MARGIN
        return cls(
            (low <= TOKENS) & (high >= TOKENS),
            min(int(np.unique(onset, return_counts=True)[1].max()), LARGEST_CHORD),
            min(int(np.diff(notes, append=len(duration)).max()) - 1, MOST_HOLDS),
            bool(((np.diff(onset) == 0) & (np.diff(pitch) == 0)).any()),
        )


class Limits:
    """Follows a piece as it is written, and says which tokens may come next."""

    def __init__(self, habits: Habits, copies: Copies) -> None:
        self.habits, self.copies, self.loops = habits, copies, Loops()
        copies.restart()
        self.chord: list[int] = []  # the pitches so far at the present onset
        self.holds, self.notes = habits.holds, 0

    @property
    def stuck(self) -> bool:
        return not self.chord and len(self.loops.next_pitches(LONGEST_LOOP)) > 0

    def allowed(self, field: int, note: list[int]) -> np.ndarray:
        """A mask over the tokens of a field, given the note's earlier fields."""
        pitch = note[0]
        if field == 0:
            allowed = self._above(self.chord[-1]) if self.chord else self._to_open_a_chord()
            return allowed | ((TOKENS == 0) & (self.holds < self.habits.holds))
        if field == 1:
            return (TOKENS > 0) == (pitch > 0)
        if not pitch:
            return (TOKENS == 0) | (TOKENS == BAR)
        full = len(self.chord) + 1 >= self.habits.chord or not self._above(pitch).any()
        return int(full) <= TOKENS

    def follow(self, note: list[int]) -> None:
        pitch, duration, advance = note
        self.holds = 0 if duration else self.holds + 1
        if duration:
            # A doubled note is played once, so it is not a new note.
            if pitch not in self.chord:
                self.notes += 1
                self.copies.follow(pitch)
                self.loops.follow(pitch)
            self.chord.append(pitch)
        if advance:
            self.chord = []

    def _above(self, pitch: int) -> np.ndarray:
        return self.habits.pitches & (pitch + (not self.habits.doubles) <= TOKENS)

    def _to_open_a_chord(self) -> np.ndarray:
        # Inside a chord, a forced change would be a wrong note.
        copying = (self.copies.last or 0) + self.copies.next_intervals(LONGEST_COPY)
        banned = np.isin(TOKENS, [*copying, *self.loops.next_pitches(LONGEST_LOOP)])
        fresh = self.habits.pitches & ~banned
        return fresh if fresh.any() else self.habits.pitches
