"""Gives Encore's models and the stock ones the same dropout, so that their results can be equal."""

import torch
from torch import Tensor, nn

from benchmarks.stock_models import StockLSTM, stock
from replication.learning.layers import Weights
from replication.learning.noise import Masks
from replication.muml.sec4_models import LSTM, Transformer


class SameMasks(Masks):
    """One pattern for each place, time and unit, whatever the task, window or pass."""

    def __init__(self, model: LSTM | Transformer, length: int, device: str = "cpu") -> None:
        self.model, self.length = model, length
        chance = torch.rand(
            model.mask_shape(1, 1, length), generator=torch.Generator().manual_seed(0)
        )
        self.pattern = (chance >= model.dropout).to(device, torch.uint8)

    def draw(self, *shape: int) -> Tensor:
        windows = shape[-2] // self.length
        if isinstance(self.model, LSTM):  # its rows are in order of time, then window
            return self.pattern.repeat_interleave(windows, dim=-2).expand(shape)
        return self.pattern.tile(windows, 1).expand(shape)

    def stock(self, weights: Weights) -> nn.Module:
        module = stock(self.model, weights)
        scaled = self.pattern.to(weights["token.weight"]) / (1 - self.model.dropout)
        if isinstance(module, StockLSTM):
            module.masks = scaled
        else:
            for block, masks in zip(module.get_submodule("blocks").children(), scaled, strict=True):
                block.drops = nn.ModuleList(_Masked(mask) for mask in masks)
        return module


class _Masked(nn.Module):
    def __init__(self, mask: Tensor) -> None:
        super().__init__()
        self.mask = mask

    def forward(self, x: Tensor) -> Tensor:
        return x * self.mask
