"""Measures one trained method with other numbers of support windows, on the same queries."""

import numpy as np
import torch

from replication import command
from replication.files import load_arrays, save_arrays
from replication.leaderboard.choices import as_text, from_text, grid
from replication.leaderboard.tasks import tasks_of
from replication.leaderboard.trial import Protocol, Trial
from replication.learning.compute import Runtime


def measure(
    tokens: str,
    checkpoint: str,
    measured: str,
    output: str,
    shots: list[int],
    config: Protocol,
    runtime: Runtime,
    file: str | None = None,
) -> None:
    """Fewer windows bear smaller steps, so `rate` is chosen again for each number."""
    trial, main = Trial(tokens, checkpoint, output, config, runtime, file), load_arrays(measured)
    chosen = from_text(str(main["choice"]), config.choices)
    candidates = [
        chosen | x for x in grid({k: x for k, x in config.choices.items() if k == "rate"})
    ]
    tasks, found = tasks_of(trial.corpus, "test", config.episode), {}
    with trial.work, torch.no_grad():
        for count in set(shots) - {config.episode.support}:
            choice = trial.choose(candidates, count)
            _, support, query = trial.drawn(tasks, config.test_episodes, count)
            found[count] = trial.nll(trial.method(choice), support, query), as_text(choice)
        found[config.episode.support] = main["own"], as_text(chosen)
        nll, choices = zip(*(found[count] for count in sorted(found)), strict=True)
        save_arrays(output, shots=sorted(found), by_shots=np.stack(nll), choice_by_shots=choices)


if __name__ == "__main__":
    command.main(measure)
