"""A small network that finds where notes start, and how long they sound.

The paper's models say which pitches sound in a frame, which cannot tell a repeated note from a
held one. This network reads their scores together with spectrograms. It is the same for every
pitch, and sees the spectrum at fixed intervals from that pitch, such as those of its harmonics.
"""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from replication.corpora.recordings import PITCHES, RATE
from replication.errors import FileError
from replication.learning.checkpoints import Checkpoint
from replication.learning.seeding import seeded
from replication.musicnet.sec3_2_models import HOP, Model

PACKAGED = Path(__file__).with_name("onsets.safetensors")
KEYS = range(21, 109)  # the pitches of a piano
HARMONICS = [0, 12, 19, 24, 28, 31, 34, 36]  # in semitones
INTERVALS = [-24, -19, -12, -7, -5, -2, -1, 1, 2, 5, 7, 11, 13, *HARMONICS]
BANDS = range(KEYS.start + min(INTERVALS), KEYS.stop + max(INTERVALS))  # a semitone each
REGISTERS = [40, 55, 70, 85]  # a pitch is told how far it lies from each, one for each plane
SHORT, LONG = 2048, 8192  # samples in a window: one resolves time and the other pitch
LEVEL_REACH = 43  # frames either side, within which the loudest band sets the level
DILATIONS = [1, 2, 4, 8, 16]
REACH = sum(DILATIONS)  # frames either side that the network sees
PLANES, HIDDEN, WIDTH = 4, 96, 32
# The models scale every window to one loudness, so they would find notes in dither.
SILENCE = 10 ** (-80 / 20)


class OnsetNetwork(nn.Module):
    """Residual convolutions over time, for one pitch at a time."""

    def __init__(self) -> None:
        super().__init__()
        inputs = PLANES * (len(INTERVALS) + 2)
        self.first = nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, WIDTH))
        self.layers = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, (1, 3), dilation=x) for x in DILATIONS)
        self.last = nn.Linear(WIDTH, 2)

    @classmethod
    def load(cls, path: str | Path = PACKAGED) -> "OnsetNetwork":
        trained = Checkpoint.load(path)
        if trained.config.get("method") != "onsets":
            raise FileError(path, "is not a checkpoint of the onset network")
        with seeded(0):  # so that the caller's random numbers stay as they were
            network = cls()
        network.load_state_dict(trained.weights)
        return network

    def forward(self, inputs: Tensor) -> Tensor:
        """From (pitch, frame, input) to logits of (pitch, onset or sounding, frame - 2 * REACH)."""
        # With the channels last in memory, this is twice as fast as `Conv1d`.
        x = self.first(inputs)[None].permute(0, 3, 1, 2)  # (1, channel, pitch, frame)
        for layer, dilation in zip(self.layers, DILATIONS, strict=True):
            x = x[..., dilation:-dilation] + layer(x.relu())
        return self.last(x[0].relu().permute(1, 2, 0)).mT


def features(sound: Tensor, model: Model) -> tuple[Tensor, Tensor]:
    """The network's features, (band, frame, plane), and the bands' amplitudes, (band, frame).

    Frame n is centred on sample `HOP * n`. The planes are the model's scores, two spectrograms and
    the rise in the first of them. A change of gain changes none of them. A last band is their mean.
    """
    windows = _windows(sound, model.config.window)
    audible = windows.norm(dim=1, keepdim=True) > SILENCE * model.config.window**0.5
    scores = functional.pad(model(windows) * audible, (-BANDS.start, BANDS.stop - PITCHES))
    short, long = (_spectrogram(sound, size) for size in (SHORT, LONG))
    level = functional.max_pool1d(short.amax(1)[None], 2 * LEVEL_REACH + 1, 1, LEVEL_REACH).T
    earlier = functional.pad(short, (0, 0, 2, -2))
    now, before, fine = (
        (300 * x / level.clamp(min=100 * SILENCE)).log1p() for x in (short, earlier, long)
    )
    planes = torch.stack([2 * scores.T, now.T / 3, fine.T / 3, (now - before).relu().T], 2)
    return torch.cat([planes, planes.mean(0, keepdim=True)]), long.T


def scores_in(planes: Tensor) -> Tensor:
    """The model's scores, as (pitch, frame), for the pitches of `KEYS`."""
    return planes[KEYS.start - BANDS.start : KEYS.stop - BANDS.start, :, 0].float() / 2


def inputs_of(planes: Tensor, pitches: Tensor) -> Tensor:
    """(pitch, frame, input): the bands at `INTERVALS`, the mean of all bands, and the register."""
    bands = pitches[:, None] - BANDS.start + torch.tensor(INTERVALS)
    seen = planes[functional.pad(bands, (0, 2), value=len(BANDS))]
    seen[:, -1] = torch.tanh((pitches[:, None, None] - torch.tensor(REGISTERS)) / 12)
    return seen.transpose(1, 2).flatten(2)


def _windows(sound: Tensor, size: int) -> Tensor:
    """Each has its mean taken away, so that a DC offset plays no part even if it drifts."""
    windows = functional.pad(sound, (size // 2, size // 2 - 1)).unfold(0, size, HOP)
    return windows - windows.mean(1, keepdim=True)


def _spectrogram(sound: Tensor, size: int) -> Tensor:
    """(frame, band), in which a sine wave has about its own amplitude."""
    spectra = torch.fft.rfft(_windows(sound, size).mul_(torch.hann_window(size) * 4 / size))
    return (spectra.real.square().addcmul_(spectra.imag, spectra.imag) @ _filters(size)).sqrt()


@cache
def _filters(size: int) -> Tensor:
    """Triangles of (bin, band), which reach a semitone either way, or a bin if that is more."""
    centres = 440 * 2 ** ((torch.tensor(BANDS) - 69) / 12) * size / RATE
    widths = (centres * (2 ** (1 / 12) - 1)).clamp(min=1)
    return (1 - (torch.arange(size // 2 + 1)[:, None] - centres).abs() / widths).relu()
