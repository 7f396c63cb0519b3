"""Synthesised passages of MusicNetEM, varied as real performances and recordings vary.

A synthesiser plays every note alike, in no room. A network that heard only that would take each
wobble of a real violin for a new note.
"""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import symusic
from scipy import fft

from replication.corpora.layouts import MUSICNET
from replication.corpora.recordings import RATE, read_metadata
from replication.corpora.synthesised import em_files, labels_of, play

EXCERPTED = [1727, 1788, 2105, 2494]  # the recordings of which we score real audio
SPLITS = ["test", "validation", *["train"] * 4]
# General MIDI programs whose notes die away, and those that are bowed or blown.
STRUCK = [0, 1, 2, 4, 6, 11, 24, 25, 27, 45, 46]
BOWED = [40, 41, 42, 48, 49, 110]
BLOWN = [21, 52, 56, 57, 60, 65, 66, 68, 69, 70, 71, 73, 74, 79, 80]
CHANNELS, EXPRESSION = 15, 11


def ids_of(data: str | Path, split: str) -> list[int]:
    """The recordings of `train`, `validation` or `test`.

    All movements of a work share a split. The works of the real excerpts are in none.
    """
    listed = read_metadata(Path(data, MUSICNET), "catalog_name")
    works = listed["catalog_name"]
    splits = works.map(lambda x: SPLITS[zlib.crc32(x.encode()) % len(SPLITS)])
    excerpted = works.isin(works[listed["id"].isin(EXCERPTED)])
    return listed["id"][(splits == split) & ~excerpted].tolist()


def pieces(data: str | Path, split: str) -> list[Any]:
    """The scores of a split, in seconds."""
    midi = em_files(data)
    return [symusic.Score.from_midi(midi[n], "second") for n in ids_of(data, split) if n in midi]


def is_piano(score: Any) -> bool:
    return all(track.program == 0 for track in score.tracks)


def passage(score: Any, seconds: float, rng: np.random.Generator) -> Any:
    """The notes that start within a stretch of that length, after a moment of silence."""
    start = rng.uniform(0, max(score.end() - seconds, 0))
    return score.clip(start, start + seconds, clip_end=False).shift_time(
        rng.uniform(0.2, 1) - start
    )


def played(score: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sound, with full scale at 1, and its rows of (start, end, pitch) in samples."""
    midi = score.dumps_midi()
    return play(midi).astype(np.float32) / 2**15, labels_of(midi)


def varied(score: Any, rng: np.random.Generator) -> Any:
    """In another key, tempo and tuning, with dynamics, vibrato and often other instruments."""
    stretch, shift, cents = 2 ** rng.uniform(-0.2, 0.6), rng.integers(-3, 4), rng.normal(0, 10)
    kept, legato = rng.choice([1, 0.3], p=[0.85, 0.15]), rng.choice([0.7, 1, 1.2])
    found: Any = symusic.Score(960, ttype="second")
    # A channel has one vibrato, so each instrument's notes are spread over several.
    channels = min(3, CHANNELS // len(score.tracks))
    for track in score.tracks:
        notes, program = track.notes.numpy(), _program(track.program, rng)
        count = len(notes["time"])
        onset = stretch * notes["time"] + rng.uniform(0, 0.02, count)
        length = stretch * notes["duration"] * legato * rng.uniform(0.8, 1.1, count)
        pitch = notes["pitch"] + shift
        velocity = rng.normal(rng.uniform(60, 120), rng.uniform(0, 15), count).clip(30, 127)
        chosen = rng.random(count) < kept
        for channel in range(channels):
            part: Any = symusic.Track(program=program, ttype="second")
            for key in np.unique(pitch[chosen & (pitch % channels == channel)]):
                own = np.flatnonzero(chosen & (pitch == key))
                own = own[np.argsort(onset[own])]
                # A note that ran into the next of its pitch would end that one too.
                room = np.diff(onset[own], append=np.inf) - 0.002
                for n, most in zip(own[room > 0.04], room[room > 0.04], strict=True):
                    held = min(max(length[n], 0.04), most)
                    part.notes.append(symusic.Note(onset[n], held, key, int(velocity[n]), "second"))
            _add_expression(part, cents, rng)
            found.tracks.append(part)
    return found


def recorded(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As heard in a hall, through an uneven microphone, with noise."""
    size = fft.next_fast_len(len(sound) + 2 * RATE, real=True)
    octaves = np.log2(fft.rfftfreq(size, 1 / RATE).clip(20) / 20)
    # A hall's response is the direct sound, then noise that falls by 60 dB in its reverb time.
    time = np.arange(2 * RATE) / RATE
    response = rng.normal(size=len(time)) * 1000 ** (-time / rng.uniform(0.3, 2.2)) * (time > 0.01)
    response *= 10 ** (rng.uniform(-12, 8) / 20) / np.linalg.norm(response)
    response[0] = 1
    tilt = -rng.uniform(0, 6) * np.maximum(np.arange(12) - 6, 0)
    decibels = np.interp(octaves, np.arange(12), rng.normal(0, 4, 12) + tilt)
    spectrum = fft.rfft(sound, size) * fft.rfft(response, size) * 10 ** (decibels / 20)
    noise = fft.rfft(rng.normal(size=size)) * 2 ** (-octaves * rng.uniform(0, 1))
    noise *= 10 ** (rng.uniform(-55, -18) / 20) * np.linalg.norm(spectrum) / np.linalg.norm(noise)
    return fft.irfft(spectrum + noise, size)[: len(sound)].astype(np.float32)


def _program(written: int, rng: np.random.Generator) -> int:
    if rng.random() < (0.75 if written == 0 else 0.5):
        return written
    return int(rng.choice(BOWED if written in BOWED and rng.random() < 0.7 else STRUCK + BLOWN))


def _add_expression(part: Any, cents: float, rng: np.random.Generator) -> None:
    """Tunes the part. One that is bowed or blown also gets vibrato, and swells and fades."""
    time = np.arange(0, part.end() + 0.01, 0.01)

    def wandering(low: float, high: float, seconds: float) -> np.ndarray:
        knots = np.arange(0, time[-1] + seconds, seconds)
        return np.interp(time, knots, rng.uniform(low, high, len(knots)))

    bend = np.array([cents])
    if part.program not in STRUCK:
        depth = wandering(0, rng.uniform(0, 50 if part.program in BOWED else 20), 0.5)
        vibrato = depth * np.sin(2 * np.pi * np.cumsum(wandering(5, 7, 0.5)) * 0.01)
        bend = cents + vibrato + wandering(-12, 12, 0.3)
        for at, value in zip(time, wandering(rng.uniform(60, 127), 127, 0.4), strict=True):
            part.controls.append(symusic.ControlChange(at, EXPRESSION, int(value), "second"))
    for at, value in zip(time, bend * 8192 / 200, strict=False):
        part.pitch_bends.append(symusic.PitchBend(at, int(value), "second"))
