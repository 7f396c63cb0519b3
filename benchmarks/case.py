"""What a benchmark is given, and what it is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Music:
    files: dict[Path, str]  # each with its encoding
    episodes: np.ndarray  # (task, window, token)


@dataclass(frozen=True)
class Case:
    ours: Callable[[], object]
    baseline: Callable[[], object]
    error: Callable[[], float]  # between the two results
    tolerance: float
    flops: float = 0  # in the model's matrix products, as the baseline has them
    baseline_share: float = 1  # of our work that one call of the baseline does


def relative_error(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> float:
    a, b = (torch.cat([grad.flatten() for grad in grads]) for grads in (ours, theirs))
    return float((a - b).norm() / b.norm())
