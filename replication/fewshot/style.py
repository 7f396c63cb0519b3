"""What a new piece takes from its examples: one metre, key, tempo and set of parts."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from replication.fewshot.records import RELATION, window
from replication.fewshot.tracker import OTHER_PIECE, SAME_PIECE
from replication.music.bars import Signature
from replication.music.encodings.parts import (
    PITCHED_SLOTS,
    TICK,
    TICKS,
    Encoded,
    encode,
    slots_of,
    usual_velocities,
)
from replication.music.keys import Key, find_key
from replication.music.song import DRUMS, Part, Song, named

RARE = 0.015  # of a song's notes: a pitched part with fewer is an effect, and is left out
WINDOW, MOST_USED = 72, 64  # notes shown of an example at a time, and examples
FEWEST_BARS, MOST_BARS = 8, 32  # of a piece whose length is not given


class Player(NamedTuple):
    """A part of the new music."""

    part: Part
    height: float  # its mean pitch
    velocity: float  # its usual one
    number: int  # among the parts of the song that it comes from


@dataclass(frozen=True)
class Style:
    songs: list[Song]  # the examples in the chosen metre. The last, the most typical, leads
    keys: list[Key]
    others: int = 0  # how many examples are in another metre

    @classmethod
    def of(cls, songs: Sequence[Song], like: Song | None = None, key: Key | None = None) -> "Style":
        """In the metre of `like`, if any example is, or else in the commonest."""
        metres = [_metre(song) for song in songs]
        metre = _metre(like) if like and _metre(like) in metres else _commonest(metres)
        songs = [song for song, own in zip(songs, metres, strict=True) if own == metre]
        songs = songs[:: -(-len(songs) // MOST_USED)]
        keys = [find_key(song.pitched, song.sharps) for song in songs]
        modes = [x.mode for x in keys]
        mode = key.mode if key and key.mode in modes else _commonest(modes)
        chosen = _commonest([x for x in keys if x.mode == mode])
        signature = _commonest([song.signature for song in songs])
        drums = _commonest([(song.programs == DRUMS).any() for song in songs])
        sizes = [len(players(song)) for song in songs]

        def typical(n: int) -> tuple[float, ...]:
            same = (songs[n].programs == DRUMS).any() == drums, songs[n].signature == signature
            return *same, keys[n] == chosen, -abs(sizes[n] - float(np.median(sizes))), -n

        order = sorted(range(len(songs)), key=typical)
        return cls(
            [songs[n] for n in order], [keys[n] for n in order], len(metres) - metres.count(metre)
        )

    @property
    def lead(self) -> Song:
        return self.songs[-1]

    @property
    def key(self) -> Key:
        return self.keys[-1]

    @property
    def signatures(self) -> tuple[Signature, ...]:
        return (self.lead.signature,) if self.lead.signatures else ()

    @property
    def seconds_per_quarter(self) -> float:
        """The lower median, since the mean of two tempi is that of neither example."""
        return sorted(x.tempi.prevailing(x.notes) for x in self.songs)[(len(self.songs) - 1) // 2]

    @property
    def bars(self) -> int:
        """The usual length, in phrases of four bars."""
        lengths = [np.ptp(x.struck.onset) / self.lead.signature.bar for x in self.songs]
        return int(np.clip(4 * round(np.median(lengths) / 4), FEWEST_BARS, MOST_BARS))

    @property
    def pickup(self) -> float:
        """The quarter notes that the leading example has before its first bar line, if few."""
        first, signature = self.lead.struck.onset.min(), self.lead.signature
        before = self.lead.bars.next_line(first) - first
        return float(before) if self.lead.signatures and before <= signature.bar / 2 else 0.0

    def players(self) -> list[Player]:
        """A track's name is kept only if it is a part's, and not a title or a credit."""
        names = Counter(name for x in self.songs for name in {part.name for part in x.parts})
        found = players(self.lead)
        trusted = [names[x.part.name] > 1 or 1 < len(found) <= 5 for x in found]
        parts = [
            x.part if kept else Part(x.part.program) for x, kept in zip(found, trusted, strict=True)
        ]
        return [x._replace(part=part) for x, part in zip(found, named(parts), strict=True)]

    def encoded(self, key: Key, shift: int) -> list[Encoded]:
        """Each example goes to the scale of `key`, and then `shift` semitones to the white keys."""
        return [
            encode(
                song,
                own,
                own.shift_to(key) + shift,
                slots_of(song, [x.number for x in players(song)]),
            )
            for song, own in zip(self.songs, self.keys, strict=True)
        ]

    def with_melodies_apart(self) -> "Style":
        """A song in one pitched part becomes two: its top line, and the rest."""
        return replace(self, songs=[_melody_apart(song) for song in self.songs])


def players(song: Song, rare: float = RARE, first: Collection[int] = ()) -> list[Player]:
    """From the top part down. The drums of several tracks are one player. Where there is no room
    for all parts, those in `first` are the last to go."""
    found, velocities = dict[int, Player](), usual_velocities(song)
    counts = np.bincount(song.notes.track, minlength=len(song.parts))
    pitched = [n for n, part in enumerate(song.parts) if part.program < DRUMS]
    pitched.sort(key=lambda n: (n not in first, -counts[n]))
    slots = slots_of(song, pitched[:PITCHED_SLOTS])
    for number, slot in sorted(slots.items(), key=lambda x: (x[1], x[0] not in first)):
        part, pitch = song.parts[number], song.notes.pitch[song.notes.track == number]
        if part.program >= DRUMS or len(pitch) >= rare * len(song.pitched):
            found.setdefault(slot, Player(part, pitch.mean(), velocities[number], number))
    return list(found.values())


def shown(songs: Sequence[Encoded], rng: np.random.Generator, notes: int) -> list[np.ndarray]:
    """Windows of about so many notes in all, from bar lines. The last is of the last song."""
    count = max(notes // WINDOW, 1)
    chosen = [*rng.permutation(len(songs) - 1)[: count - 1].tolist(), len(songs) - 1]
    windows = []
    for number in chosen:
        song, share = songs[number], notes // len(chosen)
        # A long example is cut into stretches, and each gives one window.
        pieces = max(share // WINDOW, 1) if len(song.events) > 2 * share else 1
        bounds = np.linspace(0, len(song.events), pieces + 1).astype(int)
        for turn in range(pieces):
            low, high = bounds[turn : turn + 2]
            start = int(rng.integers(low, max(high - share // pieces, low) + 1))
            line = song.line(song.bars.number(song.events[start, TICK] / TICKS))
            start = max(int(np.searchsorted(song.events[:, TICK], line)), low)
            windows.append(
                window(song, start, min(start + share // pieces, high))[: share // pieces]
            )
            windows[-1][:, RELATION] = SAME_PIECE if turn else OTHER_PIECE
    return windows


def _metre(song: Song) -> tuple[float, bool] | None:
    """The same for signatures that differ in name only, such as 4/4 and 2/2."""
    signature = song.signature
    return (signature.bar, signature.beat * signature.unit == 12) if song.signatures else None


def _commonest[T](values: Sequence[T]) -> T:
    return Counter(values).most_common(1)[0][0]


def _melody_apart(song: Song) -> Song:
    if sum(x.part.program < DRUMS for x in players(song)) != 1:
        return song
    notes, pitched = song.notes, song.programs < DRUMS
    ticks = np.rint((notes.onset - notes.onset.min()) * 8).astype(np.int64)
    top = np.zeros(ticks.max() + 1, np.int64)
    np.maximum.at(top, ticks[pitched], notes.pitch[pitched])
    under = notes.pitch < top[ticks]
    if under[pitched].mean() < 0.1:
        return song
    under = pitched & (under | (notes.pitch < np.median(notes.pitch[pitched])))
    track = np.where(under, len(song.parts), notes.track)
    second = Part(int(song.programs[pitched][0]), "Accompaniment")
    return replace(song, notes=replace(notes, track=track), parts=(*song.parts, second))
