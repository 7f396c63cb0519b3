"""`encore generate`: from MIDI files to new ones in their style."""

import math
import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mode

import numpy as np

from replication.errors import EncoreError
from replication.fewshot import weights as stored
from replication.fewshot.composing import Composer
from replication.fewshot.examples import encoded, read_examples
from replication.fewshot.opening import Lead, Opening
from replication.files import atomic, check_writable
from replication.learning.compute import one_thread
from replication.learning.randomness import generator
from replication.music import keys
from replication.music.audio import preview_wav
from replication.music.encodings.triples import NO_TRIPLES
from replication.music.midi import check_midi_name, write_midi
from replication.music.notes import Notes, concatenate
from replication.music.pieces import LEAST_NOTES, Paths, Piece
from replication.music.tempo import Tempi

MAX_NOTES, MAX_SAMPLES = 50_000, 1000
PREVIEW_SECONDS = 600
REGISTER = 6  # semitones: how far an example's note sways the loudness of others


@dataclass(frozen=True)
class Generated:
    files: list[Path]  # the MIDI file, then any preview and picture
    notes: Notes  # an opening's included
    beats_per_minute: float
    longest_copy: int  # in notes, from the examples, in any key
    seed: int
    seconds: float


def generate(
    like: Paths,
    output: str | Path,
    *,
    notes: int = 200,
    samples: int = 1,
    temperature: float = 1.0,
    seed: int | None = None,
    opening: str | Path | None = None,
    wav: bool = False,
    picture: bool = False,
    overwrite: bool = False,
    weights: str | Path | None = None,
) -> list[Generated]:
    """Writes `samples` pieces of `notes` new notes in the style of the files or folders `like`.

    Several samples are numbered: out-1.mid and so on. An `opening` is kept whole and continued.
    With no `seed`, each call writes something new. Raises `EncoreError` for unusable input.
    """
    _check_range("notes", notes, 1, MAX_NOTES)
    _check_range("samples", samples, 1, MAX_SAMPLES)
    _check_range("temperature", temperature, 0.05, 5)
    seed = secrets.randbelow(10**6) if seed is None else seed
    _check_range("seed", seed, 0, math.inf)
    outputs = _outputs(Path(output), samples, [".wav"] * wav + [".png"] * picture)
    for file in (file for files in outputs for file in files):
        check_writable(file, overwrite)

    examples = read_examples(like)
    start = Opening.read(opening, 1 if examples else LEAST_NOTES) if opening else None
    examples, lead = _matched(examples, start)
    loudness = _loudness([start.piece] if start else examples)
    composer = Composer(stored.load(weights), [encoded(piece) for piece in examples])

    pieces = []
    for number, files in enumerate(outputs):
        with one_thread():
            rng = generator(seed, "generate", number)
            new = composer.compose(notes, rng, temperature, lead.triples)
        new = replace(new, velocity=loudness[new.pitch], duration=_playable_durations(new))
        whole, seconds = _save(lead.placed(new), start, lead, files)
        tempo, copied = 60 / lead.seconds_per_quarter, composer.longest_copy(new)
        pieces.append(Generated(files, whole, tempo, copied, seed, seconds))
    return pieces


def _matched(examples: list[Piece], start: Opening | None) -> tuple[list[Piece], Lead]:
    """The examples in one grouping of notes and in any opening's key, and how the piece begins."""
    pieces = examples or ([start.piece] if start else [])
    if not pieces:
        raise EncoreError("give at least one example, or an opening")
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


def _check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        allowed = f"at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise EncoreError(f"{name} must be {allowed}, not {value}")


def _outputs(path: Path, samples: int, extras: list[str]) -> list[list[Path]]:
    check_midi_name(path)
    numbers = [f"-{n:0{len(str(samples))}}" for n in range(1, samples + 1)] if samples > 1 else [""]
    endings = [path.suffix, *extras]
    return [[path.with_name(path.stem + n + ending) for ending in endings] for n in numbers]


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


def _save(new: Notes, start: Opening | None, lead: Lead, files: list[Path]) -> tuple[Notes, float]:
    """Returns all the pitched notes, and the seconds until they end."""
    if start:
        data, tempi = start.continued(new, lead)
        with atomic(files[0]) as scratch:
            scratch.write_bytes(data)
    else:
        write_midi(new, files[0], lead.seconds_per_quarter)
        tempi = Tempi.of(np.zeros(1), np.array([lead.seconds_per_quarter]))
    notes = concatenate([start.notes, new]) if start else new
    heard = tempi.heard(notes)
    for file in files[1:]:
        if file.suffix == ".wav":
            with atomic(file) as scratch:
                scratch.write_bytes(preview_wav(heard, PREVIEW_SECONDS, 1))
        else:
            from replication.music.pictures import piano_roll  # slow to import

            piano_roll(notes, len(notes) - len(new), file)
    return notes, float(heard.release.max())
