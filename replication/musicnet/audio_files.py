"""Reads an audio file of any length, in any format that libsndfile knows, as blocks of mono."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from replication.corpora.recordings import RATE
from replication.errors import FileError

log = logging.getLogger(__name__)
BLOCK_SECONDS = 4
MAX_HOURS, MAX_CHANNELS = 12, 64
RATES = range(1000, 768_001)
UNRECOGNISED = 1, 7  # libsndfile's codes for an unknown format, and for an MP3 only in name
# libsndfile reads what is left of a file that was cut short, and says so only in its log.
SIZES_IN_LOG = re.compile(
    r"^ *(?:data|SSND|BODY|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)
CUT_IN_LOG = re.compile("lacks an end-of-stream|seems to be (a )?truncated", re.IGNORECASE)


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after every block, which leaves a gap in an MP3's sound."""
        return False


def check_audio(path: str | Path) -> None:
    """Refuses a file by its header alone."""
    with _opened(path) as sound:
        if _is_cut_short(sound.extra_info):
            raise FileError(path, "is cut short: its end is missing; copy or export it again")
        if not sound.frames:
            raise FileError(path, "holds no sound")
        if sound.samplerate not in RATES or sound.channels > MAX_CHANNELS:
            limits = f"{RATES[0]:,} to {RATES[-1]:,} Hz and {MAX_CHANNELS} channels"
            raise FileError(path, f"is outside the limits of {limits}")
        if sound.frames > MAX_HOURS * 3600 * sound.samplerate:
            limit = f"the limit of {MAX_HOURS} hours"
            raise FileError(path, f"is longer than {limit}, or has no length")


def mono_blocks(path: str | Path) -> Iterator[np.ndarray]:
    """The channels in phase, mixed, with no DC offset and at `RATE`."""
    offsets, weights = _mix(path)
    with _opened(path) as sound:
        resampler = soxr.ResampleStream(sound.samplerate, RATE, 1)
        for block in _blocks(sound, path):
            yield resampler.resample_chunk(((block - offsets) @ weights).astype(np.float32))
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _mix(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean, and its weight: negative if it would cancel the loudest channel.

    This reads the whole file, so damage anywhere is found before the slow work begins.
    """
    with _opened(path) as sound:
        count, sums = 0, np.zeros(sound.channels)
        products = np.zeros((sound.channels, sound.channels))
        for block in _blocks(sound, path):
            count += len(block)
            sums += np.ones(len(block)) @ block
            products += block.T @ block
        held, promised = count / sound.samplerate, sound.frames / sound.samplerate
        if not count or (held < promised and sound.format != "MP3"):
            raise FileError(path, f"is cut short: it holds {held:.1f} of {promised:.1f} seconds")
        if held < 0.99 * promised:  # the length of some whole MP3 files is only an estimate
            log.warning("%s: may be cut short: it holds %.1f of %.1f seconds", path, held, promised)
    covariance = products - np.outer(sums, sums) / count
    signs = np.where(covariance[covariance.diagonal().argmax()] < 0, -1, 1)
    return sums / count, signs * signs[0] / len(signs)


def _blocks(sound: soundfile.SoundFile, path: str | Path) -> Iterator[np.ndarray]:
    size = min(BLOCK_SECONDS * sound.samplerate, 2**22 // sound.channels)
    while len(block := sound.read(size, always_2d=True)):
        if not np.isfinite(block).all():
            raise FileError(path, "holds samples that are not numbers")
        yield block


@contextmanager
def _opened(path: str | Path) -> Iterator[soundfile.SoundFile]:
    if Path(path).suffix.lower() == ".raw":
        raise FileError(path, "raw samples do not give their rate; export them as WAV")
    try:
        # Python opens it too, because libsndfile does not say why a file cannot be opened.
        with open(path, "rb"), _Stream(os.fsencode(Path(path).absolute())) as sound:
            yield sound
    except OSError as error:
        raise FileError(path, str(error.strerror).lower()) from error
    except soundfile.LibsndfileError as error:
        if error.code in UNRECOGNISED:
            known = "such as WAV, FLAC, MP3, OGG or AIFF; convert M4A, AAC and video first"
            raise FileError(path, f"is not audio in a format that can be read, {known}") from error
        raise FileError(path, f"is damaged or cut short ({error.error_string})") from error


def _is_cut_short(report: str) -> bool:
    sizes = [(int(promised), int(held)) for promised, held in SIZES_IN_LOG.findall(report)]
    lacking = any(held < promised and not _is_unknown(promised) for promised, held in sizes)
    return lacking or bool(CUT_IN_LOG.search(report))


def _is_unknown(size: int) -> bool:
    """A program that writes to a pipe cannot know the size, and puts about the largest there is."""
    return any(0 <= largest - size <= 2**24 for largest in (2**31, 2**32))
