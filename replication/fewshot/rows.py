"""Training rows for the generator: windows of one style, each with a task that writing will set."""

import numpy as np

from replication.corpora.songbook import Songbook
from replication.errors import EncoreError
from replication.fewshot.records import RELATION, window
from replication.fewshot.tracker import OTHER_PIECE, SAME_PIECE
from replication.music.encodings.parts import PEDAL_SLOT, PITCHED_SLOTS, SLOT, TICK, TICKS, Encoded

SHORTEST, LONGEST = 40, 448  # windows, in notes
# The chances that a row is in another key, or is not told which windows are of one piece,
TRANSPOSED, UNTOLD = 0.25, 0.3
# and that a window is of the piece before, is a whole short piece, starts or ends its piece,
SAME, WHOLE, STARTS, ENDS = 0.3, 0.6, 0.2, 0.25
# has only some of many parts, has given parts, must join what follows, or is not told its length.
THINNED, ACCOMPANIES, JOINS, ENDLESS = 0.2, 0.25, 0.15, 0.15


class SongRows:
    """`mix` weighs the sources, of which music in the plain form is one. The default is 1."""

    def __init__(self, book: Songbook, split: str, notes: int, mix: dict[str, float]) -> None:
        songs = book.songs[book.songs["split"] == split]
        if songs.empty:
            raise EncoreError(f"there is no {split} music")
        self.book, self.notes, self.songs = book, notes, songs.index.to_numpy()
        # The square root lets long songs count for more without swamping the short ones.
        source, weight = songs["source"].mask(songs["plain"], "plain"), songs["notes"] ** 0.5
        weight *= source.map(lambda x: mix.get(x, 1)) / weight.groupby(source).transform("sum")
        self.probabilities = (weight / weight.sum()).to_numpy()
        styles = songs.groupby(["source", "style", "plain"]).groups.values()
        self.alike = {song: members for members in map(np.array, styles) for song in members}

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Records, (row, note, column)."""
        firsts = rng.choice(self.songs, count, p=self.probabilities)
        return np.stack([self._row(rng, song) for song in firsts])

    def _row(self, rng: np.random.Generator, number: int) -> np.ndarray:
        shift = int(rng.integers(-5, 7)) * (rng.random() < TRANSPOSED)
        told, thinned = rng.random() > UNTOLD, rng.random() < THINNED
        windows, room, titles = list[np.ndarray](), self.notes, set[str]()
        song, unused = None, list[tuple[int, int]]()
        while room > 0:
            same = song is not None and bool(unused) and rng.random() < SAME
            if song is None or not same:
                number = self._another(rng, number, titles) if windows else number
                song = self.book.song(number)
                song = _thinned(song, rng) if thinned else song
                song, unused = song.transposed(shift) if shift else song, [(0, len(song.events))]
                same = self.book.rows[number]["title"] in titles
                titles.add(self.book.rows[number]["title"])
            # Windows share no notes, or the answer would often be in view.
            low, high = unused.pop(rng.integers(len(unused)))
            start, stop = _span(song, low, high, room, self.book.rows[number]["plain"], rng)
            unused += [(a, b) for a, b in ((low, start), (stop, high)) if b - a >= SHORTEST]
            windows.append(_with_a_task(song, start, stop, rng)[:room])
            windows[-1][:, RELATION] = told * (SAME_PIECE if same else OTHER_PIECE)
            room -= len(windows[-1])
        return np.concatenate(windows)

    def _another(self, rng: np.random.Generator, number: int, titles: set[str]) -> int:
        some = rng.choice(self.alike[number], 8).tolist()
        return next((x for x in some if self.book.rows[x]["title"] not in titles), number)


def _thinned(song: Encoded, rng: np.random.Generator) -> Encoded:
    """People bring melodies and small ensembles, of which Lakh has few."""
    if len(song.programs) <= 4:
        return song
    counts = np.bincount(song.events[:, SLOT])
    slots = rng.permutation(np.flatnonzero(counts >= SHORTEST))[: rng.integers(1, 5)]
    return song.only(slots.tolist()) if (slots != PEDAL_SLOT).any() else song


def _span(
    song: Encoded, low: int, high: int, room: int, anywhere: bool, rng: np.random.Generator
) -> tuple[int, int]:
    """Some of the notes from `low` to `high`: whole bars, unless it may start `anywhere`."""
    if high - low <= LONGEST and rng.random() < WHOLE and not anywhere:
        return low, high
    size = min(
        int(SHORTEST * (LONGEST / SHORTEST) ** rng.random()), high - low, max(room, SHORTEST)
    )
    lot = rng.random()
    start = (
        low
        if lot < STARTS
        else high - size
        if lot > 1 - ENDS
        else int(rng.integers(low, high - size + 1))
    )
    if anywhere:
        return start, start + size
    first, last = (
        song.bars.number(song.events[n, TICK] / TICKS) for n in (start, start + size - 1)
    )
    bounds = np.searchsorted(song.events[low:high, TICK], [song.line(first), song.line(last + 1)])
    return min(low + int(bounds[0]), start), max(low + int(bounds[1]), start + size)


def _with_a_task(song: Encoded, start: int, stop: int, rng: np.random.Generator) -> np.ndarray:
    slots, given = np.unique(song.events[start:stop, SLOT]), list[int]()
    if slots[0] < PITCHED_SLOTS and len(slots) > 1 and rng.random() < ACCOMPANIES:
        some = rng.permutation(slots)[: rng.integers(1, len(slots))]
        given = (slots[:1] if rng.random() < 0.5 else some).tolist()
    near_the_end = song.events[stop - 1, TICK] >= song.line(song.last_bar - 2)
    return window(
        song,
        start,
        stop,
        # Long pieces are written in stretches, each of which starts in the middle of things.
        warm_up=int(rng.integers(-LONGEST, LONGEST // 2).clip(0)),
        given=given,
        joins=rng.random() < JOINS,
        ends=bool(near_the_end or rng.random() > ENDLESS),
    )
