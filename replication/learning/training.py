"""The training loop: optimisation, validation, and resuming where a killed run stopped."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from replication.configs import to_plain
from replication.errors import EncoreError, FileError
from replication.files import resume_path
from replication.learning import resuming
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.gradients import Gradient
from replication.learning.optimizer import Optimizer, OptimizerConfig
from replication.learning.params import Params
from replication.learning.randomness import generator, next_seed
from replication.learning.seeding import seeded
from replication.progress import OutOfTime, Progress, label_of
from replication.version import commit

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """Subclasses add all else that decides the weights, such as `descent`, an `OptimizerConfig`."""

    seed: int
    steps: int
    compute: ComputeConfig

    def checkpoint(self, params: Params, **more: Any) -> Checkpoint:
        """The state before the first step. `more` describes the data."""
        return Checkpoint(to_plain(self) | more, dict(params))


def train(
    start: Checkpoint,
    gradient: Callable[[Params, int], Gradient],
    validate: Callable[[Params], float],
    compute: Compute,
    runtime: Runtime,
    output: str | Path,
) -> Checkpoint:
    """Trains from `start`, or from an interrupted run of the same config, and saves the result.

    `gradient(params, step)` must take its data from the step number alone, as dropout does. That
    is what lets a resumed run end on the same weights as an unbroken one.
    """
    if Path(output).exists():
        raise FileError(output, "exists, and a finished checkpoint is never replaced")
    unfinished, label, steps = resume_path(output), label_of(output), start.config["steps"]
    state = _resume(unfinished, start.config, compute.device) if unfinished.exists() else start
    params = {name: param.to(compute.device, copy=True) for name, param in state.weights.items()}
    schedule = OptimizerConfig(**start.config["descent"])
    optimizer = Optimizer(params, schedule, state.optimizer, compute.workers)
    history, step, code = list(state.history), state.step, commit()
    began = saved = time.monotonic()

    def snapshot() -> Checkpoint:
        if not all(param.isfinite().all() for param in params.values()):
            raise _diverged(label, step)
        seconds = round(time.monotonic() - began, 1)
        run = compute.describe() | {"steps": step - state.step, "seconds": seconds, "commit": code}
        runs = [*state.runs, run]
        return Checkpoint(state.config, params, step, history, runs, optimizer.state())

    log.info("%s: steps %d to %d on %s", label, step, steps, compute)
    progress = Progress(label, steps, step)
    try:
        for _ in progress:
            with seeded(next_seed(generator(start.config["seed"], "dropout", step))):
                loss, grads = gradient(params, step)
            optimizer.step(grads, schedule.rate_factor(step, steps))
            step += 1
            if step % runtime.validate_every == 0 or step == steps:
                nll = validate(params)
                if not math.isfinite(nll):
                    raise _diverged(label, step)
                history.append({"step": step, "batch_nll": loss.item(), "validation_nll": nll})
                progress.note = f"validation loss {nll:.3f}"
                log.debug("step %d: batch loss %.4f, validation loss %.4f", step, loss, nll)
            if time.monotonic() - saved > resuming.SAVE_EVERY_SECONDS:
                snapshot().save(unfinished)
                saved = time.monotonic()
    except OutOfTime:
        if step > state.step:
            snapshot().save(unfinished)
        raise
    finished = replace(snapshot(), optimizer={})
    finished.save(output)
    unfinished.unlink(missing_ok=True)
    return finished


def _resume(path: Path, config: dict, device: str) -> Checkpoint:
    try:
        state = Checkpoint.load(path, device)
    except FileError as error:
        raise EncoreError(f"{error}. Delete it to train from the start.") from error
    changed = [key for key in config | state.config if config.get(key) != state.config.get(key)]
    if changed:
        cause = f"was trained with a different {', '.join(changed)}"
        raise FileError(path, f"{cause}. Delete it to train from the start.")
    return state


def _diverged(label: str, step: int) -> EncoreError:
    return EncoreError(f"{label}: the loss is not finite by step {step}; lower the learning rate")
