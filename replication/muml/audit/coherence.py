"""Figures 3 and 5 as a number: distances within a task, as a share of those between tasks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from replication import command
from replication.claims import bootstrap, figures, tables
from replication.claims.outputs import Outputs
from replication.corpora.tokens import Corpus
from replication.learning.randomness import generator
from replication.muml.distances import Distances
from replication.muml.names import corpus_title
from replication.muml.sec6_lakh_results import genre_distances
from replication.muml.sec8_maestro_results import piece_distances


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
    out: Outputs,
    items: dict[str, int],
    notes: int,
    seed: int,
    resamples: int,
) -> None:
    genres = genre_distances(Corpus.load(tokens["lakh"]), items["lakh"], seed)
    pieces = piece_distances(Corpus.load(tokens["maestro"]), items["maestro"], notes, seed)
    rows = []
    for experiment, kind, by_feature in (("lakh", "genres", genres), ("maestro", "pieces", pieces)):
        title = f"{corpus_title(experiment, out.scales[experiment])} {kind}"
        for feature, distances in by_feature.items():
            within = bootstrap.mean(distances.within().mean(axis=1), resamples)
            between = bootstrap.mean(distances.between().mean(axis=1), resamples)
            rows.append(
                {"corpus": experiment, "feature": feature}
                | (within / between).row()
                | {"p": permutation_p(distances, resamples), "tasks": len(distances.members)}
                | {"scale": out.scales[experiment], "Tasks": title}
            )
    frame = pd.DataFrame(rows)

    cell = tables.with_interval(frame, digits=2) + frame["p"].map(", p = {:.4f}".format)
    shown = frame.assign(cell=cell, Feature=frame["feature"]).pivot_table(
        "cell", "Feature", "Tasks", aggfunc="first", sort=False
    )
    tables.write(
        frame.drop(columns="Tasks"),
        shown.reset_index(),
        out,
        title="Audit 6: how coherent the tasks are",
        note="Mean distance within a task over mean distance between tasks: 1 is no coherence. The "
        f"95% intervals resample tasks. p is one-sided, from {resamples:,} permutations of the "
        "songs' or windows' labels.",
    )
    with figures.drawing(out, 2.8) as figure:
        axes = figure.subplots()
        label = "Distance within tasks, as a share of distance between them"
        figures.intervals(axes, frame, "feature", "Tasks", label, null=1)
        figures.shared_legend(figure, axes)


if __name__ == "__main__":
    command.main(run)
