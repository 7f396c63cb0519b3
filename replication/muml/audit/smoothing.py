"""Why does our Figure 5 separate less than the paper's?

That one has a few dozen grey curves and a comb for TP, which suggests many windows of few pieces.
"""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from replication import command
from replication.claims import figures, tables
from replication.claims.outputs import Outputs
from replication.corpora.tokens import Corpus
from replication.learning.randomness import generator
from replication.muml.distances import Distances, shown_range
from replication.muml.sec7_maestro_setup import PieceTasks
from replication.music.token_style import style_of

MANY, FEW, DRAWS = 100, 32, 20  # windows of a piece, pieces, and draws of those pieces
PAPER = {"peak within": 0.21, "peak between": 0.15}  # read from its Figure 5(a)


def run(tokens: str, out: Outputs, items: int, notes: int, seed: int) -> None:
    corpus, rng = Corpus.load(tokens), generator(seed, "smoothing")
    tasks = PieceTasks(corpus, corpus.split("test"), items, notes)
    count = len(tasks.names)
    few, many = (
        tasks.place(rng, np.arange(count)),
        tasks.anywhere_in(rng, tasks.pieces[:, None].repeat(MANY, 1)),
    )
    subsets = [rng.permutation(count)[:FEW] for _ in range(DRAWS)]
    rows = []
    for drawn in (few, many):
        windows = tasks.tokens(drawn).reshape(-1, 3 * notes)
        shifts = style_of(windows, corpus.encoding)["PS"].reshape(count, -1)
        draws = pd.DataFrame(_summary(shifts[subset]) for subset in subsets)
        rows += [
            {"windows": shifts.shape[1], "quantity": name, "value": values.mean()}
            | {"ci_low": values.quantile(0.025), "ci_high": values.quantile(0.975)}
            | {"reported": PAPER.get(name, np.nan), "scale": out.scale}
            for name, values in draws.items()
        ]
    frame = pd.DataFrame(rows)

    labelled = frame.assign(
        cell=tables.with_interval(frame), Design=frame["windows"].map("{} windows a piece".format)
    )
    paper = labelled.drop_duplicates("quantity").assign(Design="the paper's figure")
    paper = paper.assign(value=paper["reported"], ci_low=np.nan, ci_high=np.nan)
    both = pd.concat(
        [labelled, paper.assign(cell=paper["value"].map(lambda x: tables.number(x, 2)))]
    )
    tables.write(
        frame,
        both.pivot_table("cell", "Design", "quantity", aggfunc="first", sort=False).reset_index(),
        out,
        title="Audit 9: what sets the height of Figure 5's curves",
        note=f"For average pitch shift, in {DRAWS} draws of {len(subsets[0])} test pieces: the "
        "mean, and where 95% of the draws lie. Peaks are those of the red and the blue curve. The "
        "distance ratio is audit 6's, which needs no smoothing.",
    )
    with figures.drawing(out, 1.9) as figure:
        axes = figure.subplots()
        peaks = both[both["quantity"].isin(list(PAPER))]
        figures.intervals(axes, peaks, "Design", "quantity", "Peak density", null=None)
        figures.shared_legend(figure, axes)


def _summary(shifts: np.ndarray) -> dict[str, float]:
    """`shifts` is (piece, window)."""
    members = np.arange(shifts.size).reshape(shifts.shape)
    distances = Distances(squareform(pdist(shifts.reshape(-1, 1))), members)
    within, between = distances.within(), distances.between()
    inside, outside = distances.densities(shown_range(between))
    return {
        "peak within": inside.mean(axis=0).max(),
        "peak between": outside.max(),
        "distance ratio": within.mean() / between.mean(),
    }


if __name__ == "__main__":
    command.main(run)
