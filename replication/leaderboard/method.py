"""What the leaderboard needs from a method, and how it finds one."""

import importlib
import runpy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from replication.errors import FileError
from replication.fewshot.triples.rows import transposed
from replication.learning.maml import token_nll
from replication.learning.params import Params
from replication.learning.sampling import sample_tokens
from replication.plugins import class_in


class Method:
    """A few-shot method. It holds settings and no weights, and only two methods are required.

    `support` and `query` are tokens, (task, window, time), three to a note. An empty support set
    has no windows. `loss` is traced and compiled, so it must draw no random numbers.
    """

    cpu_tasks = 1  # how many tasks to run at once on a CPU
    dtype = torch.float32  # the precision that `loss` may compute in; training sets it

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        raise NotImplementedError

    def logits(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        """For the token after each one of `query`: (task, window, time, 128)."""
        raise NotImplementedError

    def loss(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        """What training minimises: a mean over tasks."""
        return query_nll(self, weights, support, query).mean()

    def augmented(self, episodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A training batch, (task, window, time), as this method wants it."""
        return episodes

    def write(self, weights: Params, support: Tensor, uniforms: Tensor) -> Tensor:
        """New windows in the support's style, a token for each of (task, window, time)."""
        first = support[:, torch.arange(uniforms.shape[1]) % support.shape[1], :1]
        rest = sample_tokens(
            lambda x: self.logits(weights, support, x)[:, :, -1], first, uniforms[..., 1:]
        )
        return torch.cat([first, rest], -1)


class Transposing(Method):
    """Trains on episodes that are moved by up to `transpose` semitones."""

    transpose = 0

    def augmented(self, episodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        triples = episodes.reshape(len(episodes), -1, 3)
        return transposed(triples, rng, self.transpose).reshape(episodes.shape)


def query_nll(method: Method, weights: Params, support: Tensor, query: Tensor) -> Tensor:
    """Nats per token, (task, window), of all but each query window's first token."""
    logits = method.logits(weights, support, query[..., :-1]).float()
    return token_nll(logits.log_softmax(-1), query[..., 1:]).mean(-1)


def build(source: str, settings: dict[str, Any], dtype: torch.dtype = torch.float32) -> Method:
    """`source` is a Python file, or the name of one in `methods`. It defines one `Method`."""
    if source.endswith(".py"):
        names = runpy.run_path(source, run_name="own_method")
    else:
        names = vars(importlib.import_module(f"{__package__}.methods.{source}"))
    kind = class_in(names, Method, source)
    try:
        method = kind(**settings)
    except TypeError as error:
        raise FileError(source, f"does not take the settings {settings} ({error})") from error
    method.dtype = dtype
    return method
