"""New pieces from weights that know no bars or parts: so many notes for one instrument."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import mode

import numpy as np

from replication.fewshot.network import Network
from replication.fewshot.results import Generated
from replication.fewshot.triples.composing import Composer
from replication.fewshot.triples.examples import encoded, read_examples
from replication.fewshot.triples.opening import Lead, Opening
from replication.learning.randomness import generator
from replication.music import keys
from replication.music.encodings.triples import NO_TRIPLES
from replication.music.midi import midi_bytes
from replication.music.notes import Notes, concatenate
from replication.music.pieces import LEAST_NOTES, Paths, Piece
from replication.music.song import Part, Song
from replication.music.tempo import Tempi

REGISTER = 6  # semitones: how far an example's note sways the loudness of others


def pieces(
    network: Network,
    like: Paths,
    opening: str | Path | None,
    notes: int,
    seed: int,
    samples: int,
    temperature: float,
) -> Iterator[Generated]:
    examples = read_examples(like)
    start = Opening.read(opening, 1 if examples else LEAST_NOTES) if opening else None
    examples, lead = _matched(examples, start)
    loudness = _loudness([start.piece] if start else examples)
    composer = Composer(network, [encoded(piece) for piece in examples])
    for number in range(samples):
        new = composer.compose(
            notes, generator(seed, "generate", number), temperature, lead.triples
        )
        copied = composer.longest_copy(new)
        new = lead.placed(
            replace(new, velocity=loudness[new.pitch], duration=_playable_durations(new))
        )
        if start:
            (data, tempi), whole = start.continued(new, lead), concatenate([start.notes, new])
        else:
            data, whole = midi_bytes(new, lead.seconds_per_quarter), new
            tempi = Tempi.steady(lead.seconds_per_quarter)
        song = Song(whole, (Part(0),) * (1 + whole.track.max()), (), tempi)
        yield Generated(
            [], data, song, len(whole) - len(new), 60 / lead.seconds_per_quarter, copied, seed
        )


def _matched(examples: list[Piece], start: Opening | None) -> tuple[list[Piece], Lead]:
    """The examples in one grouping of notes and in any opening's key, and how the piece begins."""
    pieces = examples or ([start.piece] if start else [])
    # Each example's shortest common note must be the same token, or the piece would change pace.
    steps = mode([x.metre.steps_per_beat for x in pieces if x.metre] or [2])
    steps = (start and start.steps_per_beat) or steps
    pieces = [x.regrouped(steps) for x in pieces]
    # The lower median, since the mean of two tempi is that of neither example.
    middle = sorted(pieces, key=lambda x: x.seconds_per_beat)[(len(pieces) - 1) // 2]
    if not start:
        quarter = middle.seconds_per_beat / middle.quarter_notes
        return pieces, Lead(NO_TRIPLES, 0, middle.quarter_notes, quarter)
    if not examples:
        return pieces, start.lead(steps, None)
    # A few notes fit several scales. All examples then go to the one nearest the middle example's.
    shift = keys.shift_to(middle.notes, fitting := start.scales)
    scale = {min(fitting & {(x + shift) % 12 for x in keys.scales(middle.notes)})}
    moved = [replace(x, notes=keys.moved_to(x.notes, scale)) for x in pieces]
    return moved, start.lead(steps, middle)


def _loudness(examples: list[Piece]) -> np.ndarray:
    """For each pitch, the examples' mean velocity near it. All examples weigh the same."""
    total, count = (
        sum(
            np.bincount(x.notes.pitch, x.notes.velocity**power, 128) / len(x.notes)
            for x in examples
        )
        for power in (1, 0)
    )
    near = np.exp(-np.abs(np.arange(128)[:, None] - np.arange(128)) / REGISTER)
    return np.rint(np.dot(near, total) / np.dot(near, count)).clip(1, 127).astype(np.int64)


def _playable_durations(notes: Notes) -> np.ndarray:
    """A key is let go before it is struck again, so that the piece fits on one track."""
    order, durations = np.lexsort((notes.onset, notes.pitch)), notes.duration.copy()
    room = np.where(np.diff(notes.pitch[order]) == 0, np.diff(notes.onset[order]), np.inf)
    durations[order[:-1]] = np.minimum(durations[order[:-1]], room)
    return durations
