"""Appendix D.2 and Figure 1: free energy, as APML's core hears it.

Most methods have no core, so one listener hears them all: APML, adapted to the same examples.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from replication.apml import names
from replication.apml.sec5_methods import APML
from replication.apml.sec5_methods.method import Stage
from replication.apml.sec5_trials import Condition, Trial
from replication.learning.checkpoints import Checkpoint
from replication.learning.layers import Weights, per_task
from replication.music import remi
from replication.progress import Progress, label_of


@torch.no_grad()
def free_energy(listener: APML, weights: Weights, tokens: Tensor) -> np.ndarray:
    """(inaccuracy or complexity, task, row, time), from each row's second token."""
    heard, noise = listener.stage.heard(tokens), listener.noise(tokens, "listening")
    return torch.stack(listener.listen(weights, heard, noise)[1:]).cpu().numpy()


def descent(energy: np.ndarray) -> dict[str, np.ndarray]:
    """Equations 34 and 35 along the last axis. They rest on two tokens alone, so the fall from
    the first quarter to the last stands beside them."""
    fall, quarter = energy[..., 0] - energy[..., -1], energy.shape[-1] // 4
    by_quarters = energy[..., :quarter].mean(-1) - energy[..., -quarter:].mean(-1)
    return {"FEDR": fall / (energy.shape[-1] - 1), "CAV": fall, "CAV by quarters": by_quarters}


def monotony(length: int, rng: np.random.Generator) -> np.ndarray:
    """One note, over and over."""
    step = rng.choice([4, 8])
    return remi.spell(step * np.arange(length), rng.integers(48, 84), 79, step)[:length]


def chaos(length: int, rng: np.random.Generator) -> np.ndarray:
    """Notes of which everything is random."""
    choices = remi.PITCHES, remi.VELOCITIES, remi.DURATIONS
    onsets = np.cumsum(rng.integers(1, remi.STEPS_PER_BEAT + 1, length))
    return remi.spell(onsets, *(rng.choice(x, length) for x in choices))[:length]


def run(
    tokens: str,
    tasks: str,
    backbone: str,
    checkpoint: str,
    trials: dict[str, str],
    output: str,
    *,
    config: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> None:
    stage = Stage.load(tokens, tasks, backbone, config, device)
    listener, length = APML(stage, **config["settings"]), config["writing"]["length"]
    prior = Checkpoint.load(checkpoint, stage.compute.device).weights

    # By the examples that were given: what was written, under "method/condition".
    to_hear: dict[Condition, dict[str, np.ndarray]] = {Condition(): {}}
    for method, trial in ((method, Trial.load(path)) for method, path in trials.items()):
        for name, x in trial.conditions.items():
            if x.writes:
                written = trial.arrays[f"{name}/tokens"]
                to_hear.setdefault(Condition(x.split, x.shots), {})[f"{method}/{name}"] = written
    music = Condition(shots=max(names.SHOTS)).episodes(stage)[1][..., :length].cpu().numpy()
    to_hear[Condition()][f"real/{names.MAIN}"] = music

    found: dict[str, list[np.ndarray]] = {}
    for number in Progress(label_of(output), len(to_hear), deadline=deadline):
        condition, pieces = list(to_hear.items())[number]
        support = condition.episodes(stage)[1]
        for group in stage.groups(len(support)):
            adapted = listener.adapted(prior, support[group])
            for name, rows in pieces.items():
                energy = free_energy(listener, adapted, stage.compute.tensor(rows[group]).long())
                for metric, values in descent(energy.sum(0)).items():
                    found.setdefault(f"{name}/{metric}", []).append(values.mean(1))

    # Figure 1. Monotony and noise have no examples, so all three meet the core as meta-learned.
    rng, rows = stage.random("figure 1"), music.shape[0] * music.shape[1]
    kinds = {"monotony": monotony, "noise": chaos}
    made = {
        kind: np.array([make(length, rng) for _ in range(rows)]) for kind, make in kinds.items()
    }
    for kind, sounds in ({"music": music} | made).items():
        for group in stage.groups(len(music)):
            part = stage.compute.tensor(sounds.reshape(music.shape)[group]).long()
            energy = free_energy(listener, per_task(prior, len(part)), part)
            found.setdefault(kind, []).append(energy.mean(2).transpose(1, 0, 2))
    arrays = {name: np.concatenate(parts) for name, parts in found.items()}
    Trial({"seed": config["seed"]}, arrays).save(output)
