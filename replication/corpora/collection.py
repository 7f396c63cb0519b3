"""A user's own music, as one folder per style. Each style is split by file."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from replication.corpora.tokens import Corpus
from replication.files import digest
from replication.music.encodings import faithful
from replication.music.folders import styled_files
from replication.music.pieces import read_usable

log = logging.getLogger(__name__)
HELD_OUT = 0.15  # of a style's files, for testing and again for validation
PHRASE = 12  # notes
SHARED = 0.3  # of the phrases of the shorter of two files, for them to be duplicates
COMMONPLACE = 200  # files: a phrase that is in more, such as a scale, marks no duplicate


def encode(output: str, *, collection: str) -> None:
    styles, rows, encoded, pitches = styled_files(collection), [], {}, []
    for piece in read_usable(Path(collection), list(styles)):
        triples, name = faithful.encode(piece.notes), str(piece.path.relative_to(collection))
        key = digest(triples.tobytes())
        encoded[key] = key, piece.notes, triples
        rows.append({"song": name, "task": styles[piece.path], "title": name, "digest": key})
        pitches.append(triples[triples[:, 1] > 0, 0])
    songs, group = pd.DataFrame(rows), duplicate_groups(pitches)
    duplicated = (np.bincount(group)[group] > 1) | songs["digest"].duplicated(keep=False)
    songs["split"] = "train"
    for _, style in songs.groupby("task"):
        # In the order of their digests, so that names and dates make no difference.
        unique = style[~duplicated[style.index]].sort_values("digest").index
        count = min(max(round(HELD_OUT * len(style)), 1), len(unique) // 2, len(style) // 3)
        songs.loc[unique[:count], "split"] = "test"
        songs.loc[unique[count : 2 * count], "split"] = "validation"
    counts = ", ".join(f"{n} {split}" for split, n in songs["split"].value_counts().items())
    log.info("%s: %s; %d duplicates are kept to training", collection, counts, duplicated.sum())
    Corpus.of("the collection", "faithful", songs, encoded.values()).save(output)


def duplicate_groups(pitches: list[np.ndarray]) -> np.ndarray:
    """A number for each piece, shared by its copies, transpositions and excerpts."""
    phrases = [_phrases(piece) for piece in pitches]
    sizes = np.array([len(x) for x in phrases])
    _, phrase, files = np.unique(np.concatenate(phrases), return_inverse=True, return_counts=True)
    telling = ((files > 1) & (files <= COMMONPLACE))[phrase]
    places = np.repeat(np.arange(len(phrases)), sizes)[telling], phrase[telling]
    holds = sparse.csr_array((np.ones(telling.sum()), places), (len(phrases), len(files)))
    shared = (holds @ holds.T).tocoo()
    shared.data[shared.data < SHARED * np.minimum(sizes[shared.row], sizes[shared.col])] = 0
    shared.eliminate_zeros()
    return connected_components(shared, directed=False)[1]


def _phrases(pitch: np.ndarray) -> np.ndarray:
    """A hash of the intervals in each distinct run of `PHRASE` notes, or of all if fewer."""
    intervals = (np.diff(pitch.astype(np.int64)) + 128).astype(np.uint64)
    runs = np.lib.stride_tricks.sliding_window_view(intervals, min(PHRASE - 1, len(intervals)))
    return np.unique(runs @ np.uint64(1_000_003) ** np.arange(runs.shape[1], dtype=np.uint64))
