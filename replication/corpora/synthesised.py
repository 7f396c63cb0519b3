"""Stand-ins for MusicNet: MIDI files played by FluidSynth, and saved in MusicNet's layout.

MusicNetEM (Maman and Bermano 2022; CC BY-NC-SA 4.0) has MIDI files for 323 of the recordings.
"""

import subprocess
import tempfile
import zipfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import symusic
from scipy.io import wavfile

from replication import command
from replication.corpora.layouts import METADATA, MUSICNET
from replication.corpora.recordings import LABEL_COLUMNS, RATE, Recordings, read_metadata
from replication.download import matches
from replication.errors import EncoreError, FileError
from replication.files import atomic, write_table
from replication.progress import Progress

EM_ARCHIVE = "musicnet_em.zip"
EM_CHECKSUM = "sha256:13340a54ae8d4ec9239ea3f0652eb36346ce2e4b44354a090f727668dc3be5a6"
Score = tuple[int, str, bytes]  # an id, a composer and a MIDI file


def from_musicnet_em(output: str, data: str) -> None:
    midi = em_files(data)
    listed = read_metadata(Path(data, MUSICNET))
    scores = [(n, composer, midi[n]) for n, composer in listed.to_numpy() if n in midi]
    render(scores, Path(output).with_suffix("")).save(output)


def from_bundled(index: str, output: str) -> None:
    songs = pd.read_csv(index).itertuples()
    scores = [(x.Index, x.task, Path(index).with_name(x.file).read_bytes()) for x in songs]
    render(scores, Path(output).with_suffix("")).save(output)


def em_files(data: str | Path) -> dict[int, bytes]:
    archive = Path(data, MUSICNET, EM_ARCHIVE)
    if not (archive.is_file() and matches(archive, EM_CHECKSUM)):
        raise FileError(archive, "is missing or damaged; docs/musicnet.md says what it is")
    with zipfile.ZipFile(archive) as members:
        names = [name for name in members.namelist() if name.endswith(".mid")]
        return {int(Path(name).stem): members.read(name) for name in names}


def labels_of(midi: bytes) -> np.ndarray:
    """Rows of (start, end, pitch), in samples."""
    score: Any = symusic.Score.from_midi(midi, sanitize_data=True)
    tracks = [track for track in score.to("second").tracks if not track.is_drum]
    if not tracks:
        return np.zeros((0, 3), np.int64)
    notes = pd.concat(pd.DataFrame(track.notes.numpy()) for track in tracks)
    start, length = (RATE * notes[name].to_numpy(float) for name in ("time", "duration"))
    return np.stack([start, start + length, notes["pitch"]], 1).round().astype(np.int64)


def render(scores: list[Score], folder: Path) -> Recordings:
    """Carries on from any earlier attempt."""
    for place in Progress("synthesising", len(scores)):
        number, _, midi = scores[place]
        copy, sound = folder / f"midi/{number}.mid", folder / f"train_data/{number}.wav"
        if copy.exists() and copy.read_bytes() == midi and sound.exists():
            continue
        labels = pd.DataFrame(labels_of(midi), columns=LABEL_COLUMNS)
        write_table(labels, folder / f"train_labels/{number}.csv")
        # The copy takes its name last, and so marks a finished recording.
        with atomic(copy) as played, atomic(sound) as scratch:
            played.write_bytes(midi)
            wavfile.write(scratch, RATE, play(midi))
    listed = pd.DataFrame([score[:2] for score in scores], columns=["id", "composer"])
    write_table(listed, folder / METADATA)
    return Recordings.index(
        folder, spellings=[]
    )  # the composers keep the names that they were given


def play(midi: bytes) -> np.ndarray:
    """Mono, in 16 bits, with no reverb or chorus."""
    font = files("pretty_midi") / "TimGM6mb.sf2"
    with tempfile.TemporaryDirectory() as scratch:
        score, raw = Path(scratch, "score.mid"), Path(scratch, "sound.raw")
        score.write_bytes(midi)
        command = ["fluidsynth", "-niq", "-R0", "-C0", "-g0.4", f"-r{RATE}", "-Traw", "-Os16"]
        try:
            subprocess.run([*command, "-F", raw, str(font), score], check=True, capture_output=True)
        except FileNotFoundError as error:
            raise EncoreError("synthesising needs FluidSynth: install `fluidsynth`") from error
        except subprocess.CalledProcessError as error:
            cause = error.stderr.decode(errors="replace").strip()
            raise EncoreError(f"FluidSynth failed ({cause})") from error
        left, right = np.fromfile(raw, np.int16).reshape(-1, 2).T
    return left // 2 + right // 2


if __name__ == "__main__":
    command.main(from_musicnet_em, from_bundled)
