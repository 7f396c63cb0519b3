"""The network on PyTorch's tensors, for training."""

import torch
from torch import Tensor
from torch.nn import functional

from replication.fewshot.arrays import EPSILON, Operations
from replication.fewshot.network import POINTER, Network, Passages, Size
from replication.learning.fast.linear import linear
from replication.learning.maml import token_nll
from replication.learning.params import Params


class TorchOperations(Operations):
    xp = torch

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype

    def lowered(self, x: Tensor) -> Tensor:
        return x.to(self.dtype)

    def float32(self, x: Tensor) -> Tensor:
        return x.float()

    def linear(self, x: Tensor, weight: Tensor) -> Tensor:
        return linear(x, weight)

    def rms_norm(self, x: Tensor) -> Tensor:
        return functional.rms_norm(x.float(), x.shape[-1:], eps=EPSILON)

    def softmax(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def embedding(self, rows: Tensor, table: Tensor) -> Tensor:
        return functional.embedding(rows, table)

    def gather(self, x: Tensor, places: Tensor) -> Tensor:
        return x.gather(-1, places)


def torch_network(size: Size, weights: Params, dtype: torch.dtype = torch.float32) -> Network:
    return Network(size, weights, TorchOperations(dtype))


def mean_nll(network: Network, passages: Passages) -> Tensor:
    """Nats per token."""
    fields = zip(network(passages), passages.tokens.unbind(-1), strict=True)
    return torch.stack([token_nll(*field) for field in fields]).mean()


def initial_weights(size: Size) -> dict[str, Tensor]:
    """Each residual branch and each output starts as 0."""
    weights = {}
    for name, shape in size.shapes().items():
        if name.endswith("smear"):
            weights[name] = torch.linspace(-3, 3, size.heads)
        elif name.endswith("table"):
            # Many cues are summed, and must not drown what the blocks add.
            many = name == "cues.table" and size.echoes
            weights[name] = torch.randn(shape) * (0.02 if many else 0.05)
        elif name.endswith("pointer"):
            # Queries and keys start alike, so that the pointer first finds similar moments.
            weights[name] = (torch.randn(POINTER, size.width) * size.width**-0.5).repeat(2, 1)
        elif name.split(".")[1] in ("q", "k", "v", "up"):
            weights[name] = torch.randn(shape) * size.width**-0.5
        else:
            weights[name] = torch.zeros(shape)
    return weights
