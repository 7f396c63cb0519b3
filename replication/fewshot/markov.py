"""A rival: a second-order Markov chain over chords that knows its place in the bar."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from replication.music.encodings.parts import TICK, TICKS, Encoded

type Chord = tuple[tuple[int, ...], ...]  # each note's slot, pitch, duration and velocity


def chain(songs: Sequence[Encoded], start: int, stop: int, rng: np.random.Generator) -> np.ndarray:
    """Events between those ticks. Where two chords have no successor it goes by one, or by none."""
    bar = round(songs[-1].bars.signature(0).bar * TICKS)
    following: dict[tuple, list[tuple[Chord, int]]] = defaultdict(list)
    for song in songs:
        ticks, firsts = np.unique(song.events[:, TICK], return_index=True)
        chords = [tuple(map(tuple, x[:, 1:].tolist())) for x in np.split(song.events, firsts[1:])]
        waits = np.diff(ticks, append=song.line(song.last_bar + 1)).tolist()
        for n, tick in enumerate(ticks.tolist()):
            place = tick - song.line(song.bars.number(tick / TICKS))
            for order in range(min(n, 2) + 1):
                following[place, *map(_pitches, chords[n - order : n])].append(
                    (chords[n], waits[n])
                )
    events, tick, recent = list[tuple[int, ...]](), start, list[tuple[int, ...]]()
    while tick < stop:
        states = (
            (tick % bar, *recent[len(recent) - order :]) for order in range(len(recent), -1, -1)
        )
        if choices := next((following[x] for x in states if x in following), None):
            chord, wait = choices[rng.integers(len(choices))]
            events += [(tick, *note) for note in chord]
            tick, recent = tick + max(wait, 1), [*recent[-1:], _pitches(chord)]
        else:
            tick += 1
    return np.array(events)


def _pitches(chord: Chord) -> tuple[int, ...]:
    return tuple(note[1] for note in chord)
