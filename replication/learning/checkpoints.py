"""Checkpoints: safetensors files that say what they are. docs/formats.md lists the fields."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor

from replication.errors import FileError
from replication.files import atomic, digest
from replication.learning.headers import FORMAT, read_arrays

DESCRIBED = ("config", "step", "history", "runs")


@dataclass
class Checkpoint:
    config: dict[str, Any]
    weights: dict[str, Tensor]
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    # One entry for each stretch of training: its device, versions, steps and seconds.
    runs: list[dict[str, Any]] = field(default_factory=list)
    # Only unfinished training has one.
    optimizer: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: str | Path) -> None:
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group in ("weights", "optimizer")
            for name, tensor in getattr(self, group).items()
        }
        metadata = {"format": FORMAT, "digest": _digest(tensors)}
        metadata |= {name: getattr(self, name) for name in DESCRIBED}
        metadata["order"] = list(tensors)
        with atomic(path) as scratch:
            scratch.write_bytes(save(tensors, {k: json.dumps(v) for k, v in metadata.items()}))

    @classmethod
    def load(cls, path: str | Path, device: str = "cpu") -> "Checkpoint":
        header, arrays = read_arrays(path)
        groups: dict[str, Any] = {
            group: {name: torch.from_numpy(x).to(device, copy=True) for name, x in own.items()}
            for group, own in arrays.items()
        }
        return cls(**{name: header[name] for name in DESCRIBED}, **groups)

    def check_tokens(self, digest: str, path: str, tokens: str) -> None:
        """That this checkpoint, at `path`, was trained on the token file of that digest."""
        if self.config["tokens"] != digest:
            raise FileError(path, f"was trained on other tokens than those in {tokens}")


def _digest(tensors: dict[str, Tensor]) -> str:
    return digest(*(tensor.numpy().tobytes() for tensor in tensors.values()))
