"""Builds one of section 4's models, or a researcher's own, and chooses its engine."""

import runpy
from typing import Any

from torch import nn

from replication.errors import EncoreError, FileError
from replication.learning import vetting
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.fast.workers import run_aside
from replication.learning.params import trainable
from replication.learning.seeding import seeded
from replication.muml import sec4_models
from replication.plugins import class_in


def initial(model: dict[str, Any], seed: int, notes: int, source: str | None) -> nn.Module:
    """`model` has the `architecture` and its arguments. `source` is the file of an own one."""
    with seeded(seed):
        if not source:
            return sec4_models.build(**model)
        arguments = dict(model)
        name = arguments.pop("architecture")
        kind = class_in(runpy.run_path(source, run_name="own_model"), nn.Module, source, name)
        try:
            module = kind(**arguments)
        except TypeError as error:
            raise FileError(source, f"does not take the settings {arguments} ({error})") from error
    try:
        vetting.check_causal(module, 3 * notes - 1, sec4_models.VOCABULARY)
    except EncoreError as error:
        raise FileError(source, f"{kind.__name__} cannot be used, because {error}") from error
    return module


def trained(saved: Checkpoint, path: str, source: str | None) -> nn.Module:
    """Buffers and frozen parameters are not stored, and come from the seed again."""
    config = saved.config
    if not isinstance(config.get("model"), dict) or "architecture" not in config["model"]:
        raise FileError(path, "is not a checkpoint of MuML's training")
    if not source and config["model"]["architecture"] not in sec4_models.ARCHITECTURES:
        raise FileError(path, "holds a model of your own; give its Python file as `source`")
    module = initial(config["model"], config["seed"], config["notes"], source)
    ours, theirs = (
        {k: x.shape for k, x in own.items()} for own in (trainable(module), saved.weights)
    )
    if ours != theirs:
        raise FileError(path, f"has other parameters than the model in {source}")
    module.load_state_dict(saved.weights, strict=False)
    return module


def engine_of(model: nn.Module, notes: int, wanted: str, compute: Compute) -> str:
    """Only a researcher's own model can need another engine than the one that is wanted."""
    if wanted != "fast" or isinstance(model, sec4_models.TripleModel):
        return wanted
    sizes = 3 * notes - 1, sec4_models.VOCABULARY
    return run_aside(lambda: vetting.fastest_engine(model, *sizes, compute.dtype), compute.workers)
