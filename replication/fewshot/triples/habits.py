"""What a written piece may do next. These limits keep a small network from getting stuck."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from replication.fewshot.network import PITCHES
from replication.fewshot.triples.examples import first_note
from replication.music.copying import Copies, Loops
from replication.music.encodings.faithful import BAR
from replication.music.encodings.triples import Triples

LONGEST_COPY, LONGEST_LOOP = 24, 64  # notes, after which the next chord must differ
# A trill that never repeats exactly is stuck too: a passage so much more monotonous than theirs.
PASSAGE, TOO_MONOTONOUS = 48, 1.5
RANGE_MARGIN = 3  # semitones
LARGEST_CHORD, MOST_HOLDS = 16, 8
TOKENS = np.arange(PITCHES)


@dataclass(frozen=True)
class Habits:
    """What the examples do."""

    # Masks over the tokens.
    pitches: np.ndarray  # their pitch classes, in their range
    durations: np.ndarray
    advances: np.ndarray
    chord: int  # the most notes that start together
    holds: int  # the most ties and waits in a row
    doubles: bool  # whether two parts ever start the same pitch together
    monotony: float  # of their more monotonous passages

    @classmethod
    def of(cls, songs: Sequence[Triples]) -> "Habits":
        triples = np.concatenate([song[first_note(song) :] for song in songs])
        notes = np.flatnonzero(triples[:, 1] > 0)
        onset = (np.cumsum(triples[:, 2], dtype=np.int64) - triples[:, 2])[notes]
        pitch, duration, advance = triples[notes].T.astype(np.int16)
        used = [np.bincount(x, minlength=PITCHES) > 0 for x in (pitch % 12, duration, advance)]
        low, high = max(pitch.min() - RANGE_MARGIN, 1), max(pitch.max() + RANGE_MARGIN, 12)
        passages = np.lib.stride_tricks.sliding_window_view(pitch, min(PASSAGE, len(pitch)))
        passages = passages[:: len(passages) // 200 + 1]
        return cls(
            (low <= TOKENS) & (high >= TOKENS) & used[0][TOKENS % 12],
            used[1],
            used[2],
            min(int(np.unique(onset, return_counts=True)[1].max()), LARGEST_CHORD),
            min(int(np.diff(notes, append=len(triples)).max()) - 1, MOST_HOLDS),
            bool(((np.diff(onset) == 0) & (np.diff(pitch) == 0)).any()),
            float(np.quantile([monotony(passage) for passage in passages], 0.9)),
        )


def monotony(pitches: Sequence[int] | np.ndarray) -> float:
    """The chance that two of these notes, drawn at random, have one pitch."""
    return float(np.square(np.bincount(pitches) / len(pitches)).sum())


class Limits:
    """Follows a piece as it is written, and says which tokens may come next."""

    def __init__(self, habits: Habits, copies: Copies) -> None:
        self.habits, self.copies, self.loops = habits, copies, Loops()
        copies.restart()
        self.chord: list[int] = []  # the pitches so far at the present onset
        self.holds, self.notes = habits.holds, 0
        self.passage: deque[int] = deque(maxlen=PASSAGE)

    @property
    def stuck(self) -> bool:
        dull = len(self.passage) == PASSAGE
        dull = dull and monotony(self.passage) > TOO_MONOTONOUS * self.habits.monotony
        return not self.chord and (dull or len(self.loops.next_pitches(LONGEST_LOOP)) > 0)

    def allowed(self, field: int, note: list[int]) -> np.ndarray:
        """A mask over the tokens of a field, given the note's earlier fields."""
        pitch = note[0]
        if field == 0:
            allowed = self._above(self.chord[-1]) if self.chord else self._to_open_a_chord()
            return allowed | ((TOKENS == 0) & (self.holds < self.habits.holds))
        if field == 1:
            return self.habits.durations if pitch else TOKENS == 0
        if not pitch:
            return (TOKENS == 0) | (TOKENS == BAR)
        full = len(self.chord) + 1 >= self.habits.chord or not self._above(pitch).any()
        return self.habits.advances & (int(full) <= TOKENS)

    def follow(self, note: list[int]) -> None:
        pitch, duration, advance = note
        self.holds = 0 if duration else self.holds + 1
        if duration:
            # A doubled note is played once, so it is not a new note.
            if pitch not in self.chord:
                self.notes += 1
                self.copies.follow(pitch)
                self.loops.follow(pitch)
                self.passage.append(pitch)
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
