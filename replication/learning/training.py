"""The training loop: descent, validation, and resuming where a killed run stopped."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from replication.errors import EncoreError, FileError
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.gradients import Gradient
from replication.learning.layers import Weights
from replication.learning.optimizer import Descent, Optimizer
from replication.progress import OutOfTime, Progress, label_of
from replication.version import commit
from replication.workflow.job import resume_path

log = logging.getLogger(__name__)
SAVE_EVERY_SECONDS = 30


def train(
    start: Checkpoint,
    gradient: Callable[[Weights, int], Gradient],
    validate: Callable[[Weights], float],
    *,
    steps: int,
    descent: Descent,
    validate_every: int,
    compute: Compute,
    output: str | Path,
    label: str,
    deadline: float | None = None,
) -> Checkpoint:
    """Trains from `start`, or from an interrupted run of the same config, and saves the result.

    `gradient(weights, step)` must take its data and its noise from the step number alone. That is
    what lets a resumed run end on the same weights as an unbroken one.
    """
    unfinished = resume_path(output)
    state = _resume(unfinished, start.config, compute.device) if unfinished.exists() else start
    weights = {name: weight.to(compute.device, copy=True) for name, weight in state.weights.items()}
    optimizer = Optimizer(weights, descent, state.optimizer)
    history, step, code = list(state.history), state.step, commit()
    began = saved = time.monotonic()

    def snapshot() -> Checkpoint:
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise _diverged(label, step)
        seconds = round(time.monotonic() - began, 1)
        run = compute.describe() | {"steps": step - state.step, "seconds": seconds, "commit": code}
        return Checkpoint(
            state.config, weights, step, history, [*state.runs, run], optimizer.state()
        )

    log.info("%s: steps %d to %d on %s", label, step, steps, compute)
    progress = Progress(label, steps, step, deadline)
    try:
        for _ in progress:
            loss, slopes = gradient(weights, step)
            optimizer.step(slopes, descent.share(step, steps))
            step += 1
            if step % validate_every == 0 or step == steps:
                nll = validate(weights)
                if not math.isfinite(nll):
                    raise _diverged(label, step)
                history.append({"step": step, "batch_nll": loss.item(), "validation_nll": nll})
                progress.note = f"validation loss {nll:.3f}"
                log.debug("step %d: batch loss %.4f, validation loss %.4f", step, loss, nll)
            if time.monotonic() - saved > SAVE_EVERY_SECONDS:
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


def as_configured(
    start: Checkpoint,
    gradient: Callable[[Weights, int], Gradient],
    validate: Callable[[Weights], float],
    compute: Compute,
    output: str | Path,
    deadline: float | None,
) -> Checkpoint:
    """`train`, for a config that gives `steps`, `descent` and `validate_every`."""
    return train(
        start,
        gradient,
        validate,
        steps=start.config["steps"],
        descent=Descent(**start.config["descent"]),
        validate_every=start.config["validate_every"],
        compute=compute,
        output=output,
        label=label_of(output),
        deadline=deadline,
    )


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
