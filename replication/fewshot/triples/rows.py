"""Training rows for the generator: windows of any length, from one song or several of a style."""

import numpy as np

from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.fewshot.triples.sampler import Arrays, window
from replication.music.encodings.triples import LARGEST_TOKEN

SHORTEST, LONGEST = 24, 256  # windows, in notes
SONGS_IN_A_ROW = [1, 1, 2, 3, 8]


class Rows:
    """`mix` weighs the sources, which are what precedes "/" in a task's name. The default is 1."""

    def __init__(self, corpus: Corpus, split: str, notes: int, mix: dict[str, float]) -> None:
        songs = corpus.split(split).query("notes > 0")
        if songs.empty:
            raise EncoreError(f"{corpus.name} has no {split} music")
        self.corpus, self.notes, self.songs = corpus, notes, songs.index.to_numpy()
        # The square root lets long songs count for more without swamping the short ones.
        source, weight = songs["task"].str.partition("/")[0], songs["notes"] ** 0.5
        weight *= source.map(lambda name: mix.get(name, 1)) / weight.groupby(source).transform(
            "sum"
        )
        self.probabilities = (weight / weight.sum()).to_numpy()
        self.style, self.members = songs["task"].to_dict(), songs.groupby("task").groups

    def draw(self, rng: np.random.Generator, count: int) -> Arrays:
        rows = [
            self._row(rng, song) for song in rng.choice(self.songs, count, p=self.probabilities)
        ]
        triples, first, onsets = map(np.stack, zip(*rows, strict=True))
        return transposed(triples, rng, 5), first, onsets

    def _row(self, rng: np.random.Generator, song: int) -> Arrays:
        alike = self.members[self.style[song]]
        songs = np.append(rng.choice(alike, rng.choice(SONGS_IN_A_ROW) - 1), song)
        # Windows share no notes until a style runs out, or the answer would often be in view.
        unused: dict[int, list[tuple[int, int]]] = {}
        windows, room = [], self.notes
        while room:
            slot = rng.integers(len(songs))
            if unused.get(songs[slot]) == []:
                songs[slot] = rng.choice(alike)
            triples = self.corpus.song(songs[slot])
            spans = unused[songs[slot]] = unused.get(songs[slot]) or [(0, len(triples))]
            spans.sort(key=lambda span: span[1] - span[0])
            low, high = spans.pop()
            size = min(int(SHORTEST * (LONGEST / SHORTEST) ** rng.random()), high - low, room)
            start = int(rng.integers(low, high - size, endpoint=True))
            spans += [(a, b) for a, b in ((low, start), (start + size, high)) if b - a >= SHORTEST]
            windows.append(window(triples, start, size))
            room -= size
        triples, first, onsets = map(np.concatenate, zip(*windows, strict=True))
        return triples, first, onsets


def transposed(triples: np.ndarray, rng: np.random.Generator, most: int) -> np.ndarray:
    """Moves each row of (row, note, 3) by up to `most` semitones, as far as its range allows."""
    pitch = triples[..., 0].astype(np.int64)
    sounds = pitch > 0
    lowest, highest = np.where(sounds, pitch, LARGEST_TOKEN).min(1), pitch.max(1)
    shift = rng.integers(-most, most, len(pitch), endpoint=True)
    moved = triples.copy()
    moved[..., 0] = pitch + sounds * shift.clip(1 - lowest, LARGEST_TOKEN - highest)[:, None]
    return moved
