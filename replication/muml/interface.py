"""A trained model from Python: adapt it, score music with it, and sample from it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from replication.errors import EncoreError, FileError
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.engines import ENGINES, FastEngine, HigherEngine
from replication.learning.params import Params, per_task, trainable
from replication.learning.randomness import generator
from replication.learning.sampling import continue_windows
from replication.muml import models
from replication.muml.sec4_models import ROLES, VOCABULARY
from replication.music.encodings import encode_file
from replication.music.midi import write_midi
from replication.music.token_style import decoded

Music = str | Path | Sequence[str | Path] | np.ndarray  # MIDI files, or (window, token)
WINDOWS_AT_ONCE = 16


@dataclass(frozen=True)
class Model:
    """Dropout is always off. `adapt` gives a new model, and leaves this one as it is."""

    encoding: str
    notes: int  # in a window
    params: Params  # with a task axis of one
    engine: FastEngine | HigherEngine
    compute: Compute

    def windows(self, music: Music) -> np.ndarray:
        """Each file is cut into whole windows, as an array of (window, token)."""
        files = [music] if isinstance(music, str | os.PathLike) else music
        if len(files) and all(isinstance(x, str | os.PathLike) for x in files):
            return np.concatenate([self._cut(file) for file in files])
        tokens = np.atleast_2d(np.asarray(music))
        if (
            tokens.ndim != 2
            or tokens.shape[1] < 2
            or not len(tokens)
            or tokens.dtype.kind not in "iu"
        ):
            raise EncoreError("give MIDI files, or whole numbers in the shape (window, token)")
        if tokens.min() < 0 or tokens.max() >= VOCABULARY:
            raise EncoreError(f"tokens run from 0 to {VOCABULARY - 1}")
        return tokens

    def adapt(self, support: Music, rate: float = 0.1, steps: int = 3) -> "Model":
        """Steps of SGD on the mean NLL of all the support windows."""
        parts, params = self._parts(support), self.params
        total = sum(part.shape[1] for part in parts)
        for _ in range(steps):
            # A step on all windows is the weighted mean of the steps on each part.
            moved = dict(params)
            for part in parts:
                for name, end in self.engine.sgd_step(params, part, rate).items():
                    moved[name] = moved[name] + (end - params[name]) * (part.shape[1] / total)
            params = moved
        if not all(param.isfinite().all() for param in params.values()):
            raise EncoreError(f"adapting at a rate of {rate} diverged; lower it")
        return replace(self, params=params)

    @torch.no_grad()
    def score(self, music: Music) -> np.ndarray:
        """Each window's NLL, in nats per token, of all but its first token."""
        return (
            torch.cat([self.engine.nll(self.params, x)[0] for x in self._parts(music)])
            .cpu()
            .numpy()
        )

    def sample(self, primes: Music, notes: int = 40, seed: int = 0) -> np.ndarray:
        """So many new notes after each window, at temperature 1, as (window, token)."""
        if notes < 1 or (windows := self.windows(primes)).shape[1] % ROLES:
            raise EncoreError("sampling needs primes of whole notes, and at least one new note")
        new, rng, context = [], generator(seed, "sample"), (ROLES * self.notes - 1, ROLES)
        for part in self._parts(windows):
            uniforms = self.compute.tensor(rng.random((*part.shape[:2], ROLES * notes), np.float32))
            new.append(
                continue_windows(self.engine.model, self.params, part, uniforms, False, context)
            )
        return torch.cat(new, 1)[0].cpu().numpy()

    def write_midi(self, tokens: np.ndarray, path: str | Path) -> None:
        """Writes the windows one after another."""
        write_midi(decoded(self.windows(tokens), self.encoding), path)

    def _cut(self, file: str | Path) -> np.ndarray:
        triples = encode_file(file, self.encoding)
        if len(triples) < self.notes:
            raise FileError(file, f"has {len(triples)} notes, and a window needs {self.notes}")
        return triples[: len(triples) // self.notes * self.notes].reshape(-1, ROLES * self.notes)

    def _parts(self, music: Music) -> Sequence[Tensor]:
        return self.compute.tensor(self.windows(music))[None].split(WINDOWS_AT_ONCE, 1)


def load_model(path: str | Path, source: str | Path | None = None, device: str = "cpu") -> Model:
    """Opens a checkpoint of MuML's training. A model of your own needs its file as `source`."""
    saved, compute = Checkpoint.load(path), Compute()
    if device != "cpu":  # on a CPU, the caller's threads and allocator are left as they are
        compute = Compute.start(Runtime(device), ComputeConfig("float32", compile=False))
    module = models.trained(saved, str(path), str(source) if source else None)
    module, notes = module.to(compute.device).eval(), saved.config["notes"]
    engine = ENGINES[models.engine_of(module, notes, "fast", compute)](module, compute)
    return Model(saved.config["encoding"], notes, per_task(trainable(module), 1), engine, compute)
