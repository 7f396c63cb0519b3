"""The music whose style is wanted, and the windows of it that the network is shown."""

from collections.abc import Sequence

import numpy as np

from replication.errors import EncoreError, FileError
from replication.fewshot.triples.sampler import Arrays, TripleRows, window
from replication.music.encodings import faithful
from replication.music.encodings.triples import Triples
from replication.music.pieces import Paths, Piece, read_pieces, within_limit

WINDOW = 64  # notes


def read_examples(like: Paths) -> list[Piece]:
    return within_limit((x.source, x) for x in read_pieces(like))


def encoded(piece: Piece) -> Triples:
    try:
        return faithful.encode(piece.notes)
    except EncoreError as error:
        raise FileError(str(piece.source), str(error)) from error


def first_note(triples: Triples) -> int:
    """The place after any silence that opens a piece."""
    return int(np.argmax(triples[:, 1] > 0))


def example_windows(songs: Sequence[Triples], rng: np.random.Generator, notes: int) -> list[Arrays]:
    """Up to so many notes, in windows that share none. Every song has the same chance."""
    slots = []
    for song in rng.permutation(len(songs))[:notes].tolist():
        start, stop = first_note(songs[song]), len(songs[song])
        count = max((stop - start) // WINDOW, 1)
        bounds = np.linspace(start, stop, count + 1).astype(int)
        slots += [
            (turn, song, bounds[n], bounds[n + 1]) for turn, n in enumerate(rng.permutation(count))
        ]
    windows = []
    # Each song gives one window before any gives a second.
    for _, song, start, stop in sorted(slots, key=lambda slot: slot[0]):
        windows.append(window(songs[song], start, min(stop - start, notes)))
        notes -= len(windows[-1][0])
        if not notes:
            break
    return windows


def as_row(windows: Sequence[Arrays]) -> TripleRows:
    return TripleRows(*(np.concatenate(x)[None] for x in zip(*windows, strict=True)))
