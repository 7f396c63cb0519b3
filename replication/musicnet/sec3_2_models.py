"""Section 3.2: Thickstun et al.'s five models, from a window of raw audio to a score per pitch."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from replication.corpora.recordings import PITCHES
from replication.learning.checkpoints import Checkpoint
from replication.learning.fast.linear import matmul
from replication.learning.gradients import Gradient
from replication.musicnet.convolution import BLOCK, convolve, filter_spectra

HOP = 512  # samples between the windows that are scored
TILES_AT_ONCE = {"cpu": 128, "cuda": 4096}  # of a convolution's outputs
LEAST_FOR_BFLOAT16 = 32  # windows: for fewer, casting the weights costs more than it saves


@dataclass(frozen=True)
class ModelConfig:
    window: int
    units: int
    taps: int
    stride: int = 0  # of the filters over the window, if they are shorter than it
    pool: int = 1  # positions in a mean. Several pools overlap by half
    pools: int = 1

    @property
    def shapes(self) -> dict[str, tuple[int, int]]:
        return {"w": (self.taps, self.units), "beta": (self.pools * self.units, PITCHES)}

    @property
    def positions(self) -> int:
        """Of the filters, as far as the pools reach."""
        return self.pool + (self.pools - 1) * self.pool // 2


class Model(nn.Module):
    """Filters `w`, (tap, unit), then a linear map `beta`, (pool * unit, pitch), with no biases."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.w, self.beta = (nn.Parameter(1e-6 * torch.randn(x)) for x in config.shapes.values())

    @classmethod
    def of(cls, trained: Checkpoint) -> "Model":
        model = cls(MODELS[trained.config["musicnet_model"]])
        model.load_state_dict(trained.weights, assign=True)
        return model

    @torch.no_grad()
    def forward(self, windows: Tensor) -> Tensor:
        """(window, sample) to (window, pitch), in float32."""
        first = self._first_layer(self.w, torch.float32)
        return torch.cat([self._scores(first, self.beta, x) for x in self._parts(windows)])

    @torch.enable_grad()
    def gradient(self, windows: Tensor, labels: Tensor, dtype: torch.dtype) -> Gradient:
        """Of half the squared error, summed over windows and pitches."""
        dtype = dtype if self.config.stride or len(windows) >= LEAST_FOR_BFLOAT16 else torch.float32
        w = self.w.detach().requires_grad_()
        whole = self._first_layer(w, dtype)
        first, beta = (x.detach().requires_grad_() for x in (whole, self.beta.to(dtype)))
        # Each part's activations are freed before the next, and the filters transformed once.
        loss, sums = windows.new_zeros(()), list[Tensor]()
        for part, truth in zip(self._parts(windows), self._parts(labels), strict=True):
            error = (self._scores(first, beta, part) - truth).square().sum() / 2
            grads = torch.autograd.grad(error, [first, beta])
            sums = list(map(Tensor.add_, sums, grads)) if sums else [x.float() for x in grads]
            loss += error.detach()
        grad = (
            torch.autograd.grad(whole, w, sums[0].to(dtype))[0] if self.config.stride else sums[0]
        )
        return loss, [grad, sums[1]]

    def _parts(self, rows: Tensor) -> Iterator[Tensor]:
        tiles = -(-self.config.positions // BLOCK)
        return iter(
            rows.split(
                TILES_AT_ONCE[rows.device.type] // tiles if self.config.stride else len(rows)
            )
        )

    def _first_layer(self, w: Tensor, dtype: torch.dtype) -> Tensor:
        return filter_spectra(w, self.config.stride, dtype) if self.config.stride else w.to(dtype)

    def _scores(self, first: Tensor, beta: Tensor, windows: Tensor) -> Tensor:
        x = windows / (windows.norm(dim=1, keepdim=True) + 1e-5)
        if not self.config.stride:
            hidden = matmul(x.to(first.dtype), first).relu().log1p()
        else:
            hidden = convolve(x, first, self.config.stride, self.config.positions).relu().log1p()
            if self.config.pools == 1:
                hidden = hidden.mean(0)
            else:
                halves = hidden.unflatten(0, (-1, self.config.pool // 2)).mean(1)
                halves = halves.permute(1, 2, 0, 3).flatten(1, 2)
                hidden = (halves[:, :-1] + halves[:, 1:]) / 2
        return (hidden.flatten(1) @ beta).float()


MODELS = {
    1: ModelConfig(window=2048, units=2500, taps=2048),
    2: ModelConfig(window=2048, units=500, taps=2048),
    3: ModelConfig(window=16_384, units=500, taps=16_384),
    4: ModelConfig(window=2148, units=500, taps=2048, stride=2, pool=51),
    5: ModelConfig(window=16_384, units=500, taps=2048, stride=8, pool=16, pools=223),
}
