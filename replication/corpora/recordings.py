"""Labelled audio in MusicNet's layout: memory-mapped where it lies, with its notes in one index."""

import mmap
import resource
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.io import wavfile

from replication.corpora.layouts import METADATA
from replication.corpora.spelling import one_spelling
from replication.errors import FileError
from replication.files import digest, load_described, save_described

FORMAT = 1
RATE, PITCHES = 44_100, 128
LEAST_SAMPLES = 2 * RATE
LABEL_COLUMNS = ["start_time", "end_time", "note"]
OLDER_COLUMNS = {"start_sample": "start_time", "end_sample": "end_time", "midi_note": "note"}
COMPOSERS = ["Bach", "Beethoven", "Brahms", "Cambini", "Dvorak"]
COMPOSERS += ["Faure", "Haydn", "Mozart", "Ravel", "Schubert"]
# Pages that were read count towards a process's memory until they are handed back.
WINDOWS_BETWEEN_RELEASES = 2048


class Sound(NamedTuple):
    mapping: mmap.mmap
    samples: np.ndarray
    offset: int  # of the samples in the file, in bytes


@dataclass
class Recordings:
    """`table` has a row for each: `id`, `composer`, `file` (under `folder`), `samples`, `notes`.

    With the recordings laid end to end, the pitches `sounding[i]`, as bits, hold from sample
    `changes[i]` until the next change.
    """

    folder: Path
    table: pd.DataFrame
    changes: np.ndarray
    sounding: np.ndarray
    _unreleased: int = field(default=0, repr=False)

    @classmethod
    def index(cls, folder: Path, spellings: Sequence[str] = COMPOSERS) -> "Recordings":
        rows, changes, sounding, start = [], [], [], 0
        for number, composer in read_metadata(folder, spellings=spellings).to_numpy():
            part = "test" if (folder / f"test_data/{number}.wav").exists() else "train"
            file = f"{part}_data/{number}.wav"
            samples = len(_mapped(folder / file).samples)
            notes = _labels(folder / f"{part}_labels/{number}.csv", samples)
            times, bits = timeline(notes, samples)
            rows.append((number, composer, file, samples, len(notes)))
            changes.append(start + times)
            sounding.append(bits)
            start += samples
        table = pd.DataFrame(rows, columns=["id", "composer", "file", "samples", "notes"])
        return cls(folder, table, np.concatenate(changes), np.concatenate(sounding))

    @cached_property
    def digest(self) -> str:
        table = self.table.drop(columns="file").to_csv().encode()
        return digest(table, self.changes.tobytes(), self.sounding.tobytes())

    def labels(self, rows: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Which pitches sound at a sample of each row, as (window, pitch) of 0 and 1."""
        latest = np.searchsorted(self.changes, self._starts[rows] + samples, side="right") - 1
        return np.unpackbits(self.sounding[latest], axis=1)

    def windows(self, rows: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
        """(window, sample), in float32 with full scale at 1."""
        found, audio = np.empty((len(rows), size), np.float32), self._audio
        wanted = list(zip((audio[row] for row in rows.tolist()), starts.tolist(), strict=True))
        # Told of all windows first, the disk fetches them together instead of page by page.
        for (mapping, samples, offset), start in wanted:
            page, within = divmod(offset + start * samples.itemsize, mmap.PAGESIZE)
            length = within + size * samples.itemsize
            mapping.madvise(mmap.MADV_WILLNEED, page * mmap.PAGESIZE, length)
        for window, (sound, start) in zip(found, wanted, strict=True):
            window[:] = sound.samples[start : start + size]
        self._unreleased += len(rows)
        if self._unreleased > WINDOWS_BETWEEN_RELEASES:
            self._unreleased = 0
            for sound in audio:
                sound.mapping.madvise(mmap.MADV_DONTNEED)
        found *= self._scales[rows, None]
        return found

    @cached_property
    def _starts(self) -> np.ndarray:
        return (self.table["samples"].cumsum() - self.table["samples"]).to_numpy()

    @cached_property
    def _scales(self) -> np.ndarray:
        return np.array(
            [2.0**-15 if x.samples.dtype == np.int16 else 1 for x in self._audio], np.float32
        )

    @cached_property
    def _audio(self) -> list[Sound]:
        # Each mapping holds a file open, and macOS allows only 256 until asked for more.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1024)), hard))
        audio = [_mapped(self.folder / file) for file in self.table["file"]]
        for sound, row in zip(audio, self.table.itertuples(), strict=True):
            if len(sound.samples) != row.samples:
                raise FileError(self.folder / row.file, "has changed since it was indexed")
        return audio

    def save(self, path: str | Path) -> None:
        header = {"table": self.table.to_dict("list")}
        save_described(path, FORMAT, header, changes=self.changes, sounding=self.sounding)

    @classmethod
    def load(cls, path: str | Path, folder: Path) -> "Recordings":
        header, arrays = load_described(path, FORMAT)
        return cls(folder, pd.DataFrame(header["table"]), arrays["changes"], arrays["sounding"])


def timeline(notes: np.ndarray, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """From rows of (start, end, pitch), each sounding from its start until just before its end."""
    spans, pitch = notes[:, :2].clip(0, samples), notes[:, 2]
    times = np.unique(np.append(spans, 0))
    steps = np.zeros((len(times), PITCHES), np.int16)
    for ends, step in zip(spans.T, (1, -1), strict=True):
        np.add.at(steps, (np.searchsorted(times, ends), pitch), step)
    inside = times < samples
    return times[inside], np.packbits(steps.cumsum(0, np.int16) > 0, axis=1)[inside]


def piano_roll(notes: np.ndarray, samples: int, at: np.ndarray) -> np.ndarray:
    """Which pitches sound at each of the samples `at`, as (sample, pitch)."""
    times, bits = timeline(notes, samples)
    return np.unpackbits(bits[np.searchsorted(times, at, side="right") - 1], axis=1) > 0


def read_csv(path: Path, columns: list[str]) -> pd.DataFrame:
    """Those columns as text, by line number. Stray spaces and the header's case are ignored."""
    try:
        rows = pd.read_csv(
            path,
            dtype=str,
            encoding_errors="replace",
            skip_blank_lines=False,
            skipinitialspace=True,
            index_col=False,
        )
        rows = rows.rename(columns=lambda x: x.strip().lower()).rename(columns=OLDER_COLUMNS)
        rows = rows.set_axis(rows.index + 2).dropna(how="all")[columns].fillna("")
        return rows.apply(lambda column: column.str.strip())
    except (OSError, KeyError, ValueError) as error:
        cause = f"not a CSV file with {', '.join(columns)}, separated by commas ({error})"
        raise FileError(path, cause) from error


def read_metadata(folder: Path, *more: str, spellings: Sequence[str] = COMPOSERS) -> pd.DataFrame:
    """`id`, `composer` and any `more` columns, in order of id, with one spelling for a composer."""
    rows = read_csv(path := folder / METADATA, ["id", "composer", *more])
    if rows.empty:
        raise FileError(path, "lists no recordings")
    if len(bad := rows.index[~rows["id"].str.fullmatch("[0-9]{1,9}") | (rows["composer"] == "")]):
        raise FileError(path, f"line {bad[0]} lacks a composer, or a whole number as its id")
    rows = rows.astype({"id": int}).assign(composer=one_spelling(rows["composer"], spellings))
    if len(bad := rows.index[rows["id"].duplicated()]):
        raise FileError(path, f"line {bad[0]} lists recording {rows['id'][bad[0]]} again")
    return rows.sort_values("id")


def _labels(path: Path, samples: int) -> np.ndarray:
    notes = read_csv(path, LABEL_COLUMNS).apply(pd.to_numeric, errors="coerce")
    if notes.empty:
        raise FileError(path, "lists no notes")
    start, end, pitch = (notes[column] for column in LABEL_COLUMNS)
    valid = (start <= end) & np.isfinite(end - start) & pitch.isin(range(PITCHES))
    if len(bad := notes.index[~valid]):
        raise FileError(path, f"line {bad[0]} is not a start, a later end and a MIDI pitch")
    # Read as samples, seconds or milliseconds are mere clicks at the recording's very start.
    too_early = end.max() < samples / 20 and (end - start).median() < RATE / 20
    if too_early or start.median() >= samples:
        raise FileError(
            path,
            f"its notes end at {end.max():,.10g}, but its recording has {samples:,} samples. Times "
            f"must be in samples; multiply seconds by {RATE:,}",
        )
    return notes.to_numpy(np.int64)


def _mapped(path: Path) -> Sound:
    try:
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):
            rate, found = wavfile.read(path, mmap=True)
    except (OSError, ValueError, UnboundLocalError) as error:
        raise FileError(path, f"not a whole WAV file ({error})") from error
    if rate != RATE or found.ndim > 1 or found.dtype not in (np.float32, np.int16):
        raise FileError(path, f"must be mono at {RATE:,} Hz, in float32 or 16 bits")
    if len(found) < LEAST_SAMPLES:
        raise FileError(path, f"is shorter than {LEAST_SAMPLES // RATE} seconds")
    with path.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    mapping.madvise(mmap.MADV_RANDOM)
    samples = np.frombuffer(mapping, found.dtype, len(found), found.offset)
    return Sound(mapping, samples, found.offset)
