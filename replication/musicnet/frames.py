"""From an audio file of any length to a model's score for each pitch in each frame."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch

from replication.corpora.recordings import RATE
from replication.errors import FileError
from replication.learning.checkpoints import Checkpoint
from replication.musicnet.sec3_2_models import HOP, Model

BLOCK_SECONDS = 4
MAX_HOURS, MAX_CHANNELS = 12, 64
RATES = range(1000, 768_001)
FORMATS = {"WAV", "WAVEX", "RF64", "W64", "FLAC"}
# The models scale every window to one loudness, so they would find notes in dither.
SILENCE = 10 ** (-80 / 20)


def frame_scores(path: str | Path, trained: Checkpoint) -> Iterator[np.ndarray]:
    """Blocks of (frame, pitch). Frame n is centred on sample `HOP * n`, at `RATE`."""
    model = Model.of(trained)
    window = model.config.window
    waiting = np.zeros(window // 2, np.float32)
    for block in _padded(mono_blocks(path), window - window // 2 - 1):
        waiting = np.concatenate([waiting, block])
        if len(waiting) >= window:
            windows = torch.from_numpy(waiting).unfold(0, window, HOP)
            audible = windows.std(1, keepdim=True) > SILENCE
            yield (model(windows) * audible).numpy()
            waiting = waiting[HOP * len(windows) :]


def check_audio(path: str | Path) -> None:
    """Refuses a file by its header alone."""
    try:
        with open(path, "rb") as file:
            about = soundfile.info(file)
    except OSError as error:
        raise FileError(path, str(error.strerror).lower()) from error
    except soundfile.SoundFileError as error:
        raise FileError(path, "not a WAV or FLAC file, or its header is damaged") from error
    if about.format not in FORMATS:
        raise FileError(path, f"is {about.format}, not WAV or FLAC; convert it first")
    if not about.frames:
        raise FileError(path, "holds no sound")
    if about.samplerate not in RATES or about.channels > MAX_CHANNELS:
        limits = f"{RATES[0]:,} to {RATES[-1]:,} Hz and {MAX_CHANNELS} channels"
        raise FileError(path, f"is outside the limits of {limits}")
    if about.duration > MAX_HOURS * 3600:
        raise FileError(path, f"is longer than the limit of {MAX_HOURS} hours, or has no length")


def mono_blocks(path: str | Path) -> Iterator[np.ndarray]:
    """The mean of the channels, at `RATE`."""
    try:
        with open(path, "rb") as file, soundfile.SoundFile(file) as sound:
            resampler = soxr.ResampleStream(sound.samplerate, RATE, 1)
            size = min(BLOCK_SECONDS * sound.samplerate, 2**22 // sound.channels)
            while len(block := sound.read(size, "float32", always_2d=True)):
                if not np.isfinite(block).all():
                    raise FileError(path, "holds samples that are not numbers")
                yield resampler.resample_chunk(block.mean(1))
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    except soundfile.SoundFileError as error:
        raise FileError(path, f"is damaged or cut short ({error})") from error


def _padded(blocks: Iterator[np.ndarray], samples: int) -> Iterator[np.ndarray]:
    yield from blocks
    yield np.zeros(samples, np.float32)
