"""Continuing many windows at once, each task with its own weights."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call

from replication.learning.cache import KeyValueCache
from replication.learning.params import Params, map_tasks


@torch.inference_mode()
def continue_windows(
    model: nn.Module,
    params: Params,
    primes: Tensor,
    uniforms: Tensor,
    cached: bool = True,
    context: tuple[int, int] | None = None,
) -> Tensor:
    """Draws a token at temperature 1 for each of `uniforms`, (task, window, new token).

    With `cached`, the model must take a `KeyValueCache`, and any dropout masks of a token are
    drawn once. Without, the whole prefix runs again for every token, with new masks. With a
    `context` of (length, stride), only its last tokens do, from a multiple of the stride.
    """

    def one_task(params: Params, primes: Tensor, uniforms: Tensor) -> Tensor:
        cache = KeyValueCache(primes.shape[-1] + uniforms.shape[-1])

        def next_logits(tokens: Tensor) -> Tensor:
            if context and (excess := tokens.shape[1] - context[0]) > 0:
                tokens = tokens[:, math.ceil(excess / context[1]) * context[1] :]
            inputs = (tokens[:, cache.length :], cache) if cached else (tokens,)
            return functional_call(model, dict(params), inputs)[:, -1]

        return sample_tokens(next_logits, primes, uniforms)

    return map_tasks(one_task, params, primes, uniforms)


def sample_tokens(
    next_logits: Callable[[Tensor], Tensor], primes: Tensor, uniforms: Tensor
) -> Tensor:
    """One new token for each uniform draw. `next_logits` is given all the tokens so far."""
    tokens = primes.long()
    for uniform in uniforms.unbind(-1):
        tokens = torch.cat([tokens, draw(next_logits(tokens), uniform)[..., None]], dim=-1)
    return tokens[..., primes.shape[-1] :]


def nucleus(logits: Tensor, top_p: float) -> Tensor:
    """Keeps the likeliest tokens until their probability reaches `top_p` (Holtzman et al. 2020)."""
    ranked, order = logits.softmax(-1).sort(dim=-1, descending=True, stable=True)
    beyond = ranked.cumsum(-1) - ranked >= top_p
    return logits.masked_fill(beyond.scatter(-1, order, beyond), -torch.inf)


def draw(logits: Tensor, uniforms: Tensor) -> Tensor:
    """Inverse transform sampling: a token for each uniform draw from [0, 1)."""
    bounds = logits.softmax(-1).cumsum(-1)
    # Measured against the sum as it was rounded, a token of probability 0 is never drawn.
    return (bounds <= uniforms[..., None] * bounds[..., -1:]).sum(-1)
