"""MIDI files in and out."""

from pathlib import Path
from typing import Any

import numpy as np
import symusic

from replication.errors import FileError
from replication.files import atomic
from replication.music.bars import Signature, changes
from replication.music.events import ENDS_ALL_NOTES, respelled, with_tracks, without_packets
from replication.music.notes import SECONDS_PER_BEAT, Notes
from replication.music.song import DRUMS, KEYBOARDS, PEDAL, Part, Song
from replication.music.stuck_notes import with_late_release, without_stuck_notes
from replication.music.tempo import Tempi

MAX_BYTES = 16 * 2**20
MAX_BEATS = 1_000_000
TICKS_PER_BEAT = 480
Columns = dict[str, np.ndarray]


def read_midi(path: str | Path, mend: bool = True) -> Notes:
    """The pitched notes of a file, track by track. Drums and notes of no length are left out.

    Without `mend`, notes after a missing note-off keep the ends that the published data sets' token
    files were made with.
    """
    return read_timed(path, mend)[0]


def read_timed(path: str | Path, mend: bool = True) -> tuple[Notes, Tempi]:
    """The same notes, and the file's tempo changes."""
    score, tracks = _tracks(read_bytes(path), path, mend)
    pitched = [notes for track, notes in tracks if not track.is_drum]
    return _notes(pitched, score.ticks_per_quarter, path), _tempi(score)


def read_song(path: str | Path, data: bytes | None = None) -> Song:
    """With its drums, instruments and signatures, and the pedal of the track that uses it most.

    `data` stands in for the file's contents.
    """
    score, tracks = _tracks(data or read_bytes(path), path, mend=True)
    beat, tracks = score.ticks_per_quarter, [x for x in tracks if len(x[1]["time"])]
    parts = [Part(DRUMS if x.is_drum else x.program, _name(x)) for x, _ in tracks]
    columns = [notes for _, notes in tracks]
    for track, own in tracks:
        if track.is_drum:  # a drum needs no length
            own["duration"] = own["duration"].clip(1)
    keyboards = [x for x, _ in tracks if not x.is_drum and x.program < KEYBOARDS and len(x.pedals)]
    if keyboards:
        pedal = max(keyboards, key=lambda x: len(x.pedals)).pedals.numpy()
        columns.append(pedal | {"pitch": 0 * pedal["time"], "velocity": 0 * pedal["time"] + 64})
        parts.append(Part(PEDAL))
    notes = _notes(columns, beat, path)
    signatures = [
        Signature(x.time / beat, x.numerator, x.denominator) for x in score.time_signatures
    ]
    sharps = None
    if len(score.key_signatures):
        keys = sorted(score.key_signatures, key=lambda x: x.time)
        which = np.searchsorted([x.time / beat for x in keys[1:]], notes.onset, side="right")
        sharps = keys[np.bincount(which, minlength=1).argmax()].key
    return Song(notes, tuple(parts), changes(signatures), _tempi(score), sharps)


def _tracks(data: bytes, path: str | Path, mend: bool) -> tuple[Any, list[tuple[Any, Columns]]]:
    """symusic's score, and each of its tracks with its notes."""
    if cause := _refusal(data):
        raise FileError(path, cause)
    try:
        score, data = _parsed(data)
        end, count = score.end(), score.note_num()
        released = _score(with_late_release(data)) if mend else score
    except (RuntimeError, ValueError) as error:
        detail = str(error).splitlines()[0]
        raise FileError(path, f"damaged or cut short ({detail})") from error
    if released.note_num() > count:
        return score, [(x, without_stuck_notes(x.notes.numpy(), end)) for x in released.tracks]
    return score, [(x, x.notes.numpy()) for x in score.tracks]


def _notes(tracks: list[Columns], beat: int, path: str | Path) -> Notes:
    if not tracks:
        return Notes.of([], [], [])
    pitch, time, duration, velocity = (
        np.concatenate([track[column] for track in tracks])
        for column in ("pitch", "time", "duration", "velocity")
    )
    number = np.repeat(np.arange(len(tracks)), [len(track["time"]) for track in tracks])
    notes = Notes.of(pitch, time / beat, duration / beat, velocity, number)
    # Negative times are tick counts that overflowed.
    if len(notes) and (notes.release.max() > MAX_BEATS or min(time.min(), duration.min()) < 0):
        raise FileError(path, f"longer than the limit of {MAX_BEATS:,} beats or 2^31 ticks")
    return notes if duration.all() else notes[duration > 0]


def _tempi(score: Any) -> Tempi:
    tempos = score.tempos.numpy()
    return Tempi.of(tempos["time"] / score.ticks_per_quarter, tempos["mspq"] / 1e6)


def _name(track: Any) -> str:
    return " ".join(track.name.replace("\0", " ").split())


def read_programs(path: str | Path) -> frozenset[int]:
    """The General MIDI programs of the pitched tracks of a file that `read_midi` accepts."""
    score, _ = _parsed(read_bytes(path))
    return frozenset(x.program for x in score.tracks if x.note_num() and not x.is_drum)


def read_bytes(path: str | Path) -> bytes:
    """The contents of a music file, unless it is empty or too large."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise FileError(path, str(error.strerror).lower()) from error
    if not data:
        raise FileError(path, "the file is empty")
    if len(data) > MAX_BYTES:
        raise FileError(path, f"larger than the limit of {MAX_BYTES // 2**20} MiB")
    return data


def _parsed(data: bytes) -> tuple[Any, bytes]:
    """The score, and the bytes that gave it. Respelling is slow, so it is done only if needed."""
    score = _score(data := with_tracks(data, without_packets))
    controls = (x.controls.numpy()["number"].tobytes() for x in score.tracks if len(x.controls))
    if any(number in numbers for numbers in controls for number in ENDS_ALL_NOTES):
        score = _score(data := with_tracks(data, respelled))
    return score, data


def _score(data: bytes) -> Any:
    return symusic.Score.from_midi(data, sanitize_data=True)


def _refusal(data: bytes) -> str | None:
    """Why a file cannot be read, as far as its header tells."""
    if data.startswith(b"RIFF") and data[8:12] == b"RMID":
        return "MIDI in a RIFF wrapper is not supported; export it as a standard MIDI file"
    if not data.startswith(b"MThd"):
        return "not a MIDI file"
    if len(data) < max(14, 8 + int.from_bytes(data[4:8])):
        return "cut short inside the header"
    if data[8:10] == b"\0\2":
        return "MIDI format 2 (independent sequences) is not supported; export it as format 1"
    if data[12] & 0x80:
        return "SMPTE time has no beats; export it with time in bars and beats"
    if data[12:14] == b"\0\0":
        return "damaged (zero ticks per beat)"
    if data.count(b"MTrk") < (promised := int.from_bytes(data[10:12])):
        return f"cut short: it has fewer than the {promised} tracks that its header promises"
    return None


def check_midi_name(path: Path) -> None:
    if path.suffix.lower() not in (".mid", ".midi"):
        raise FileError(path, "the output's name must end in .mid")


def write_midi(notes: Notes, path: str | Path, seconds_per_beat: float = SECONDS_PER_BEAT) -> None:
    """Writes the notes for piano, by default at 120 beats a minute."""
    with atomic(path) as scratch:
        scratch.write_bytes(midi_bytes(notes, seconds_per_beat))


def midi_bytes(notes: Notes, seconds_per_beat: float) -> bytes:
    notes = notes[np.argsort(notes.onset, kind="stable")]
    onset = np.rint(notes.onset * TICKS_PER_BEAT).astype(np.int32)
    length = np.maximum(np.rint(notes.duration * TICKS_PER_BEAT), 1).astype(np.int32)
    lane = _lanes(notes.pitch.tolist(), onset.tolist(), (onset + length).tolist())

    score: Any = symusic.Score(TICKS_PER_BEAT)
    score.tempos.append(symusic.Tempo(0, mspq=round(seconds_per_beat * 1e6)))
    for number in np.unique(lane):
        here = lane == number
        pitch, velocity = notes.pitch[here].astype(np.int8), notes.velocity[here].astype(np.int8)
        track: Any = symusic.Track()
        track.notes = symusic.Note.from_numpy(onset[here], length[here], pitch, velocity)
        score.tracks.append(track)
    return bytes(score.dumps_midi())


def _lanes(pitches: list[int], onsets: list[int], releases: list[int]) -> np.ndarray:
    """Spreads overlapping notes of one pitch over tracks: within one, their ends are ambiguous."""
    busy_until: list[list[int]] = [[] for _ in range(128)]
    lanes = []
    for pitch, onset, release in zip(pitches, onsets, releases, strict=True):
        busy = busy_until[pitch]
        lane = next((lane for lane, end in enumerate(busy) if end <= onset), len(busy))
        busy[lane : lane + 1] = [release]
        lanes.append(lane)
    return np.array(lanes, dtype=np.int64)
