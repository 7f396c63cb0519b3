"""Reduces one method's measurements to the numbers of its row. They hold no music, so the
repository can keep them."""

from typing import Any

import numpy as np

from replication import command
from replication.files import load_arrays, save_arrays
from replication.leaderboard.choices import from_text, on_edge
from replication.learning.checkpoints import Checkpoint
from replication.music.copying import Copies, copied_share
from replication.music.overlap import style_overlap
from replication.music.token_style import decoded, style_of
from replication.version import commit

LEAST_COPY = 8  # notes
KEPT = ["own", "none", "other", "titles", "written_titles", "choice", "corpus"]


def write(
    measured: str, by_shots: str, checkpoint: str, output: str, choices: dict[str, list[Any]]
) -> None:
    found = load_arrays(measured)
    save_arrays(
        output,
        **{name: found[name] for name in KEPT},
        **load_arrays(by_shots),
        **_cost(Checkpoint.load(checkpoint)),
        overlap=overlaps(found),
        copied=copied(found, "written"),
        real_copied=copied(found, "references"),
        on_edge=on_edge(from_text(str(found["choice"]), choices), choices),
        commit=commit(),
    )


def overlaps(found: dict[str, np.ndarray]) -> np.ndarray:
    """For each episode, the mean overlap of the written windows' features with the real ones'."""
    encoding, means = str(found["encoding"]), []
    for windows, references in zip(found["written"], found["references"], strict=True):
        by_feature = style_overlap(style_of(windows, encoding), style_of(references, encoding))
        means.append(np.mean(list(by_feature.values())))
    return np.array(means)


def copied(found: dict[str, np.ndarray], which: str) -> float:
    """The share of those windows' notes that lie in a long run from the support set."""
    encoding, shares = str(found["encoding"]), []
    for windows, supports in zip(found[which], found["supports"], strict=True):
        copies = Copies([decoded(window, encoding).pitch for window in supports])
        lengths = [copies.lengths(decoded(window, encoding).pitch) for window in windows]
        shares.append(copied_share(np.concatenate(lengths), LEAST_COPY))
    return float(np.mean(shares))


def _cost(trained: Checkpoint) -> dict[str, Any]:
    config = trained.config
    episode = config.get("episode") or {"support": 0, "query": 1}
    return {
        "parameters": sum(weight.numel() for weight in trained.weights.values()),
        "training_windows": trained.step
        * config["batch"]
        * (episode["support"] + episode["query"]),
        "train_s": sum(run["seconds"] for run in trained.runs),
        "device": "+".join(dict.fromkeys(run["device"] for run in trained.runs)),
    }


if __name__ == "__main__":
    command.main(write)
