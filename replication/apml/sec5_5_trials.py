"""Sections 5.5, 5.6 and 5.8: a method meets unseen styles, scores their queries and writes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from replication import command
from replication.apml import sec5_4_baselines
from replication.apml.learner import SHOTS, Learner, Stage, StageConfig, StageFiles, WritingConfig
from replication.apml.sec4_1_generation import AdaptedModel
from replication.configs import to_plain
from replication.errors import EncoreError
from replication.files import load_described, save_described
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Runtime
from replication.learning.headers import read_header
from replication.learning.params import Params
from replication.learning.resuming import Resumable
from replication.music import remi
from replication.progress import label_of

FORMAT = 1
FACTOR, MOST_ADDED = 3, 4  # by which a grid grows, and how often
LARGEST_SLIP = 12  # semitones, in the noise test


@dataclass(frozen=True)
class Scenario:
    split: str = "test"
    shots: int = SHOTS
    noise: float = 0  # the fraction of the support's notes that are moved
    strength: float | None = None  # of guidance, if not the method's own
    writes: bool = True
    other_style: bool = False  # whether each style gets the examples of the one before it
    adapts: bool = True

    def episodes(self, stage: Stage) -> tuple[list[str], Tensor, Tensor]:
        """The styles, and the support and queries of each. They are the same for every method."""
        styles = stage.benchmark.names(self.split)
        support, query = stage.benchmark.trial(styles, stage.config.seed, self.shots)
        examples = stage.benchmark.tokens(np.roll(support, int(self.other_style), 0))
        examples = perturbed(examples, self.noise, stage.random("noise"))
        return styles, stage.compute.tensor(examples).long(), stage.tokens(query)


@dataclass(frozen=True, kw_only=True)
class TrialConfig(StageConfig):
    method: str
    settings: dict[str, Any]  # the fields of its class
    conditions: dict[str, Scenario]
    writing: WritingConfig
    rate_multiples: list[float]


@dataclass(frozen=True)
class Trial:
    about: dict[str, Any]  # the `method`, its `conditions`, the `rate` chosen, and times
    arrays: dict[str, np.ndarray]  # "condition/NLL", "/ACC" and "/tokens", by style

    @classmethod
    def load(cls, path: str | Path) -> "Trial":
        return cls(*load_described(path, FORMAT))

    def save(self, path: str | Path) -> None:
        save_described(path, FORMAT, self.about, **self.arrays)

    @property
    def conditions(self) -> dict[str, Scenario]:
        return {name: Scenario(**given) for name, given in self.about["conditions"].items()}


def perturbed(tokens: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    slips = rng.integers(1, LARGEST_SLIP + 1, tokens.shape) * rng.choice([-1, 1], tokens.shape)
    return remi.transposed(tokens, slips * (rng.random(tokens.shape) < fraction))


def written(
    model: AdaptedModel, stage: Stage, primes: Tensor, purposes: list[str], writing: WritingConfig
) -> Tensor:
    """A task's random draws depend on its purpose alone, so they are the same for every method."""
    shape = primes.shape[1], writing.length - 1
    uniforms = np.stack([stage.random(f"dice {x}").random(shape, np.float32) for x in purposes])
    return model.write(primes, stage.compute.tensor(uniforms), writing.top_p, stage.compute)


def tested(
    method: Learner, weights: Params, condition: Scenario, writing: WritingConfig
) -> dict[str, np.ndarray]:
    stage, found = method.stage, []
    shots = method.shots if condition.shots == SHOTS else condition.shots
    styles, support, query = replace(condition, shots=shots).episodes(stage)
    for group in stage.groups(len(styles)):
        model = (method.adapt if condition.adapts else method.unadapted)(weights, support[group])
        if condition.strength is not None:
            model = replace(model, strength=condition.strength)
        found.append(dict(zip(("NLL", "ACC"), model.score(query[group]), strict=True)))
        if model.energy:
            found[-1]["Free energy"] = model.energy(query[group])
        if condition.writes:
            # A bar line alone, so that all of the style must come from the examples.
            shape = len(styles[group]), writing.samples, 1
            tokens = written(model, stage, query.new_full(shape, remi.BAR), styles[group], writing)
            found[-1]["tokens"] = tokens.to(torch.uint8)
    return {name: torch.cat([part[name] for part in found]).cpu().numpy() for name in found[0]}


def search(losses: Callable[[list[float]], np.ndarray], grid: list[float]) -> dict[float, float]:
    """The loss at each value tried. A grid of several grows while its best lies on an edge."""
    found = dict(zip(grid, np.nan_to_num(losses(grid), nan=np.inf).tolist(), strict=True))
    for _ in range(MOST_ADDED if grid[1:] else 0):
        best = min(found, key=found.__getitem__)
        if min(found) < best < max(found):
            break
        beyond = best / FACTOR if best == min(found) else best * FACTOR
        found[beyond] = np.nan_to_num(losses([beyond]), nan=np.inf).item()
    return found


def run(
    files: StageFiles,
    output: str,
    config: TrialConfig,
    runtime: Runtime,
    checkpoint: str | None = None,
) -> None:
    stage, settings = Stage.load(files, config, runtime), dict(config.settings)
    weights = Checkpoint.load(checkpoint, stage.compute.device).weights if checkpoint else {}
    conditions = list(config.conditions.items())

    def validated(setting: str, values: list[float]) -> np.ndarray:
        methods = [
            sec5_4_baselines.build(config.method, stage, settings | {setting: x}) for x in values
        ]
        return work.map(lambda n: {"nll": [methods[n].validation_nll(weights)]}, len(values))["nll"]

    def measured(number: int) -> dict[str, np.ndarray]:
        name, condition = conditions[number]
        found = tested(method, weights, condition, config.writing)
        if not np.isfinite(found["NLL"]).all():
            raise EncoreError(f"{label_of(output)}: the NLL is not finite; lower the method's rate")
        return {f"{name}/{kind}": values for kind, values in found.items()}

    with Resumable(output, stage.compute.workers) as work:
        tried, on_edge = {}, []
        for setting in (x for x in sec5_4_baselines.METHODS[config.method].tuned if x in settings):
            grid = [settings[setting] * x for x in config.rate_multiples]
            nll = tried[setting] = search(partial(validated, setting), grid)
            settings[setting] = min(nll, key=nll.__getitem__)
            on_edge += [setting] * (settings[setting] in (min(nll), max(nll)))
        method = sec5_4_baselines.build(config.method, stage, settings)
        arrays = work.map(measured, len(conditions))
        about = {key: to_plain(config)[key] for key in ("method", "seed", "conditions")}
        about |= {"rate": settings.get("rate"), "validation_nll": [*tried.get("rate", {}).items()]}
        about |= {"settings": settings, "on_edge": on_edge}
        about |= {"seconds": work.seconds} | stage.compute.describe()
        about["training"] = read_header(checkpoint)["runs"] if checkpoint else []
        about["pretraining"] = read_header(files.backbone)["runs"]
        Trial(about, arrays).save(output)


if __name__ == "__main__":
    command.main(run)
