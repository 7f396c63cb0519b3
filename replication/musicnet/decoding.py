"""From sound to notes. The sound passes in overlapping stretches, so it is never held whole."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from replication.corpora.recordings import RATE
from replication.music.notes import SECONDS_PER_BEAT, Notes, concatenate
from replication.musicnet import onsets
from replication.musicnet.onsets import BANDS, HARMONICS, KEYS, REACH, OnsetNetwork
from replication.musicnet.sec3_2_models import HOP, MODELS, Model

# These were chosen on synthesised passages of the validation works.
THRESHOLD = 0.3  # for the probability that a note starts, and then sounds
SOUNDING = 0.3  # a note lasts while the network's probability is above this
SCORE, SMOOTHING = 0.5, 5  # or the model's score is, as a mean over so many frames
SHORTEST = 4  # frames: of a note, and between two onsets of one pitch
ATTACK = 10  # frames from its onset, within which a note is judged
LOUDEST_VELOCITY = 120

LEAD = SHORTEST  # frames of silence put first, because an onset can peak just before its sound
STRETCH = 2048  # frames that are decoded at once
# No frame's result depends on sound that is more frames away than this.
MARGIN = ATTACK + REACH + onsets.LEVEL_REACH + max(x.window for x in MODELS.values()) // HOP // 2


class Frames(NamedTuple):
    """Each is (pitch, frame), for the pitches of `KEYS`."""

    onset: np.ndarray  # the probability that a note starts and then sounds; 0 except at peaks
    sounding: np.ndarray  # whether the pitch sounds
    loudness: np.ndarray  # the amplitude that a note which starts here reaches


def notes_in(
    blocks: Iterable[np.ndarray],
    model: Model,
    network: OnsetNetwork,
    threshold: float = THRESHOLD,
    seconds_per_beat: float = SECONDS_PER_BEAT,
) -> Notes:
    """The notes in consecutive blocks of mono sound, which is at `RATE`."""
    stretches = (frames_of(*onsets.features(x, model), network) for x in _stretches(blocks))
    return decode(stretches, threshold, seconds_per_beat)


@torch.no_grad()
def frames_of(planes: torch.Tensor, bands: torch.Tensor, network: OnsetNetwork) -> Frames:
    """From the features of a stretch, to its frames within the margins."""
    pitches = torch.tensor(KEYS)
    logits = torch.cat([network(onsets.inputs_of(planes, x)) for x in pitches.split(8)])
    onset, sounding = functional.pad(logits.sigmoid(), (REACH, REACH)).unbind(1)
    peaks = onset == functional.max_pool1d(onset, 2 * SHORTEST + 1, 1, SHORTEST)
    # An attack is as sharp in a note's harmonics as in the note, but they are not heard to last.
    lasting = functional.avg_pool1d(functional.pad(sounding, (0, ATTACK - 1)), ATTACK, 1)
    held = functional.avg_pool1d(onsets.scores_in(planes), SMOOTHING, 1, SMOOTHING // 2) > SCORE
    harmonics = bands[pitches[:, None] - BANDS.start + torch.tensor(HARMONICS[:3])]
    loudness = functional.max_pool1d(harmonics.square().sum(1).sqrt(), ATTACK, 1)
    kept = slice(MARGIN, planes.shape[1] - MARGIN)
    found = onset * peaks * lasting, (sounding > SOUNDING) | held, loudness
    return Frames(*(x[:, kept].numpy() for x in found))


def decode(stretches: Iterable[Frames], threshold: float, seconds_per_beat: float) -> Notes:
    """A note starts at each peak, and lasts until its pitch stops sounding or starts again."""
    starts, switches, count, before = [], [], -LEAD, np.zeros((len(KEYS), 1), bool)
    # Only events are kept, as columns of (pitch, frame) and, for a start, its loudness.
    for frames in stretches:
        key, frame = np.nonzero(frames.onset > threshold)
        starts.append(np.stack([key, (count + frame).clip(0), frames.loudness[key, frame]]))
        on = np.hstack([before, frames.sounding])
        key, frame = np.nonzero(on[:, 1:] != on[:, :-1])
        switches.append(np.stack([key, count + frame]))
        count, before = count + frames.onset.shape[1], on[:, -1:]
    begun, changes = np.hstack(starts), np.hstack(switches)
    beats, parts = HOP / RATE / seconds_per_beat, []
    for row, pitch in enumerate(KEYS):
        _, start, loudness = begun[:, begun[0] == row]
        # A pitch's changes are on and off by turns, so an odd place says that it is sounding.
        edges = np.append(changes[1, changes[0] == row], count)
        place = np.searchsorted(edges[:-1], start + SHORTEST, side="right")
        stop = np.where(place % 2, edges[place], start + SHORTEST)
        stop = np.minimum(stop, np.append(start[1:], np.inf))
        # General MIDI's amplitude goes with the square of the velocity.
        velocity = (LOUDEST_VELOCITY * np.sqrt(loudness / begun[2].max(initial=1e-9))).round()
        own = np.full(len(start), pitch)
        parts.append(Notes.of(own, start * beats, (stop - start) * beats, velocity.clip(1)))
    return concatenate(parts)


def _stretches(blocks: Iterable[np.ndarray]) -> Iterator[torch.Tensor]:
    """`STRETCH` frames of sound, or what is left, with `MARGIN` frames more on both sides."""
    margin = np.zeros(MARGIN * HOP, np.float32)
    waiting, size = np.pad(margin, (0, LEAD * HOP)), (STRETCH + 2 * MARGIN) * HOP
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= size:
            yield torch.from_numpy(waiting[:size])
            waiting = waiting[STRETCH * HOP :]
    yield torch.from_numpy(np.concatenate([waiting, margin]))
