"""`encore transcribe`: from an audio file to MIDI."""

from pathlib import Path

import platformdirs

from replication.errors import EncoreError, FileError
from replication.files import check_writable
from replication.learning.checkpoints import Checkpoint
from replication.music.midi import check_midi_name, write_midi
from replication.music.notes import SECONDS_PER_BEAT, Notes
from replication.musicnet import published
from replication.musicnet.audio_files import check_audio, mono_blocks
from replication.musicnet.decoding import THRESHOLD, notes_in
from replication.musicnet.onsets import OnsetNetwork
from replication.musicnet.sec3_2_models import Model

MODEL = 4
SLOWEST, FASTEST = 10, 1000  # beats a minute


def transcribe(
    audio: str | Path,
    output: str | Path,
    *,
    weights: str | Path | None = None,
    threshold: float = THRESHOLD,
    tempo: float = 60 / SECONDS_PER_BEAT,
    overwrite: bool = False,
) -> Notes:
    """Writes the notes heard in `audio`, and returns them, in beats of `tempo` to the minute.

    The tempo sets where the file's beats fall, and moves no note in time.
    `weights` is a checkpoint from `snakemake musicnet`, or a folder with `w.npy` and `beta.npy`.
    Without it, the published Model 4 is downloaded once. Raises `EncoreError` for unusable input.
    """
    if not 0 < threshold < 1:
        raise EncoreError(f"threshold must lie between 0 and 1, not {threshold}")
    if not SLOWEST <= tempo <= FASTEST:
        raise EncoreError(f"tempo must be {SLOWEST} to {FASTEST:,} beats a minute, not {tempo}")
    check_midi_name(Path(output))
    check_writable(Path(output), overwrite)
    check_audio(audio)
    model, beat = Model.of(_load(weights)), 60 / tempo
    notes = notes_in(mono_blocks(audio), model, OnsetNetwork.load(), threshold, beat)
    if not len(notes):
        raise FileError(
            audio, "no notes were heard in it; if it is not silent, lower the threshold"
        )
    write_midi(notes, Path(output), beat)
    return notes


def _load(weights: str | Path | None) -> Checkpoint:
    if weights is None:
        return published.obtain(MODEL, platformdirs.user_cache_path("encore"))
    if Path(weights).is_dir():
        return published.read(Path(weights))
    trained = Checkpoint.load(Path(weights))
    if "musicnet_model" not in trained.config:
        raise FileError(Path(weights), "is not a checkpoint of a MusicNet model")
    return trained
