"""REMI tokens (Huang and Yang 2020). MidiTok writes them; reading them back needs only NumPy.

Time is in bars of four beats. A note is a Pitch, a Velocity and a Duration, after the Bar and
Position at which it starts.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from replication.music.notes import Notes

STEPS_PER_BEAT, BEATS_PER_BAR = 8, 4
STEPS_PER_BAR = STEPS_PER_BEAT * BEATS_PER_BAR
# Steps per beat, by a duration's length in beats: 16 durations, coarser as they get longer.
RESOLUTIONS = {(0, 1): 8, (1, 2): 4, (2, 6): 1}
PITCHES, VELOCITIES = range(21, 109), range(3, 128, 4)
DURATIONS = [*range(1, 8), 8, 10, 12, 14, 16, 24, 32, 40, 48]  # in steps

# MidiTok's vocabulary under these settings. The tokeniser checks that it still is.
_TOKENS = [("PAD", 0), ("EOS", 0), ("Bar", 0)] + [
    (kind, value)
    for kind, values in {
        "Pitch": PITCHES,
        "Velocity": VELOCITIES,
        "Duration": DURATIONS,
        "Position": range(STEPS_PER_BAR),
    }.items()
    for value in values
]
PAD, EOS, BAR = range(3)
VOCABULARY = len(_TOKENS)
KINDS, VALUES = (np.array(column) for column in zip(*_TOKENS, strict=True))
NAMES = [f"{kind} {value}" if n > BAR else kind for n, (kind, value) in enumerate(_TOKENS)]


@cache
def tokeniser() -> Any:
    from miditok import REMI, TokenizerConfig

    settings = TokenizerConfig(
        pitch_range=(PITCHES[0], PITCHES[-1]),
        beat_res=RESOLUTIONS,
        num_velocities=len(VELOCITIES),
        special_tokens=["PAD", "EOS"],
        use_pitchdrum_tokens=False,
        use_time_signatures=False,
        remove_duplicated_notes=True,
    )
    made = REMI(settings)
    if [name.split("_")[0] for name in made.vocab] != list(KINDS):
        raise RuntimeError("this version of MidiTok has another REMI vocabulary")
    return made


def encode(notes: Notes) -> np.ndarray:
    """All tracks as one. Notes off the piano's keyboard are left out."""
    import symusic

    ticks = 480
    notes = notes[np.lexsort((notes.pitch, notes.onset))]
    onset, length = (np.rint(x * ticks).astype(np.int32) for x in (notes.onset, notes.duration))
    score: Any = symusic.Score(ticks)
    track: Any = symusic.Track()
    columns = notes.pitch.astype(np.int8), notes.velocity.astype(np.int8)
    track.notes = symusic.Note.from_numpy(onset, length, *columns)
    score.tracks.append(track)
    return np.array([id for part in tokeniser().encode(score) for id in part.ids], np.uint8)


def is_kind(tokens: np.ndarray, kind: str) -> np.ndarray:
    return np.isin(KINDS, kind)[tokens]


def decode(rows: np.ndarray) -> pd.DataFrame:
    """The `row`, `pitch`, `velocity`, `onset` and `duration` (in steps) of each note of each row.

    Tokens that do not spell a whole note, as a model may write them, are passed over.
    """
    values, places = VALUES[rows], np.arange(rows.shape[1])
    bars = np.maximum(np.cumsum(rows == BAR, axis=1) - 1, 0)
    sets_time = is_kind(rows, "Position") | (rows == BAR)
    last = np.maximum.accumulate(np.where(sets_time, places, 0), axis=1)
    onsets = STEPS_PER_BAR * bars + np.take_along_axis(values * sets_time, last, axis=1)
    whole = is_kind(rows[:, :-2], "Pitch") & is_kind(rows[:, 1:-1], "Velocity")
    row, at = np.nonzero(whole & is_kind(rows[:, 2:], "Duration"))
    fields = {name: values[row, at + n] for n, name in enumerate(["pitch", "velocity", "duration"])}
    return pd.DataFrame({"row": row, "onset": onsets[row, at]} | fields)


def notes_of(tokens: np.ndarray) -> Notes:
    found = decode(tokens[None])
    onset, duration = (found[name] / STEPS_PER_BEAT for name in ("onset", "duration"))
    return Notes.of(found["pitch"], onset, duration, found["velocity"])


def spell(onset: np.ndarray, pitch: Any, velocity: Any, duration: Any) -> np.ndarray:
    """The tokens of notes at rising onsets, from values that the vocabulary has."""
    tokens, bar = [], -1
    for step, *note in np.broadcast(onset, pitch, velocity, duration):
        tokens += [BAR] * (step // STEPS_PER_BAR - bar)
        bar = step // STEPS_PER_BAR
        kinds = ["Position", "Pitch", "Velocity", "Duration"]
        tokens += map(_TOKENS.index, zip(kinds, [step % STEPS_PER_BAR, *note], strict=True))
    return np.array(tokens, np.uint8)


def transposed(tokens: np.ndarray, semitones: np.ndarray) -> np.ndarray:
    """`semitones` is broadcast to the tokens. A note that would leave the keyboard stays."""
    moved = (tokens + semitones).clip(0, VOCABULARY - 1)
    return np.where(is_kind(tokens, "Pitch") & is_kind(moved, "Pitch"), moved, tokens)
