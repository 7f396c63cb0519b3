"""The NLL of music in the standard form, given examples, under weights of either kind."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from replication.fewshot.network import Network, Passages
from replication.fewshot.records import RELATION, as_passages, is_note, window
from replication.fewshot.style import shown
from replication.fewshot.tracker import OTHER_PIECE
from replication.fewshot.triples import examples as triples
from replication.fewshot.triples.sampler import TripleRows
from replication.learning.cache import KeyValueCache
from replication.learning.randomness import generator
from replication.music.barring import plain_song
from replication.music.encodings.parts import Encoded, in_white_keys
from replication.music.encodings.triples import Triples
from replication.music.pieces import Piece

# As in MuML, a piece is scored in short windows. Given more of itself, it would need no examples.
WINDOW, WINDOWS_AT_ONCE = 40, 8
ROOM = 2 * WINDOW  # for the rests in a window too
SHOWN, MOST_SETS = 448, 4  # notes of the examples at a time, and different sets of them
# The standard form has three metres and free time. This is added to the examples' count of each,
# and fits how the metres vary within the training styles.
METRES, PSEUDO_COUNT = 4, 0.15
type Tokens = Any  # `Triples` or `Encoded`, as the weights need


def encoded(network: Network, piece: Piece) -> Tokens:
    return in_white_keys(plain_song(piece)) if network.size.echoes else triples.encoded(piece)


class Scorer:
    """Reads the examples once, for any number of pieces. Their order makes no difference."""

    def __init__(self, network: Network, examples: Sequence[Tokens], threads: int = 1) -> None:
        self.network, self.threads, self.in_parts = network, threads, bool(network.size.echoes)
        arrays = [x.events if self.in_parts else x for x in examples]
        songs = [examples[n] for n in sorted(range(len(arrays)), key=lambda n: arrays[n].tobytes())]
        self.metres = [x.signatures for x in examples] if self.in_parts else []
        rng, self.caches = generator(0, "score"), []
        for _ in range(min(-(-sum(map(len, arrays)) // SHOWN), MOST_SETS)):
            if self.in_parts:
                some = [songs[n] for n in rng.permutation(len(songs))]
                row = as_passages(np.concatenate(shown(some, rng, SHOWN))[None])
            else:
                row = triples.as_row(triples.example_windows(songs, rng, SHOWN)).passages()
            self.caches.append(network.read(row, ROOM))

    def nll(self, song: Tokens) -> float:
        """Nats per token. A network that is told the metre pays for that in each window.

        Otherwise jigs would be no better examples for a jig than reels are.
        """
        if not self.in_parts:
            return self.nll_of_notes(song)
        alike = self.metres.count(song.signatures) + PSEUDO_COUNT
        chance = alike / (len(self.metres) + METRES * PSEUDO_COUNT)
        return self.nll_of_notes(song) - math.log(chance) / (3 * WINDOW)

    def nll_of_notes(self, song: Tokens) -> float:
        """Over each note's pitch, duration and advance."""
        windows, counted = _in_parts(song) if self.in_parts else _in_triples(song)
        nll = np.empty(counted.shape)
        caches = self.caches or [KeyValueCache(ROOM)]

        def fill(cache: KeyValueCache, rows: np.ndarray) -> None:
            some = Passages(*(x[rows] for x in windows if x is not None))
            for field, x in enumerate(self.network(some, cache.repeated(len(rows)))):
                chosen = np.take_along_axis(x, some.tokens[..., field, None], -1)
                nll[rows, :, field] = -chosen[..., 0]

        batches = [
            (cache, np.array(rows))
            for number, cache in enumerate(caches)
            for rows in batched(range(number, len(nll), len(caches)), WINDOWS_AT_ONCE)
        ]
        # The products are too small for NumPy to share out well, so each thread takes a batch.
        with threadpool_limits(1), ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(lambda x: fill(*x), batches))
        return float(nll[counted].mean())


def _in_triples(song: Triples) -> tuple[Passages, np.ndarray]:
    """Windows, and a mask of the tokens that count: all from the first note on."""
    tokens, start = song.astype(np.int64), triples.first_note(song)
    onsets = np.cumsum(tokens[:, 2]) - tokens[:, 2]
    places = start + np.arange(-(-(len(song) - start) // WINDOW) * WINDOW).reshape(-1, WINDOW)
    padded = places.clip(max=len(song) - 1)
    rows = TripleRows(tokens[padded], (places - start) % WINDOW == 0, onsets[padded])
    return rows.passages(), np.stack([places < len(song)] * 3, -1)


def _in_parts(song: Encoded) -> tuple[Passages, np.ndarray]:
    count = len(song.events)
    windows = [window(song, n, min(n + WINDOW, count))[:ROOM] for n in range(0, count, WINDOW)]
    longest = max(map(len, windows))
    records = np.stack([np.pad(x, ((0, longest - len(x)), (0, 0)), "edge") for x in windows])
    records[..., RELATION] = OTHER_PIECE
    real = np.arange(longest) < np.array([len(x) for x in windows])[:, None]
    counted = (real & is_note(records))[..., None] & np.array([True, True, False, True, False])
    return as_passages(records), counted
