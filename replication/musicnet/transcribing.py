"""`encore transcribe`: from a WAV or FLAC file to MIDI."""

from pathlib import Path

import numpy as np
import platformdirs
from scipy.ndimage import median_filter

from replication.corpora.recordings import PITCHES, RATE
from replication.errors import EncoreError, FileError
from replication.files import check_writable
from replication.learning.checkpoints import Checkpoint
from replication.music.midi import check_midi_name, write_midi
from replication.music.notes import SECONDS_PER_BEAT, Notes, concatenate
from replication.musicnet import published
from replication.musicnet.frames import HOP, check_audio, frame_scores

MODEL = 4
# For calibrated scores the threshold with the best F1 is half of that F1, here about 0.6.
THRESHOLD = 0.3
SMOOTHING, SHORTEST = 7, 5  # frames
BEATS_PER_FRAME = HOP / RATE / SECONDS_PER_BEAT


def transcribe(
    audio: str | Path,
    output: str | Path,
    *,
    weights: str | Path | None = None,
    threshold: float = THRESHOLD,
    overwrite: bool = False,
) -> Notes:
    """Writes the notes heard in `audio`, at 120 beats a minute, and returns them.

    `weights` is a checkpoint from `snakemake musicnet`, or a folder with `w.npy` and `beta.npy`.
    Without it, the published Model 4 is downloaded once. Raises `EncoreError` for unusable input.
    """
    if not 0 < threshold < 1:
        raise EncoreError(f"threshold must lie between 0 and 1, not {threshold}")
    check_midi_name(Path(output))
    check_writable(Path(output), overwrite)
    check_audio(audio)
    notes = notes_in(audio, _load(weights), threshold)
    if not len(notes):
        raise FileError(
            audio, "no notes were heard in it; if it is not silent, lower the threshold"
        )
    write_midi(notes, Path(output))
    return notes


def notes_in(audio: str | Path, trained: Checkpoint, threshold: float) -> Notes:
    # As bits, an hour of frames takes 5 MB.
    bits = np.concatenate(
        [np.packbits(x > threshold, axis=1) for x in frame_scores(audio, trained)]
    )
    found = []
    for pitch in range(PITCHES):
        if (sounding := bits[:, pitch // 8] >> (7 - pitch % 8) & 1).any():
            steady = median_filter(sounding, SMOOTHING, mode="constant")
            spans = np.flatnonzero(np.diff(np.pad(steady, 1))).reshape(-1, 2)
            start, stop = spans[np.diff(spans)[:, 0] >= SHORTEST].T * BEATS_PER_FRAME
            found.append(Notes.of(np.full(len(start), pitch), start, stop - start))
    return concatenate(found)


def _load(weights: str | Path | None) -> Checkpoint:
    if weights is None:
        return published.obtain(MODEL, platformdirs.user_cache_path("encore"))
    if Path(weights).is_dir():
        return published.read(Path(weights))
    trained = Checkpoint.load(Path(weights))
    if "musicnet_model" not in trained.config:
        raise FileError(Path(weights), "is not a checkpoint of a MusicNet model")
    return trained
