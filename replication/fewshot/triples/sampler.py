"""Notes as triples of pitch, duration and advance, as the leaderboard's network reads them, and as
do generator weights that know no bars or parts."""

from typing import NamedTuple

import numpy as np

from replication.fewshot.arrays import NUMPY, Operations
from replication.fewshot.network import PITCHES, Network, Passages, intervals
from replication.learning.cache import Array

FIELDS = 3
PHASES = 24  # the steps in a beat of the `faithful` encoding
Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # the parts of `TripleRows`


class TripleRows(NamedTuple):
    triples: Array  # (row, note, 3)
    first: Array  # (row, note): whether the note opens a window
    onsets: Array  # (row, note), in steps

    def passages(self, ops: Operations = NUMPY) -> Passages:
        """The cues are the note before, and the place in the beat."""
        (triples, first, onsets), xp = self, ops.xp
        pitch, duration, advance = (triples[..., field] for field in range(FIELDS))
        anchors = xp.where(first, -1, xp.roll(pitch, 1, 1))
        before = pitch, duration, advance, pitch % 12, intervals(pitch, anchors)
        cues = xp.stack([x + PITCHES * n for n, x in enumerate(before)], -1)
        cues = xp.where(first[..., None], 6 * PITCHES, xp.roll(cues, 1, 1))
        cues = xp.concat([cues, 5 * PITCHES + onsets[..., None] % PHASES], -1)
        return Passages(triples, cues, onsets, anchors)


def window(triples: np.ndarray, start: int, size: int) -> Arrays:
    """Its onsets count from the start of the song, so that they keep their place in the beat."""
    inside = triples[start : start + size].astype(np.int64)
    onsets = int(triples[:start, 2].sum()) + np.cumsum(inside[:, 2]) - inside[:, 2]
    return inside, np.arange(len(inside)) == 0, onsets


class TripleSampler:
    """Reads `rows`, then continues their last window, or with `anew` opens another.

    `onset` is that of each row's next note. It may have several entries for each of `rows`, which
    is then read once and continued that many times, for up to `notes` notes.
    """

    def __init__(
        self, network: Network, rows: TripleRows, onset: Array, anew: bool, notes: int
    ) -> None:
        copies, xp = len(onset) // len(rows.first), network.xp
        self.network = network
        self.cache = network.read(rows.passages(network.ops), notes).repeated(copies)
        each = xp.arange(len(onset), device=onset.device) // copies
        self.recent = TripleRows(*(x[each, -2:] for x in rows))
        self._open_note(onset, anew)

    def log_probs(self) -> Array:
        """Of each row's next token, (row, token). Call `append` before calling this again."""
        if not self.field:
            self.state = self.network.states(self.note, self.cache)
        self.state, log_probs = self.network.predict(self.field, self.state, self.note, self.cache)
        return log_probs[:, 0]

    def append(self, tokens: Array) -> None:
        self.note.tokens[:, 0, self.field] = tokens  # a view of `recent`
        self.network.remember(self.field, tokens[:, None], self.cache)
        self.field += 1
        if self.field == FIELDS:
            self.cache.length += 1
            self._open_note(self.recent.onsets[:, -1] + tokens, anew=False)

    def _open_note(self, onset: Array, anew: bool) -> None:
        xp, onset = self.network.xp, onset[:, None]
        note = xp.stack([0 * onset] * FIELDS, -1), xp.full_like(onset, anew) > 0, onset
        pairs = zip(self.recent, note, strict=True)
        self.recent, self.field = TripleRows(*(xp.concat([a[:, -2:], b], 1) for a, b in pairs)), 0
        self.note = Passages(*(x[:, -1:] for x in self.recent.passages(self.network.ops)[:4]))
