"""The code behind Tables 3 and 5 was not released. How far does each way of scoring move them?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from replication import command
from replication.claims import figures, tables
from replication.claims.outputs import Outputs
from replication.corpora.tokens import Corpus
from replication.learning.randomness import generator
from replication.muml.names import TITLES, Run, corpus_title
from replication.muml.samples import Samples
from replication.music.features import Features
from replication.music.overlap import inter_distances, intra_distances, overlap, style_overlap
from replication.music.token_style import FEATURES, style_of

SCALARS = ["PR", "PS", "TP"]
DRAWS = 100  # of a smaller set of samples


def run(
    samples: dict[str, str],
    reported: dict[str, str],
    tokens: str,
    out: Outputs,
    few: int,
    resamples: int,
) -> None:
    rows, notes = [], Corpus.load(tokens).split("test").groupby("task")["notes"].sum()
    for name, path in samples.items():
        model, found = Run.named(name), Samples.load(path)
        paper = pd.read_csv(reported[model.corpus]).query("method == @model.method")
        by_genre, title = "genre" in paper, corpus_title(model.corpus, out.scales[name])
        # The authors primed the baseline with random test windows, so larger genres got more.
        shares = notes[found.tasks] if by_genre and model.method == "baseline" else None
        for reading, draws in _readings(found, shares, few, min(resamples, DRAWS)):
            for task, cells in draws.groupby(level=0) if by_genre else [("", draws)]:
                cells = cells.assign(avg=cells.mean(axis=1)).groupby(level=1).mean()
                theirs = paper[paper["genre"] == task] if by_genre else paper
                rows += [
                    model._asdict()
                    | {"task": task, "case": f"{task or title}, {TITLES[model.method]}"}
                    | {"reading": reading, "feature": feature, "value": values.mean()}
                    | {"ci_low": values.quantile(0.025), "ci_high": values.quantile(0.975)}
                    | {"reported": theirs[feature].mean(), "scale": out.scales[name]}
                    for feature, values in cells.items()
                ]
    frame = pd.DataFrame(rows)

    cells = frame[frame["feature"] != "avg"]
    misfit = (cells["value"] - cells["reported"]).abs().groupby([cells["case"], cells["reading"]])
    averages = frame[frame["feature"] == "avg"].set_index(["case", "reading"], drop=False)
    text = averages["value"].map(tables.number) + misfit.mean().map(
        lambda x: f" ({tables.number(x)})"
    )
    shown = text.unstack().loc[averages["case"].unique(), averages["reading"].unique()]
    shown["paper"] = averages.groupby(level=0)["reported"].first().map(tables.number)
    tables.write(
        frame,
        shown.rename_axis("Case").reset_index(),
        out,
        title="Audit 7: other ways to score the same samples",
        note="Mean overlap, and in brackets the mean distance of the seven cells from the paper's. "
        f"Squared is the text's distance for {', '.join(SCALARS)}. The authors drew only {few} "
        "baseline samples for all genres together. Few samples keeps that many, shared out by the "
        "genres' sizes; few references also scores them against their own primes alone, which is "
        "what the authors saved. The CSV has every cell.",
    )
    with figures.drawing(out, 4.4) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for axes, feature in zip(panels, ("avg", "PR"), strict=True):
            ours = frame[frame["feature"] == feature]
            theirs = ours.drop_duplicates("case").assign(reading="paper")
            theirs = theirs.assign(value=theirs["reported"], ci_low=np.nan, ci_high=np.nan)
            label = "Mean overlap" if feature == "avg" else "Overlap in pitch range (PR)"
            figures.intervals(axes, pd.concat([ours, theirs]), "case", "reading", label, None)
        figures.shared_legend(figure, axes)


def _readings(
    found: Samples, shares: pd.Series | None, few: int, draws: int
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Overlaps by feature, indexed by task and draw."""
    ours, references = (
        [style_of(windows, found.encoding) for windows in x]
        for x in (found.continuations, found.references)
    )

    def framed(*rounds: list[dict[str, float]]) -> pd.DataFrame:
        frames = {n: pd.DataFrame(rows, found.tasks, FEATURES) for n, rows in enumerate(rounds)}
        return pd.concat(frames).swaplevel()

    def instead(windows: np.ndarray) -> pd.DataFrame:
        return framed(found.overlaps(windows)[FEATURES].to_dict("records"))

    def fewer(
        shares: pd.Series, primes: list[Features] | None, draw: int
    ) -> list[dict[str, float]]:
        rng, rows = generator(0, "fewer samples", draw), []
        for task, count in enumerate(rng.multinomial(few, shares / shares.sum())):
            kept = rng.permutation(found.references.shape[1])[: max(count, 2)]
            against = {k: x[kept] for k, x in primes[task].items()} if primes else references[task]
            rows.append(style_overlap({k: x[kept] for k, x in ours[task].items()}, against))
        return rows

    yield "as tabled", framed(list(map(style_overlap, ours, references)))
    yield "squared", framed(list(map(_squared, ours, references)))
    yield "prime scored too", instead(np.concatenate([found.primes, found.continuations], -1))
    if shares is not None:
        primes = [style_of(windows, found.encoding) for windows in found.primes]
        yield "few samples", framed(*(fewer(shares, None, draw) for draw in range(draws)))
        yield "few references", framed(*(fewer(shares, primes, draw) for draw in range(draws)))


def _squared(samples: Features, references: Features) -> dict[str, float]:
    return style_overlap(samples, references) | {
        name: overlap(
            inter_distances(samples[name], references[name]) ** 2,
            intra_distances(references[name]) ** 2,
        )
        for name in SCALARS
    }


if __name__ == "__main__":
    command.main(run)
