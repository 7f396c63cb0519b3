"""APML at its recorded size, with untrained weights, since the work does not depend on them."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks import stock_apml
from benchmarks.case import Case, Music, relative_error
from replication.apml.sec4_backbone import Backbone
from replication.apml.sec5_methods import APML
from replication.apml.sec5_methods.method import CPU_TOKENS, SHOTS, Stage
from replication.apml.sec5_tasks import QUERIES
from replication.learning.compute import Compute
from replication.learning.gradients import in_parts
from replication.learning.layers import per_task
from replication.learning.noise import generator, normal
from replication.music.remi import BAR
from replication.workflow.settings import read_yaml

RECORDED = read_yaml(Path(__file__).parents[1] / "config/apml.yaml")["apml"]
SETTINGS = RECORDED["methods"]["apml"] | {"strength": RECORDED["strength"]}
LENGTH = RECORDED["tasks"]["chunk"]
TASKS = {"cpu": 1, "cuda": RECORDED["training"]["apml"]["batch"]}


def _prepared(music: Music, compute: Compute) -> tuple[APML, dict[str, Tensor], Tensor]:
    backbone, compute = Backbone(**RECORDED["backbone"]), replace(compute, compiled=False)
    knowledge = {k: w.to(compute.device) for k, w in backbone.initial_weights(0).items()}
    no_tasks: Any = None
    stage = Stage(no_tasks, backbone, per_task(knowledge, 1), compute, {"seed": 0})
    method = APML(stage, **SETTINGS, core=RECORDED["core"])
    weights = method.model.initial_weights(0, backbone.width)
    episodes = BAR + np.resize(music.episodes, (TASKS[compute.device], SHOTS + QUERIES, LENGTH))
    return (
        method,
        {k: w.to(compute.device) for k, w in weights.items()},
        compute.tensor(episodes).long(),
    )


def meta_step(music: Music, compute: Compute) -> Case:
    method, weights, episodes = _prepared(music, compute)
    stage = method.stage
    noise = normal(generator(0, ""), method.model.noise_shape(*episodes.shape), compute.device)
    objective = in_parts(method.meta_gradient, stage.compute, CPU_TOKENS // episodes[0].numel())
    ours = partial(objective, weights, stage.heard(episodes).half(), episodes, noise)
    stock = stock_apml.StockCore(method.model, weights)
    baseline = partial(
        stock_apml.meta_gradient, stock, stage.heard, episodes, noise, SHOTS, SETTINGS
    )
    # The cached beliefs are rounded to half precision.
    return Case(ours, baseline, lambda: relative_error(ours()[1], baseline()), 0.01)


def guidance(music: Music, compute: Compute) -> Case:
    """Against no guidance at all, so a speed-up of 0.8 is 25% more time."""
    method, weights, episodes = _prepared(music, compute)
    shape = len(episodes), RECORDED["writing"]["samples"], LENGTH - 1
    dice = compute.tensor(generator(0, "dice").random(shape, np.float32))
    given = torch.full_like(dice[..., :1], BAR).long(), dice, 0.95, method.stage.compute
    ours = partial(method.adapt(weights, episodes[:, :SHOTS]).write, *given)
    baseline = partial(method.player().write, *given)
    # Untrained guidance is zero, so both must write the same.
    return Case(ours, baseline, lambda: (ours() != baseline()).float().mean().item(), 0)
