"""Sections 5.5, 5.6 and 5.8: a method meets unseen styles, scores their queries and writes."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from replication.apml import sec5_methods
from replication.apml.sec4_generation import Player
from replication.apml.sec5_methods.method import SHOTS, Method, Stage
from replication.errors import EncoreError
from replication.files import load_described, save_described
from replication.learning.checkpoints import Checkpoint
from replication.learning.headers import read_header
from replication.learning.layers import Weights
from replication.music import remi
from replication.progress import Progress, label_of

FORMAT = 1
LARGEST_SLIP = 12  # semitones, in the noise test


@dataclass(frozen=True)
class Condition:
    split: str = "test"
    shots: int = SHOTS
    noise: float = 0  # the share of the support's notes that are moved
    strength: float | None = None  # of guidance, if not the method's own
    writes: bool = True

    def episodes(self, stage: Stage) -> tuple[list[str], Tensor, Tensor]:
        """The styles, and the support and queries of each. They are the same for every method."""
        styles = stage.benchmark.names(self.split)
        support, query = stage.benchmark.trial(styles, stage.config["seed"])
        examples = stage.benchmark.tokens(support[:, : self.shots])
        examples = perturbed(examples, self.noise, stage.random("noise"))
        return styles, stage.compute.tensor(examples).long(), stage.tokens(query)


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
    def conditions(self) -> dict[str, Condition]:
        return {name: Condition(**given) for name, given in self.about["conditions"].items()}


def perturbed(tokens: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    slips = rng.integers(1, LARGEST_SLIP + 1, tokens.shape) * rng.choice([-1, 1], tokens.shape)
    return remi.transposed(tokens, slips * (rng.random(tokens.shape) < share))


def written(player: Player, stage: Stage, primes: Tensor, purposes: list[str]) -> Tensor:
    """The dice of each task depend on its purpose alone, and so are the same for every method."""
    writing = stage.config["writing"]
    shape = primes.shape[1], writing["length"] - 1
    dice = np.stack([stage.random(f"dice {x}").random(shape, np.float32) for x in purposes])
    return player.write(primes, stage.compute.tensor(dice), writing["top_p"], stage.compute)


def tested(method: Method, weights: Weights, condition: Condition) -> dict[str, np.ndarray]:
    stage, found = method.stage, []
    styles, support, query = condition.episodes(stage)
    for group in stage.groups(len(styles)):
        player = method.adapt(weights, support[group])
        if condition.strength is not None:
            player = replace(player, strength=condition.strength)
        found.append(dict(zip(("NLL", "ACC"), player.score(query[group]), strict=True)))
        if condition.writes:
            # A bar line alone, so that all of the style must come from the examples.
            shape = len(styles[group]), stage.config["writing"]["samples"], 1
            tokens = written(player, stage, query.new_full(shape, remi.BAR), styles[group])
            found[-1]["tokens"] = tokens.to(torch.uint8)
    return {name: torch.cat([part[name] for part in found]).cpu().numpy() for name in found[0]}


def run(
    tokens: str,
    tasks: str,
    backbone: str,
    output: str,
    checkpoint: str | None = None,
    *,
    config: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> None:
    began, stage = time.monotonic(), Stage.load(tokens, tasks, backbone, config, device)
    weights = Checkpoint.load(checkpoint, stage.compute.device).weights if checkpoint else {}
    settings, tried = config["settings"], {}
    if "rate" in settings:
        for rate in (settings["rate"] * x for x in config["rate_multiples"]):
            method = sec5_methods.build(config["method"], stage, settings | {"rate": rate})
            tried[rate] = method.validation_nll(weights)
        settings = settings | {
            "rate": min(tried, key=lambda x: np.nan_to_num(tried[x], nan=np.inf))
        }
    method = sec5_methods.build(config["method"], stage, settings)
    arrays: dict[str, np.ndarray] = {}
    conditions = list(config["conditions"].items())
    for number in Progress(label_of(output), len(conditions), deadline=deadline):
        name, given = conditions[number]
        found = tested(method, weights, Condition(**given))
        if not np.isfinite(found["NLL"]).all():
            raise EncoreError(f"{label_of(output)}: the NLL is not finite; lower the method's rate")
        arrays |= {f"{name}/{kind}": values for kind, values in found.items()}

    about = {key: config[key] for key in ("method", "seed", "conditions")}
    about |= {"rate": settings.get("rate"), "validation_nll": list(tried.items())}
    about |= {"seconds": time.monotonic() - began} | stage.compute.describe()
    about["training"] = read_header(checkpoint)["runs"] if checkpoint else []
    about["pretraining"] = read_header(backbone)["runs"]
    Trial(about, arrays).save(output)
