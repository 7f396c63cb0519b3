"""Trains the onset network on synthesised audio alone."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from replication import command
from replication.corpora.recordings import RATE, piano_roll
from replication.learning.checkpoints import Checkpoint
from replication.learning.randomness import generator
from replication.learning.seeding import seeded
from replication.musicnet import performances
from replication.musicnet.onsets import KEYS, REACH, OnsetNetwork, features, inputs_of, scores_in
from replication.musicnet.sec3_2_models import HOP, Model
from replication.progress import Progress

MUSIC_SECONDS, SAMPLES = 7, 9 * RATE  # of a passage as written, and of its sound
STRIP = 224  # frames of one pitch, which are one item of a batch
ONSET_SPREAD = 2  # frames: the standard deviation of the bump that marks an onset
IN_A_HALL = 0.75  # the share of the passages that are not left dry


@dataclass(frozen=True)
class Config:
    passages: int = 400
    steps: int = 5000
    batch: int = 32
    learning_rate: float = 0.006
    seed: int = 0


class Example(NamedTuple):
    planes: Tensor  # as `features` gives them
    targets: Tensor  # (pitch, onset or sounding, frame)


def train(checkpoint: str, output: str, data: str, config: Config) -> None:
    """Learns to find notes in the scores that the model in `checkpoint` gives."""
    model, scores = Model.of(Checkpoint.load(checkpoint)), performances.pieces(data, "train")
    examples = [
        example(*performance(scores, generator(config.seed, f"passage {number}")), model)
        for number in Progress("synthesising", config.passages)
    ]
    weights = fit(examples, config).state_dict()
    Checkpoint({"method": "onsets"} | asdict(config), weights, config.steps).save(output)


def performance(scores: list[Any], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Solo piano is half of MusicNet and the easier half, so it is drawn half as often."""
    weights = np.array([1 if performances.is_piano(x) else 2 for x in scores])
    score = scores[rng.choice(len(scores), p=weights / weights.sum())]
    varied = performances.varied(performances.passage(score, MUSIC_SECONDS, rng), rng)
    sound, labels = performances.played(varied)
    sound = np.pad(sound, (0, SAMPLES))[:SAMPLES]
    return performances.recorded(sound, rng) if rng.random() < IN_A_HALL else sound, labels


def example(sound: np.ndarray, labels: np.ndarray, model: Model) -> Example:
    centres = np.arange(0, len(sound), HOP)
    sounding = piano_roll(labels, len(sound), centres).T
    onsets = np.zeros(sounding.shape)
    distances = (centres - labels[:, :1]) / (HOP * ONSET_SPREAD)
    np.maximum.at(onsets, labels[:, 2], np.exp(-(distances**2) / 2))
    targets = torch.from_numpy(np.stack([onsets, sounding], 1)[KEYS])
    planes = features(torch.from_numpy(sound), model)[0]
    # Silence comes first, as it does when a file is transcribed.
    return Example(
        functional.pad(planes, (0, 0, REACH, 0)).half(), functional.pad(targets, (REACH, 0)).half()
    )


def fit(examples: list[Example], config: Config) -> OnsetNetwork:
    with seeded(config.seed):
        network = OnsetNetwork()
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, config.learning_rate, config.steps, pct_start=0.1
    )
    rng = generator(config.seed, "strips")
    for _ in Progress("onsets", config.steps):
        drawn = [_strips(examples[n], rng) for n in rng.choice(len(examples), config.batch // 4)]
        inputs, targets = (torch.cat(x).float() for x in zip(*drawn, strict=True))
        losses = functional.binary_cross_entropy_with_logits(
            network(inputs), targets, reduction="none"
        )
        optimizer.zero_grad()
        (4 * losses[:, 0] + losses[:, 1]).mean().backward()  # onsets are rare, and matter most
        optimizer.step()
        schedule.step()
    return network


def _strips(drawn: Example, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Four pitches over one stretch: mostly those that sound, or are easily taken for them."""
    start = rng.integers(drawn.targets.shape[2] - STRIP)
    planes = drawn.planes[:, start : start + STRIP]
    targets = drawn.targets[:, :, start + REACH : start + STRIP - REACH]
    scores = scores_in(planes)[:, REACH:-REACH]
    sounding = targets[:, 1].float().amax(1)
    related = sum(sounding.roll(interval) for interval in (-12, 12, 19, 24)) / 3
    weights = 0.05 + 4 * scores.relu().mean(1) + sounding + related
    keys = torch.from_numpy(rng.choice(len(KEYS), 4, False, (weights / weights.sum()).numpy()))
    return inputs_of(planes, KEYS.start + keys), targets[keys]


if __name__ == "__main__":
    command.main(train)
