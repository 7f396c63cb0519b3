"""Section 5.3, appendix D.2 and Figure 1: the free energy of written music.

Most methods have no core, so one model scores them all: APML, adapted to the same examples.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from replication import command
from replication.apml import names
from replication.apml.learner import Stage, StageConfig, StageFiles, WritingConfig
from replication.apml.sec4_1_core import Core
from replication.apml.sec4_3_meta_learning import APML
from replication.apml.sec5_5_trials import Scenario, Trial
from replication.configs import from_plain
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Runtime
from replication.learning.optimizer import adam_steps
from replication.learning.params import Params, per_task, with_params
from replication.learning.randomness import generator
from replication.learning.resuming import Resumable
from replication.music import remi

LISTENING_STEPS, LISTENING_RATE = 50, 0.001
EXPLANATIONS = "backbone's NLL", "before listening", "after listening"


@dataclass(frozen=True, kw_only=True)
class Config(StageConfig):
    method: str  # whose core scores
    settings: dict[str, Any]  # the fields of its class
    writing: WritingConfig


@torch.no_grad()
def free_energy(scorer: APML, core: Core, tokens: Tensor) -> np.ndarray:
    """(inaccuracy or complexity, task, row, time), from each row's second token."""
    features, noise = scorer.stage.features(tokens), scorer.noise(tokens, "listening")
    return torch.stack(scorer.free_energy(core, features, noise)[1:]).cpu().numpy()


def explained(scorer: APML, prior: Params, tokens: Tensor) -> dict[str, Tensor]:
    """For each task: is a sound hard to predict, or only unlike what the core has heard?

    The core is scored on half of the rows, before and after it has been trained on the others.
    """
    heard, new = tokens.chunk(2, 1)
    batch = scorer.stage.features(heard), heard, scorer.noise(heard, "adapting")
    loss, start = scorer.on(scorer.inner_loss, *batch), per_task(prior, len(tokens))
    (trained,) = adam_steps(
        lambda _, params: loss(params), LISTENING_STEPS, (start, LISTENING_RATE)
    )
    before, after = (scorer.energy(with_params(scorer.untrained, x), new) for x in (start, trained))
    nll = scorer.stage.nll(scorer.stage.copies(len(tokens)), new)
    return dict(zip(EXPLANATIONS, (nll, before, after), strict=True))


def falls(energy: np.ndarray) -> dict[str, np.ndarray]:
    """Equations 34 and 35 along the last axis. They depend on two tokens alone, so the fall from
    the first quarter to the last is given too."""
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


def references(music: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """What the metrics are tested on, under "method/condition", from (style, row, time)."""
    rng, (*rows, length) = generator(seed, "noise to judge"), music.shape
    noise = np.reshape([chaos(length, rng) for _ in np.ndindex(*rows)], music.shape)
    own, other = f"real/{names.MAIN}", f"real/{names.OTHER}"
    return {own: music, other: np.roll(music, 1, 0), f"noise/{names.MAIN}": noise}


def run(
    files: StageFiles,
    checkpoint: str,
    trials: dict[str, str],
    output: str,
    config: Config,
    runtime: Runtime,
) -> None:
    stage, length = Stage.load(files, config, runtime), config.writing.length
    scorer = from_plain(APML, {"stage": stage, **config.settings})
    prior = Checkpoint.load(checkpoint, stage.compute.device).weights

    # What was written, under "method/condition", grouped by the examples that were given.
    written: dict[Scenario, dict[str, np.ndarray]] = {Scenario(): {}}
    for method, trial in ((method, Trial.load(path)) for method, path in trials.items()):
        for name, x in trial.conditions.items():
            if x.writes and not x.other_style:
                group = written.setdefault(Scenario(x.split, x.shots), {})
                group[f"{method}/{name}"] = trial.arrays[f"{name}/tokens"]
    music = Scenario(shots=max(names.SHOTS)).episodes(stage)[1][..., :length].cpu().numpy()
    written[Scenario()] |= references(music, stage.config.seed)
    supports = {x: x.episodes(stage)[1] for x in written}
    parts = [(x, group) for x in written for group in stage.groups(len(supports[x]))]

    def scored(number: int) -> dict[str, np.ndarray]:
        (scenario, group), found = parts[number], dict[str, np.ndarray]()
        core = scorer.adapted(prior, supports[scenario][group])
        for name, rows in written[scenario].items():
            energy = free_energy(scorer, core, stage.compute.tensor(rows[group]).long()).sum(0)
            found |= {f"{name}/{metric}": x.mean(1) for metric, x in falls(energy).items()}
        return found

    # Figure 1. Monotony and noise have no examples, so the core scores all three unadapted.
    rng, groups = stage.random("figure 1"), list(stage.groups(len(music)))
    sounds = {"music": music}
    for kind, make in (("monotony", monotony), ("noise", chaos)):
        sounds[kind] = np.reshape(
            [make(length, rng) for _ in range(music[..., 0].size)], music.shape
        )

    def curves(number: int) -> dict[str, np.ndarray]:
        rows = {k: stage.compute.tensor(x[groups[number]]).long() for k, x in sounds.items()}
        core = with_params(scorer.untrained, per_task(prior, len(rows["music"])))
        found = {}
        for kind, tokens in rows.items():
            found[kind] = free_energy(scorer, core, tokens).mean(2).transpose(1, 0, 2)
            for name, values in explained(scorer, prior, tokens).items():
                found[f"{kind}/{name}"] = values.cpu().numpy()
        return found

    with Resumable(output, stage.compute.workers) as work:
        arrays = work.map(scored, len(parts)) | work.map(curves, len(groups))
        Trial({"seed": config.seed}, arrays).save(output)


if __name__ == "__main__":
    command.main(run)
