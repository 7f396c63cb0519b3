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
from replication.apml.learner import SHOTS, Stage, StageConfig
from replication.apml.sec4_1_backbone import Backbone, BackboneConfig
from replication.apml.sec4_1_core import CoreConfig
from replication.apml.sec4_1_generation import AdaptedModel
from replication.apml.sec5_2_tasks import QUERIES
from replication.apml.sec5_4_baselines import APML
from replication.files import read_yaml
from replication.learning.compute import Compute, ComputeConfig
from replication.learning.gradients import chunked_gradient
from replication.learning.randomness import generator
from replication.learning.seeding import normal, seeded
from replication.music.remi import BAR

RECORDED = read_yaml(Path(__file__).parents[1] / "config/apml.yaml")["apml"]
SETTINGS = RECORDED["methods"]["apml"] | {"strength": RECORDED["strength"]}
LENGTH = RECORDED["tasks"]["chunk"]
TASKS = {"cpu": 1, "cuda": RECORDED["training"]["apml"]["batch"]}


def _prepared(music: Music, compute: Compute) -> tuple[APML, dict[str, Tensor], Tensor]:
    with seeded(0):
        backbone = Backbone(BackboneConfig(**RECORDED["backbone"])).to(compute.device)
    config = StageConfig(seed=0, compute=ComputeConfig(), tokens_at_once=RECORDED["tokens_at_once"])
    no_tasks: Any = None
    stage = Stage(
        no_tasks, backbone.requires_grad_(False), replace(compute, compiled=False), config
    )
    method = APML(stage, **SETTINGS, core=CoreConfig(**RECORDED["core"]))
    weights = method.initial_weights({})
    episodes = BAR + np.resize(music.episodes, (TASKS[compute.device], SHOTS + QUERIES, LENGTH))
    return (
        method,
        {k: w.to(compute.device) for k, w in weights.items()},
        compute.tensor(episodes).long(),
    )


def meta_step(music: Music, compute: Compute) -> Case:
    method, weights, episodes = _prepared(music, compute)
    stage = method.stage
    noise = normal(generator(0, ""), method.core.noise_shape(*episodes.shape), compute.device)
    objective = chunked_gradient(method.meta_loss, stage.compute, 1)
    ours = partial(objective, weights, stage.features(episodes).half(), episodes, noise)
    stock = stock_apml.StockCore(method.core, weights)
    baseline = partial(
        stock_apml.meta_gradient, stock, stage.features, episodes, noise, SHOTS, SETTINGS
    )
    # The cached beliefs are rounded to half precision.
    return Case(ours, baseline, lambda: relative_error(ours()[1], baseline()), 0.01)


def guidance(music: Music, compute: Compute) -> Case:
    """Against no guidance at all, so a speed-up of 0.8 is 25% more time."""
    method, weights, episodes = _prepared(music, compute)
    shape = len(episodes), RECORDED["writing"]["samples"], LENGTH - 1
    uniforms = compute.tensor(generator(0, "uniforms").random(shape, np.float32))
    given = torch.full_like(uniforms[..., :1], BAR).long(), uniforms, 0.95, method.stage.compute
    ours = partial(method.adapt(weights, episodes[:, :SHOTS]).write, *given)
    baseline = partial(AdaptedModel(method.stage.backbone).write, *given)
    # Untrained guidance is zero, so both must write the same.
    return Case(ours, baseline, lambda: (ours() != baseline()).float().mean().item(), 0)
