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
from replication.files import atomic, check_writable
from replication.learning.compute import one_thread
from replication.learning.randomness import generator
from replication.music.audio import preview_wav
from replication.music.encodings import faithful
from replication.music.encodings.triples import NO_TRIPLES, Triples
from replication.music.midi import check_midi_name, write_midi
from replication.music.notes import Notes, concatenate, undoubled
from replication.music.pieces import LEAST_NOTES, Paths, Piece, Source

MAX_NOTES, MAX_SAMPLES = 50_000, 1000
PREVIEW_SECONDS = 600
TELLING_OPENING = 48  # notes, which are enough to tell a beat and a metre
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
    start = [Piece.read(Source.only(opening), 1 if examples else LEAST_NOTES)] if opening else []
    if not examples and not start:
        raise EncoreError("give at least one example, or an opening")
    # Each example's shortest common note must be the same token, or the piece would change pace.
    steps = mode([x.metre.steps_per_beat for x in examples or start if x.metre] or [2])
    examples, start = ([x.regrouped(steps) for x in pieces] for pieces in (examples, start))
    songs = [encoded(piece) for piece in examples or start]
    # The lower median, since the mean of two tempi is that of neither example.
    middle = sorted(examples or start, key=lambda x: x.seconds_per_beat)[(len(songs) - 1) // 2]
    lead = _opening(start[0], middle) if start else _no_opening(middle)
    loudness, composer = _loudness(start or examples), Composer(stored.load(weights), songs)

    pieces = []
    for number, files in enumerate(outputs):
        with one_thread():
            rng = generator(seed, "generate", number)
            new = composer.compose(notes, rng, temperature, lead.triples)
        new = replace(new, velocity=loudness[new.pitch], duration=_playable_durations(new))
        whole, beat = lead.followed_by(new), lead.seconds_per_quarter
        pieces.append(Generated(files, whole, 60 / beat, composer.longest_copy(new), seed))
        _save(whole, len(lead.notes), beat, files)
    return pieces


@dataclass(frozen=True)
class Lead:
    """What comes before the new notes, and the note values and tempo that they are written in."""

    notes: Notes  # as saved, in quarter notes
    triples: Triples  # as the network reads them
    quarter_notes: float  # in one of the network's beats
    seconds_per_quarter: float

    def followed_by(self, new: Notes) -> Notes:
        beats = new.onset - self.triples[:, 2].sum() / faithful.STEPS_PER_BEAT
        onset = self.notes.release.max(initial=0) + beats * self.quarter_notes
        # Thirds of a beat leave errors of rounding in note values that are whole.
        onset, duration = np.round([onset, new.duration * self.quarter_notes], 9)
        return concatenate([self.notes, replace(new, onset=onset, duration=duration)])


def _no_opening(example: Piece) -> Lead:
    quarter = example.seconds_per_beat / example.quarter_notes
    return Lead(concatenate([]), NO_TRIPLES, example.quarter_notes, quarter)


def _opening(piece: Piece, example: Piece) -> Lead:
    notes, tempi = piece.source.read()
    notes, quarter = notes[np.lexsort((notes.pitch, notes.onset))], tempi.prevailing(notes)
    if piece is example or len(piece.notes) >= TELLING_OPENING:
        return Lead(notes, encoded(piece), piece.seconds_per_beat / quarter, quarter)
    # A few notes do not show their beat, so they are taken to be in the examples' note values.
    scale = example.quarter_notes
    read = replace(notes, onset=notes.onset / scale, duration=notes.duration / scale)
    return Lead(notes, faithful.encode(undoubled(read)), scale, quarter)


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


def _save(notes: Notes, given: int, beat: float, files: list[Path]) -> None:
    write_midi(notes, files[0], beat)
    for file in files[1:]:
        if file.suffix == ".wav":
            with atomic(file) as scratch:
                scratch.write_bytes(preview_wav(notes, PREVIEW_SECONDS, beat))
        else:
            from replication.music.pictures import piano_roll  # slow to import

            piano_roll(notes, given, file)
