"""Music as the network reads it: one record of cues, echoes and tokens for each note."""

from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, chain

import numpy as np

from replication.fewshot.network import Passages, Size
from replication.fewshot.tracker import (
    CUES,
    ECHOES,
    FIELDS,
    LONGEST_ADVANCE,
    Brief,
    Event,
    Tracker,
)
from replication.music.encodings.parts import REST_SLOT, SLOT, TICK, TICKS, Encoded

OFFSETS = np.array([0, *accumulate(CUES.values())][:-1])
OPENS, RELATION = 0, 1  # columns
REST = 0, 0, 0
LOOK_AHEAD = 3  # notes
# The columns of a record. The echoes' last row holds the plain guesses.
_TIME = len(CUES)
_ECHOES = slice(_TIME + 1, _TIME + 1 + ECHOES * len(FIELDS))
WIDTH = _ECHOES.stop + len(FIELDS)
Record = list[int]


def size_for_parts(heads: int, depth: int) -> Size:
    return Size(heads, depth, FIELDS, sum(CUES.values()), ECHOES)


def as_passages(records: np.ndarray, depth: int = 0) -> Passages:
    """From (row, note, column). A window that is open as they start has `depth` notes so far."""
    echoes = records[..., _ECHOES].reshape(*records.shape[:2], ECHOES, len(FIELDS))
    cues, times, places = (
        records[..., :_TIME] + OFFSETS,
        records[..., _TIME],
        np.arange(records.shape[1]),
    )
    opens = records[..., OPENS]
    starts = np.where(opens, places, -depth)
    depths = places - np.maximum.accumulate(starts, axis=1)
    return Passages(
        records[..., _ECHOES.stop :], cues, times, echoes[..., -1, 0], echoes.mT, depths
    )


def record(tracker: Tracker, cues: list[int], guesses: list[int], tokens: Iterable[int]) -> Record:
    return [*cues, tracker.time, *chain(*tracker.echoes), *guesses, *tokens]


def follow(tracker: Tracker, events: Iterable[Event], note: Sequence[int] = REST) -> list[Record]:
    """Sounds `note` and moves to the first event, and so on. The last event is not yet sounded."""
    records = []
    for tick, slot, *following in events:
        while True:
            cues, guesses = tracker.cues(), tracker.guesses()
            guesses += tracker.sound(*note)
            arrives = tick - tracker.tick <= LONGEST_ADVANCE
            step = (tick - tracker.tick, slot) if arrives else (4 * TICKS, REST_SLOT)
            records.append(record(tracker, cues, guesses, (*note, *step)))
            tracker.move(*step)
            note = following if arrives else REST
            if arrives:
                break
    return records


def given_first(events: np.ndarray, given: np.ndarray) -> tuple[list[Event], list[Event]]:
    """All the events, and those under the mask `given`. On one tick, these come first."""
    order = np.lexsort((~given, events[:, TICK]))
    return events[order].tolist(), events[order][given[order]].tolist()


def window(
    song: Encoded,
    start: int,
    stop: int,
    *,
    warm_up: int = 0,
    given: Collection[int] = (),
    joins: bool = False,
    ends: bool = True,
) -> np.ndarray:
    """The records of those notes, and of the rest before them unless others are followed first.

    The notes of the `given` slots are known ahead, and with `joins` so are those after the window.
    Without `ends`, the network is not told how many bars are left.
    """
    first = max(start - warm_up, 0)
    events = song.events[first : stop + LOOK_AHEAD]
    beyond = np.arange(len(events)) >= stop - first
    in_order, known = given_first(events, np.isin(events[:, SLOT], list(given)) | beyond & joins)
    in_order.append((max(song.line(song.last_bar + 1), in_order[-1][TICK]), REST_SLOT, *REST))
    programs = {slot: song.programs[slot] for slot in np.unique(events[:, SLOT]).tolist()}
    last_bar = song.last_bar if ends else None
    brief = Brief(
        song.bars,
        bool(song.signatures),
        programs,
        song.tonic,
        song.minor,
        song.first_bar,
        last_bar,
        known,
    )
    line = min(song.line(song.bars.number(in_order[0][TICK] / TICKS)), in_order[0][TICK])
    records = np.array(
        follow(Tracker(brief, line), in_order[: min(stop, len(song.events)) - first + 1])
    )
    if first < start:
        notes = np.flatnonzero(is_note(records))
        records = records[notes[start - first] :]
    records[0, OPENS] = 1
    return records


def is_note(records: np.ndarray) -> np.ndarray:
    return records[..., list(CUES).index("slot")] != REST_SLOT
