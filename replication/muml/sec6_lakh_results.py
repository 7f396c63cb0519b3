"""Section 6: Tables 2 and 3 and Figures 2 and 3, on Lakh. Section 8 reuses their methods."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import seaborn as sns

from replication import command
from replication.claims import bootstrap, figures, tables
from replication.claims.outputs import Outputs
from replication.claims.tables import number
from replication.corpora.tokens import Corpus
from replication.files import read_table
from replication.learning.headers import read_header
from replication.learning.randomness import generator
from replication.muml.distances import Distances, distance_label, shown_range
from replication.muml.names import PLOTTED, TITLES, Run
from replication.muml.samples import Samples
from replication.muml.windows import SETTINGS, over_songs, read_windows, seed_mean
from replication.music.overlap import density, inter_distances, intra_distances
from replication.music.token_style import FEATURES, style_of

BySeed = dict[str, list[str]]  # for each model, a file for each seed
# One model's rows of overlaps: from each seed, and the two ends of their mean's 95% interval.
Summary = tuple[list[pd.DataFrame], pd.DataFrame, pd.DataFrame]
JACKKNIFE_GROUPS = 10


def table2(
    nll: BySeed,
    checkpoints: BySeed,
    crossed: dict[str, str],
    reported: str,
    out: Outputs,
    resamples: int,
    title: str = "Table 2: negative log-likelihood on the test genres",
) -> None:
    """Section 6.1."""
    rows = []
    for name, files in nll.items():
        run, seeds, control = Run.named(name), read_windows(files), read_table(crossed[name])
        windows, headers = seeds[0], [read_header(path) for path in checkpoints[name]]
        devices = sorted({stretch["device"] for header in headers for stretch in header["runs"]})
        step_alone = (control["adapted_only"] - control["zero_shot"]).mean()
        for setting in SETTINGS:
            values = seed_mean(seeds, setting)
            by_batch = [frame.groupby("batch")[setting].mean() for frame in seeds]
            unleaked = values[~windows["leaked"]].groupby(windows["task"]).mean()
            rows.append(
                {"method": run.method, "model": run.model, "setting": setting}
                | over_songs(values, windows, resamples).row("nll")
                | {
                    "std": sum(batches.std() for batches in by_batch) / len(seeds),
                    "seed_sd": pd.Series([frame[setting].mean() for frame in seeds]).std(),
                    "nll_dropout_off": seed_mean(seeds, "zero_shot").mean()
                    + (step_alone if setting == "standard" else 0),
                    "nll_unleaked": unleaked.mean() if windows["leaked"].any() else values.mean(),
                    "unigram_nll": windows["unigram"].mean(),
                    "steps": headers[0]["step"],
                    "seeds": len(seeds),
                    "test_batches": len(by_batch[0]),
                    "device": "+".join(devices),
                    "scale": out.scales[name],
                }
            )
    paper = pd.read_csv(reported).rename(columns={"nll": "reported", "std": "reported_std"})
    frame = pd.DataFrame(rows).merge(paper, how="left")
    first = ["method", "model", "setting", "nll", "std", "ci_low", "ci_high", *paper.columns[3:]]
    frame = frame[first + [column for column in frame if column not in first]]

    shown = (
        frame[["method", "model", "setting"]].map(TITLES.__getitem__).rename(columns=str.capitalize)
    )
    shown["NLL"] = frame["nll"].map(number) + " ± " + frame["std"].map(number)
    theirs = frame["reported"].map("{:.2f} ± ".format) + frame["reported_std"].map(number)
    shown["Paper"] = theirs.where(frame["reported"].notna())
    shown["Dropout off"] = frame["nll_dropout_off"].map(number)
    note = (
        "Nats per token, ± the standard deviation over test batches. As in the authors' code, "
        '"standard" adapts and leaves dropout on, and "zero-shot" does neither. "Dropout off" '
        "corrects that: zero-shot plus the step's own effect, measured on the audit's tasks."
    )
    if windows["leaked"].any():
        shown["No leak"] = frame["nll_unleaked"].map(number)
        note += ' "No leak" scores only songs that are not also training files.'
    note += f" A unigram model scores {frame['unigram_nll'].iloc[0]:.3f}."
    shown["Steps"] = frame["steps"].map("{:,}".format)
    tables.write(frame, _with_seeds(shown, frame), out, title=title, note=note)


def _with_seeds(shown: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    spread = frame["seed_sd"].map(number) + frame["seeds"].map(" ({})".format)
    return shown.assign(**{"SD over seeds": spread}) if frame["seeds"].max() > 1 else shown


def table3(
    samples: BySeed, matched: BySeed, reported: str, out: Outputs, steps: dict[str, int]
) -> None:
    """Section 6.2: a row for each genre and method."""
    frame = overlaps(samples, matched, out, steps, by_genre)
    frame = frame.rename_axis("genre").sort_index(kind="stable").reset_index()
    title = "Table 3: style overlap on the test genres"
    write_overlaps(frame, ["genre", "method"], reported, out, title, "other windows of the genre")


def by_genre(seeds: list[Samples]) -> Summary:
    """The interval is a jackknife's, since a bootstrap would put repeats at a distance of 0."""
    values = [found.overlaps() for found in seeds]
    without = np.mean([found.overlaps_without_each(JACKKNIFE_GROUPS) for found in seeds], axis=0)
    margin, mean = bootstrap.jackknife_margin(without), sum(values) / len(values)
    return values, mean - margin, mean + margin


def overlaps(
    samples: BySeed,
    matched: BySeed,
    out: Outputs,
    steps: dict[str, int],
    summarise: Callable[[list[Samples]], Summary],
) -> pd.DataFrame:
    parts = []
    for name, files in samples.items():
        values, low, high = summarise(list(map(Samples.load, files)))
        seeds, run = pd.concat(values).groupby(level=0), Run.named(name)
        controls = pd.concat([Samples.load(file).overlaps() for file in matched[name]])["avg"]
        parts.append(
            seeds.mean()
            .assign(method=run.method, model=run.model, seed_sd=seeds["avg"].std())
            .assign(
                avg_matched=controls.groupby(level=0).mean()
                if run.corpus == "lakh"
                else controls.mean()
            )
            .assign(steps=steps[name], seeds=len(files), scale=out.scales[name])
            .join([low.add_suffix("_ci_low"), high.add_suffix("_ci_high")])
        )
    return pd.concat(parts)


def write_overlaps(
    frame: pd.DataFrame,
    keys: list[str],
    reported: str,
    out: Outputs,
    title: str,
    baseline_primes: str,
) -> None:
    paper = pd.read_csv(reported).assign(model="transformer").set_index([*keys, "model"])
    theirs = frame[[*keys, "model"]].join(paper, on=[*keys, "model"])
    first = [*keys, *FEATURES, "avg", "reported_avg", "avg_matched", "steps", "seeds", "scale"]
    frame = frame.assign(reported_avg=theirs["avg"])
    frame = frame[first + [column for column in frame if column not in first]]

    named = keys + ["model"] * (frame["model"].nunique() > 1)
    shown = frame[named].map(TITLES.__getitem__).rename(columns=str.capitalize)
    for name in paper:
        shown[name] = frame[name].map(tables.number) + theirs[name].map(
            lambda value: "" if pd.isna(value) else f" ({value:.3f})"
        )
    shown["avg, matched"] = frame["avg_matched"].map(tables.number)
    note = (
        "Overlap of sample-to-reference with reference-to-reference distances; the paper's values "
        "are in brackets. As in the authors' samplers, MAML adapts, keeps dropout on and is primed "
        "with the references, while the baseline does none of these and is primed with "
        + baseline_primes
        + '. "Matched" corrects that: both adapt and are primed with the references, dropout off.'
    )
    tables.write(frame, _with_seeds(shown, frame), out, title=title, note=note)


def figure2(samples: dict[str, str], out: Outputs, task: str) -> None:
    """Section 6.2: distances from each model's samples to the references of one task."""
    styles = {}
    for name, path in samples.items():
        found = Samples.load(path)
        place = found.titled(task)
        title = TITLES[Run.named(name).method]
        styles[f"{title} to reference"] = style_of(found.continuations[place], found.encoding)
    reference = style_of(found.references[place], found.encoding)

    with figures.drawing(out, 2.8) as figure:
        for axes, feature in zip(figure.subplots(1, 2), PLOTTED, strict=True):
            curves = {k: inter_distances(x[feature], reference[feature]) for k, x in styles.items()}
            curves["within reference"] = intra_distances(reference[feature])
            at = shown_range(*curves.values())
            looks = zip((figures.BLUE, figures.ORANGE, "0.2"), ("-", "-.", ":"), strict=True)
            for (label, distances), (colour, dashes) in zip(curves.items(), looks, strict=True):
                y = density(distances, at)
                sns.lineplot(x=at, y=y, ax=axes, label=label, color=colour, ls=dashes, legend=False)
            axes.set(xlabel=distance_label(feature), ylabel="Density", xlim=(0, at[-1]))
            axes.set_ylim(bottom=0)
        figures.shared_legend(figure, axes, str(found.titles[place]))


def figure3(tokens: str, out: Outputs, items: int, seed: int) -> None:
    """Section 6.3: are songs of one genre more alike than songs of different genres?"""
    draw_coherence(genre_distances(Corpus.load(tokens), items, seed), "genre", out)


def genre_distances(corpus: Corpus, items: int, seed: int) -> dict[str, Distances]:
    """Between whole songs, so many of every genre that has enough."""
    rng = generator(seed, "coherence")
    genres = corpus.songs[corpus.songs["notes"] > 0].groupby("task").groups.values()
    rows = [rng.choice(songs, items, replace=False) for songs in genres if len(songs) >= items]
    return Distances.by_feature(
        [corpus.song(row) for genre in rows for row in genre], items, corpus
    )


def draw_coherence(by_feature: dict[str, Distances], task: str, out: Outputs) -> None:
    with figures.drawing(out, 2.8) as canvas:
        for axes, feature in zip(canvas.subplots(1, 2), PLOTTED, strict=True):
            at = shown_range(by_feature[feature].between())
            each, pooled = by_feature[feature].densities(at)
            grey = axes.plot(
                at, each.T, color="0.5", lw=0.5, alpha=max(0.15, min(6 / len(each), 0.6))
            )
            grey[0].set_label(f"within one {task}")
            mean = each.mean(axis=0)
            common = {"x": at, "ax": axes, "legend": False, "lw": 1.8}
            sns.lineplot(y=mean, color="tab:red", label=f"within a {task}, mean", **common)
            sns.lineplot(y=pooled, color=figures.BLUE, ls="--", label=f"between {task}s", **common)
            top = min(each.max(), 2.5 * max(mean.max(), pooled.max())) * 1.05
            axes.set(xlabel=distance_label(feature), ylabel="Density", xlim=(0, at[-1]))
            axes.set_ylim(0, top or None)
        figures.shared_legend(canvas, axes)


if __name__ == "__main__":
    command.main(table2, table3, figure2, figure3)
