"""Writes a piece of any length in the style of some songs, as triples."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from replication.fewshot.examples import as_row, example_windows, first_note
from replication.fewshot.habits import Habits, Limits
from replication.fewshot.network import Network
from replication.fewshot.rows import window
from replication.fewshot.writer import Writer
from replication.learning.layers import Weights
from replication.learning.sampling import draw
from replication.music.copying import Copies
from replication.music.encodings import faithful
from replication.music.encodings.triples import NO_TRIPLES, Triples
from replication.music.notes import Notes

# The network was trained on rows of 512 notes: examples, the piece so far, and a new stretch.
SHOWN, KEPT, STRETCH = 320, 96, 96
# A token this much less likely than the likeliest is nearly always a wrong note.
LEAST_ODDS = 0.01


class Composer:
    def __init__(self, network: Network, weights: Weights, songs: Sequence[Triples]) -> None:
        self.network, self.weights, self.songs = network, weights, songs
        self.habits = Habits.of(songs)
        self.copies = Copies([undoubled(faithful.decode(song)).pitch for song in songs])

    @torch.inference_mode()
    def compose(
        self,
        notes: int,
        rng: np.random.Generator,
        temperature: float = 1.0,
        opening: Triples = NO_TRIPLES,
    ) -> Notes:
        """So many new notes. They start at beat 0, or as the opening ends."""
        limits, triples = Limits(self.habits, self.copies), opening.tolist()
        start = first_note(opening) if len(opening) else 0
        choose = partial(_choose, limits, rng, temperature)
        while limits.notes < notes:
            if limits.stuck:
                start = len(triples)  # forget the loop, and start afresh from the examples
                limits.passage.clear()
            writer = self._writer(np.array(triples, np.int64).reshape(-1, 3), start, rng)
            for _ in range(STRETCH):
                triples += writer.write(choose).tolist()
                limits.follow(triples[-1])
                if limits.notes == notes or limits.stuck:
                    break
        new = faithful.decode(np.array(triples[len(opening) :], np.uint8))
        begins = opening[:, 2].sum() / faithful.STEPS_PER_BEAT
        return undoubled(Notes.of(new.pitch, begins + new.onset, new.duration))

    def longest_copy(self, notes: Notes) -> int:
        return int(self.copies.lengths(notes.pitch).max())

    def _writer(self, so_far: np.ndarray, start: int, rng: np.random.Generator) -> Writer:
        """Each stretch sees other windows of the examples, so that all of them get a say."""
        start = max(start, len(so_far) - KEPT)
        own = window(so_far, start, KEPT)
        row = as_row([*example_windows(self.songs, rng, SHOWN), own])
        onset = torch.tensor([so_far[:, 2].sum()])
        return Writer(self.network, self.weights, row, onset, anew=start == len(so_far))


def undoubled(notes: Notes) -> Notes:
    """In order of onset and pitch, with only the longest of notes that start the same pitch."""
    notes = notes[np.lexsort((-notes.duration, notes.pitch, notes.onset))]
    return notes[np.append(True, (np.diff(notes.onset) > 0) | (np.diff(notes.pitch) > 0))]


def _choose(
    limits: Limits,
    rng: np.random.Generator,
    temperature: float,
    field: int,
    found: Tensor,
    note: Tensor,
) -> Tensor:
    allowed = limits.allowed(field, note[0].tolist())
    logits = np.where(allowed, found[0].numpy().astype(np.float64), -np.inf)
    logits = (logits - logits.max()) / temperature
    logits[logits < np.log(LEAST_ODDS)] = -np.inf
    return draw(torch.from_numpy(logits), torch.tensor(rng.random(), dtype=torch.float64))
