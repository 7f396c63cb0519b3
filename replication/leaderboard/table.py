"""From each method's measurements to the leaderboard."""

from typing import Any

import numpy as np
import pandas as pd

from replication import command
from replication.claims import bootstrap, figures, tables
from replication.claims.outputs import Outputs
from replication.files import load_arrays
from replication.learning.checkpoints import Checkpoint
from replication.music.copying import Copies, copied_share
from replication.music.overlap import style_overlap
from replication.music.token_style import decoded, style_of

LEAST_COPY = 8  # notes
Measured = dict[str, np.ndarray]


def write(
    measured: dict[str, str],
    checkpoints: dict[str, str],
    out: Outputs,
    resamples: int,
    support: int,
    task: str,
) -> None:
    found = {name: load_arrays(path) for name, path in measured.items()}
    frame = pd.DataFrame(
        {"method": name}
        | likelihood(found[name], found.get("muml_maml"), resamples)
        | style(found[name], "written", resamples)
        | _cost(Checkpoint.load(checkpoints[name]))
        | {"chosen": str(found[name]["choice"]), "corpus": str(found[name]["corpus"])}
        for name in found
    ).sort_values("nll", ignore_index=True)
    first = next(iter(found.values()))
    real = style(first, "references", resamples)
    frame["real_copied"] = real["copied"]

    def interval(name: str) -> pd.Series:
        bounds = {f"{name}_{end}": end for end in ("ci_low", "ci_high")}
        return tables.with_interval(frame.rename(columns=bounds), name)

    shown = pd.DataFrame(
        {
            "Method": frame["method"],
            "NLL": interval("nll"),
            "No support": frame["zero_shot_nll"].map(tables.number),
            "Other support": frame["other_nll"].map(tables.number),
            "Gain": interval("gain"),
            "Overlap": interval("overlap"),
            "Copied": frame["copied"].map("{:.1%}".format),
            "Parameters": frame["parameters"].map("{:,}".format),
            "Windows": frame["training_windows"].map("{:,}".format),
            "Minutes": (frame["train_s"] / 60).map("{:.0f}".format) + " (" + frame["device"] + ")",
        }
    )
    note = (
        f"Nats per token on {first['own'].size:,} query windows of {first['corpus']}'s test "
        f"split, with {support} support windows that never overlap them, dropout off, "
        "one seed. Intervals are 95%, over works. The gain is against the better of no support "
        f"and another {task}'s. Overlap is that of Table 5, of windows written from "
        f"the support set alone. Copied is the share of their notes in a run of {LEAST_COPY} or "
        f"more with the intervals of a support window; real windows have {real['copied']:.1%}. "
        "Windows and minutes are those of training."
    )
    tables.write(frame, shown, out, title="Leaderboard", note=note)

    labels = {"nll": "NLL (nats per token)", "gain": "Gain from the support", "overlap": "Overlap"}
    with figures.drawing(out, 0.9 + 0.25 * len(frame)) as figure:
        for axes, name in zip(figure.subplots(1, 3, sharey=True), labels, strict=True):
            columns = {name: "value", f"{name}_ci_low": "ci_low", f"{name}_ci_high": "ci_high"}
            null = 0 if name == "gain" else None
            figures.intervals(
                axes, frame.rename(columns=columns), "method", "corpus", labels[name], null
            )


def likelihood(found: Measured, reference: Measured | None, resamples: int) -> dict[str, float]:
    """All resamples are of the same works, so every difference is paired."""

    def mean(nll: np.ndarray) -> bootstrap.Estimate:
        return bootstrap.mean(nll.ravel(), resamples, found["titles"].ravel())

    own, none, other = (mean(found[name]) for name in ("own", "none", "other"))
    better = bootstrap.Estimate(
        min(none.value, other.value), np.minimum(none.resampled, other.resampled)
    )
    row = _named("nll", own) | {"zero_shot_nll": none.value, "other_nll": other.value}
    row |= _named("gain", better - own)
    return row | (_named("below_muml", mean(reference["own"]) - own) if reference else {})


def style(found: Measured, which: str, resamples: int) -> dict[str, float]:
    encoding, overlaps, shares = str(found["encoding"]), [], []
    episodes = zip(found[which], found["references"], found["supports"], strict=True)
    for windows, references, supports in episodes:
        by_feature = style_overlap(style_of(windows, encoding), style_of(references, encoding))
        overlaps.append(np.mean(list(by_feature.values())))
        copies = Copies([decoded(window, encoding).pitch for window in supports])
        lengths = [copies.lengths(decoded(window, encoding).pitch) for window in windows]
        shares.append(copied_share(np.concatenate(lengths), LEAST_COPY))
    overlap = bootstrap.mean(overlaps, resamples, found["written_titles"])
    return _named("overlap", overlap) | {"copied": float(np.mean(shares))}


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


def _named(name: str, estimate: bootstrap.Estimate) -> dict[str, float]:
    row = estimate.row(name)
    return {key if key == name else f"{name}_{key}": value for key, value in row.items()}


if __name__ == "__main__":
    command.main(write)
