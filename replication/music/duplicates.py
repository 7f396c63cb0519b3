"""Finding the pieces that are the same music. A grouping gives a group number per piece."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

PHRASE = 12  # notes
COMMONPLACE = 200  # files: a phrase that is in more, such as a scale, marks no duplicate
SHARED = 0.3  # of the phrases of the shorter of two files, for them to be duplicates
COPIED = 0.5  # likewise, for one to be a copy of the other and no mere relative
TELLING_NOTES = 300  # in fewer, different pieces use the same pitches equally often by chance
ALIKE = 0.98  # the Bhattacharyya coefficient of the pitch counts of two performances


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


class Phrases:
    """Those of some pieces, in which to look up the copies of another piece."""

    def __init__(self, pitches: list[np.ndarray], notes: int = PHRASE) -> None:
        self.notes, phrases = notes, [_phrases(piece, notes) for piece in pitches]
        self.sizes, hashes = np.array([len(x) for x in phrases]), np.concatenate(phrases)
        order = np.argsort(hashes)
        self.hashes = hashes[order]
        self.piece = np.repeat(np.arange(len(phrases), dtype=np.int32), self.sizes)[order]

    def copies(self, pitch: np.ndarray, share: float = COPIED) -> np.ndarray:
        """A mask over the pieces: its copies, transpositions and excerpts, and what it is from."""
        own = _phrases(pitch, self.notes)
        first, last = (np.searchsorted(self.hashes, own, side) for side in ("left", "right"))
        counts = last - first
        places = np.repeat(last - np.cumsum(counts), counts) + np.arange(counts.sum())
        shared = np.bincount(self.piece[places], minlength=len(self.sizes))
        return shared >= share * np.minimum(self.sizes, len(own))


def performance_groups(pitches: list[np.ndarray]) -> np.ndarray:
    """Shared by performances of one score. They roll chords differently, which hides their
    phrases, but they strike each key equally often. Pieces of many thousand notes may be joined
    by chance."""
    counts = np.stack([np.bincount(piece, minlength=128) for piece in pitches])
    sizes = counts.sum(1, keepdims=True)
    roots = np.sqrt(counts / sizes.clip(1) * (sizes >= TELLING_NOTES))
    blocks = np.array_split(roots, len(roots) // 500 + 1)
    alike = sparse.vstack([sparse.csr_array(block @ roots.T >= ALIKE) for block in blocks])
    return connected_components(alike, directed=False)[1]


def joined(*groupings: np.ndarray) -> np.ndarray:
    """Pieces that any chain of the groupings links."""
    pieces = np.arange(len(groupings[0]))
    members = sparse.hstack([sparse.csr_array((pieces + 1, (pieces, x))) for x in groupings])
    linked = sparse.block_array([[None, members], [members.T, None]])
    return connected_components(linked, directed=False)[1][pieces]


def run_hashes(pitch: np.ndarray, notes: int) -> np.ndarray:
    """A hash of the intervals in each run of so many notes, or in all if there are fewer."""
    intervals = (np.diff(pitch.astype(np.int64)) + 128).astype(np.uint64)
    runs = np.lib.stride_tricks.sliding_window_view(intervals, min(notes - 1, len(intervals)))
    return runs @ np.uint64(1_000_003) ** np.arange(runs.shape[1], dtype=np.uint64)


def _phrases(pitch: np.ndarray, notes: int = PHRASE) -> np.ndarray:
    # Sorting is several times quicker than `np.unique` is on hashes.
    runs = np.sort(run_hashes(pitch, notes))
    changes = runs[1:] != runs[:-1]
    return runs[np.append(True, changes)]
