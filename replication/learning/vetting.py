"""Checks a model that we did not write: is it a language model, and can the fast engine run it?"""

import copy
import logging
import warnings

import torch
from torch import Tensor, nn

from replication.errors import EncoreError
from replication.learning.compute import Compute
from replication.learning.engines import FastEngine, HigherEngine
from replication.learning.fast.tracing import traced
from replication.learning.maml import InnerConfig
from replication.learning.params import per_task, trainable
from replication.learning.seeding import seeded

log = logging.getLogger(__name__)
# A forward pass that loops over time traces to more than this, and would take hours to compile.
MOST_OPERATIONS = 2000


@torch.no_grad()
def check_causal(model: nn.Module, length: int, vocabulary: int) -> None:
    """Each position's logits must depend only on its own window's tokens up to there."""
    model = copy.deepcopy(model)
    if not trainable(model):
        raise EncoreError("it has no parameters to train")
    with seeded(0):
        tokens = torch.randint(vocabulary, (3, length))
        for param in model.parameters():  # since a layer that starts at zero would hide a leak
            param.add_(0.05 * torch.randn_like(param))
    other = (tokens + 1) % vocabulary

    def logits(tokens: Tensor) -> Tensor:
        with seeded(0):
            try:
                found = model(tokens)
            except Exception as error:
                raise EncoreError(f"it fails on {tuple(tokens.shape)} tokens: {error!r}") from error
        shape = tuple(found.shape) if isinstance(found, Tensor) else f"a {type(found).__name__}"
        if shape != (wanted := (*tokens.shape, vocabulary)):
            raise EncoreError(f"it must map {tuple(tokens.shape)} tokens to {wanted}, not {shape}")
        if not found.isfinite().all():
            raise EncoreError("its logits are not finite")
        return found

    for training in (False, True):
        model.train(training)
        before = logits(tokens)
        for cut in (1, length // 2, length - 1):
            after = logits(torch.cat([tokens[:, :cut], other[:, cut:]], 1))
            if not torch.allclose(before[:, :cut], after[:, :cut], atol=1e-4):
                raise EncoreError(f"it sees the future: tokens from {cut} on change earlier logits")
        if not torch.allclose(
            before[1], logits(torch.stack([other[0], tokens[1], other[2]]))[1], atol=1e-4
        ):
            raise EncoreError("it mixes windows; does a layer lack batch_first=True?")


def fastest_engine(model: nn.Module, length: int, vocabulary: int, dtype: torch.dtype) -> str:
    """ "fast" if the model can be traced, runs under `vmap` and then gives the plain gradient."""
    model, compute = copy.deepcopy(model).cpu(), Compute(dtype=dtype)
    params = trainable(model)
    try:
        with warnings.catch_warnings(action="ignore"), seeded(0):
            tasks = torch.randint(vocabulary, (2, 2, length + 1))
            graph = traced(FastEngine(model, compute).nll.function, per_task(params, 2), tasks)
            if len(graph.graph.nodes) > MOST_OPERATIONS:
                raise EncoreError("its trace is too long to compile")
            fast, plain = (
                torch.cat([x.flatten() for x in maml(params, tasks)[1]])
                for engine in (FastEngine, HigherEngine)
                for maml in [engine(model.eval(), compute).maml(InnerConfig(0.01, 1), 1)]
            )
        if not (fast - plain).norm() <= 0.05 * plain.norm():
            raise EncoreError("its gradient would change")
    except Exception as error:
        log.info("This model takes the plain engine (%s).", str(error).partition("\n")[0][:120])
        return "higher"
    return "fast"
