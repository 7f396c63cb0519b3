"""Figures 3 and 5 as a number: distances within a task, as a share of those between tasks."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from replication.claims import bootstrap, figures, tables
from replication.learning.noise import generator
from replication.muml.coherence import Distances, draw
from replication.muml.names import corpus_title


def permutation_p(distances: Distances, resamples: int) -> float:
    """How often items dealt to tasks at random lie as close together as the real tasks' do.

    Distances that share an item are not independent, so it is the items that are permuted.
    """
    rng, members = generator(0, "permutations"), distances.members
    dealt = (rng.permutation(members.size).reshape(members.shape) for _ in range(resamples))
    by_chance = np.array([replace(distances, members=x).within().mean() for x in dealt])
    return float(1 + (by_chance <= distances.within().mean() + 1e-12).sum()) / (1 + resamples)


def run(
    tokens: dict[str, str],
    table: str,
    readable: str,
    png: str,
    pdf: str,
    *,
    drawn: dict[str, dict[str, Any]],
    resamples: int,
) -> None:
    rows, scales = [], {experiment: how["scale"] for experiment, how in drawn.items()}
    for experiment, how in drawn.items():
        title = corpus_title(experiment, how["scale"]) + (" pieces" if how["notes"] else " genres")
        style = draw(tokens[experiment], how["items"], how["notes"], how["seed"])
        for feature, values in style.items():
            distances = Distances.of(values, how["items"])
            within = bootstrap.mean(distances.within().mean(axis=1), resamples)
            between = bootstrap.mean(distances.between().mean(axis=1), resamples)
            rows.append(
                {"corpus": experiment, "feature": feature}
                | (within / between).row()
                | {"p": permutation_p(distances, resamples), "tasks": len(distances.members)}
                | {"scale": how["scale"], "Tasks": title}
            )
    frame = pd.DataFrame(rows)

    cell = tables.with_interval(frame, digits=2) + frame["p"].map(", p = {:.4f}".format)
    shown = frame.assign(cell=cell, Feature=frame["feature"]).pivot_table(
        "cell", "Feature", "Tasks", aggfunc="first", sort=False
    )
    tables.write(
        frame.drop(columns="Tasks"),
        shown.reset_index(),
        table,
        readable,
        title="Audit 6: how coherent the tasks are",
        note="Mean distance within a task over mean distance between tasks: 1 is no coherence. The "
        f"95% intervals resample tasks. p is one-sided, from {resamples:,} permutations of the "
        "songs' or windows' labels.",
        scales=scales,
    )
    with figures.drawing(png, pdf, 2.8, scales) as figure:
        axes = figure.subplots()
        label = "Distance within tasks, as a share of distance between them"
        figures.intervals(axes, frame, "feature", "Tasks", label, null=1)
        figures.shared_legend(figure, axes)
