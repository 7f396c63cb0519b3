"""Section 8: Tables 4 and 5 and Figures 4 and 5, on MAESTRO, by the methods of section 6."""

import numpy as np
import pandas as pd

from replication import command
from replication.claims import bootstrap
from replication.claims.outputs import Outputs
from replication.corpora.tokens import Corpus
from replication.learning.randomness import generator
from replication.muml import sec6_lakh_results as sec6
from replication.muml.distances import Distances
from replication.muml.samples import Samples
from replication.muml.sec6_lakh_results import BySeed
from replication.muml.sec7_maestro_setup import PieceTasks


def table4(
    nll: BySeed,
    checkpoints: BySeed,
    crossed: dict[str, str],
    reported: str,
    out: Outputs,
    resamples: int,
) -> None:
    """Section 8.1."""
    title = "Table 4: negative log-likelihood on the test pieces"
    sec6.table2(nll, checkpoints, crossed, reported, out, resamples, title)


def table5(
    samples: BySeed,
    matched: BySeed,
    reported: str,
    out: Outputs,
    steps: dict[str, int],
    resamples: int,
) -> None:
    """Section 8.2: a row for each method, which is a mean over all test pieces."""

    def over_pieces(seeds: list[Samples]) -> sec6.Summary:
        values = [found.overlaps() for found in seeds]
        mean = pd.concat(values).groupby(level=0).mean()
        rows = pd.DataFrame({k: bootstrap.mean(x, resamples).row() for k, x in mean.items()})
        low, high = (rows.loc[[end]].reset_index(drop=True) for end in ("ci_low", "ci_high"))
        return [x.mean().to_frame().T for x in values], low, high

    frame = sec6.overlaps(samples, matched, out, steps, over_pieces)
    title, primes = "Table 5: style overlap on the test pieces", "windows of any test piece"
    sec6.write_overlaps(frame.reset_index(drop=True), ["method"], reported, out, title, primes)


def figure4(samples: dict[str, str], out: Outputs, task: str) -> None:
    """Section 8.2: as Figure 2, for one piece."""
    sec6.figure2(samples, out, task)


def figure5(tokens: str, out: Outputs, items: int, notes: int, seed: int) -> None:
    """Section 8.3: are windows of one piece more alike than windows of different pieces?"""
    sec6.draw_coherence(piece_distances(Corpus.load(tokens), items, notes, seed), "piece", out)


def piece_distances(corpus: Corpus, items: int, notes: int, seed: int) -> dict[str, Distances]:
    """Between windows that do not overlap, so many of every test piece."""
    pieces, rng = (
        PieceTasks(corpus, corpus.split("test"), items, notes),
        generator(seed, "coherence"),
    )
    windows = pieces.tokens(pieces.place(rng, np.arange(len(pieces.names))))
    return Distances.by_feature(list(windows.reshape(-1, 3 * notes)), items, corpus)


if __name__ == "__main__":
    command.main(table4, table5, figure4, figure5)
