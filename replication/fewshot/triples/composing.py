"""Writes a piece of any length in the style of some songs, as triples."""

from collections.abc import Sequence

import numpy as np

from replication.fewshot.draft import draw
from replication.fewshot.network import Network
from replication.fewshot.triples.examples import as_row, example_windows, first_note
from replication.fewshot.triples.habits import Habits, Limits
from replication.fewshot.triples.sampler import FIELDS, TripleSampler, window
from replication.music.copying import Copies
from replication.music.encodings import faithful
from replication.music.encodings.triples import NO_TRIPLES, Triples
from replication.music.notes import Notes, undoubled

# The network was trained on rows of 512 notes: examples, the piece so far, and a new stretch.
SHOWN, KEPT, STRETCH = 320, 96, 96
# A token this much less likely than the likeliest is nearly always a wrong note.
LEAST_ODDS = 0.01


class Composer:
    def __init__(self, network: Network, songs: Sequence[Triples]) -> None:
        self.network, self.songs = network, songs
        self.habits = Habits.of(songs)
        self.copies = Copies([undoubled(faithful.decode(song)).pitch for song in songs])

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
        while limits.notes < notes:
            if limits.stuck:
                start = len(triples)  # forget the loop, and start afresh from the examples
                limits.passage.clear()
            sampler = self._sampler(np.array(triples, np.int64).reshape(-1, 3), start, rng)
            for _ in range(STRETCH):
                triples.append(_next_note(sampler, limits, rng, temperature))
                limits.follow(triples[-1])
                if limits.notes == notes or limits.stuck:
                    break
        new = faithful.decode(np.array(triples[len(opening) :], np.uint8))
        begins = opening[:, 2].sum() / faithful.STEPS_PER_BEAT
        return undoubled(Notes.of(new.pitch, begins + new.onset, new.duration))

    def longest_copy(self, notes: Notes) -> int:
        return int(self.copies.lengths(notes.pitch).max())

    def _sampler(self, so_far: np.ndarray, start: int, rng: np.random.Generator) -> TripleSampler:
        """Each stretch sees other windows of the examples, so that all of them are used."""
        start = max(start, len(so_far) - KEPT)
        own = window(so_far, start, KEPT)
        row = as_row([*example_windows(self.songs, rng, SHOWN), own])
        onset = np.array([so_far[:, 2].sum()])
        return TripleSampler(self.network, row, onset, start == len(so_far), STRETCH)


def _next_note(
    sampler: TripleSampler, limits: Limits, rng: np.random.Generator, temperature: float
) -> list[int]:
    note = [0] * FIELDS
    for field in range(FIELDS):
        log_probs = sampler.log_probs()[0].astype(np.float64)
        logits = np.where(limits.allowed(field, note), log_probs, -np.inf)
        note[field] = draw(logits, rng, temperature, LEAST_ODDS)
        sampler.append(np.array([note[field]]))
    return note
