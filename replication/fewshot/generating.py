"""`encore generate`: from MIDI files to new ones in their style."""

import math
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from replication.errors import EncoreError
from replication.fewshot import weights as stored
from replication.fewshot.composing import Composer
from replication.fewshot.examples import encoded, read_examples
from replication.files import atomic, check_writable
from replication.learning.compute import one_thread
from replication.learning.randomness import generator
from replication.music.audio import preview_wav
from replication.music.encodings.triples import NO_TRIPLES
from replication.music.midi import check_midi_name, write_midi
from replication.music.notes import Notes, concatenate
from replication.music.pieces import LEAST_NOTES, Paths, Piece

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

    Several samples are numbered: out-1.mid and so on. An `opening` is a MIDI file to continue.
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
    start = [Piece.read(opening, 1 if examples else LEAST_NOTES)] if opening else []
    examples = examples or start
    if not examples:
        raise EncoreError("give at least one example, or an opening")
    # The lower median, since the mean of two tempi is that of neither example.
    beat = float(np.quantile([x.seconds_per_beat for x in start or examples], 0.5, method="lower"))
    loudness = _loudness(start or examples)
    composer = Composer(stored.load(weights), [encoded(piece) for piece in examples])
    before = encoded(start[0]) if start else NO_TRIPLES

    pieces = []
    for number, files in enumerate(outputs):
        with one_thread():
            new = composer.compose(notes, generator(seed, "generate", number), temperature, before)
        new = replace(new, velocity=loudness[new.pitch], duration=_playable_durations(new))
        whole = concatenate([*(piece.notes for piece in start), new])
        pieces.append(Generated(files, whole, 60 / beat, composer.longest_copy(new), seed))
        _save(whole, len(whole) - len(new), beat, files)
    return pieces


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
    return np.rint(near @ total / (near @ count)).clip(1, 127).astype(np.int64)


def _playable_durations(notes: Notes) -> np.ndarray:
    """A key is let go before it is struck again, so that the piece fits on one track."""
    order, durations = np.lexsort((notes.onset, notes.pitch)), notes.duration.copy()
    room = np.where(np.diff(notes.pitch[order]) == 0, np.diff(notes.onset[order]), np.inf)
    durations[order[:-1]] = np.minimum(durations[order[:-1]], room)
    return durations


def _save(notes: Notes, given: int, beat: float, files: list[Path]) -> None:
    write_midi(notes, files[0], beat)
    for file in files[1:]:
        if file.suffix == ".wav":
            with atomic(file) as scratch:
                scratch.write_bytes(preview_wav(notes, PREVIEW_SECONDS, beat))
        else:
            from replication.music.pictures import piano_roll  # slow to import

            piano_roll(notes, given, file)
