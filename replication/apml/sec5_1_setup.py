"""Sections 5.1 to 5.3: what the data gave, how good the judges are, and what each method cost."""

import numpy as np
import pandas as pd

from replication import command
from replication.apml import sec5_3_metrics as metrics
from replication.apml.measurements import Measurements
from replication.apml.names import TITLES
from replication.apml.sec5_2_tasks import SPLITS, Benchmark
from replication.apml.sec5_3_judges import Judge, held_out
from replication.apml.sec5_3_measure import trained_chord_model
from replication.apml.sec5_5_trials import Trial
from replication.claims import tables
from replication.claims.outputs import Outputs
from replication.learning.randomness import generator
from replication.music import remi


def sources(tokens: str, tasks: str, out: Outputs) -> None:
    benchmark = Benchmark.load(tokens, tasks)
    pieces = benchmark.pieces.table
    frame = pd.DataFrame.from_dict(benchmark.pieces.outcomes, orient="index")
    frame = frame[sorted(frame, key=lambda outcome: (outcome != "kept", outcome))]
    frame["tokens"] = pieces.groupby("source")["length"].sum()
    frame["pre-training tokens"] = (
        pieces.loc[benchmark.pretraining].groupby("source")["length"].sum()
    )
    frame.loc["all"] = frame.sum()
    frame = frame.fillna(0).astype(int).reset_index(names="source")
    title, note = "Sources", "Files by what the filters of appendix E.1 made of them."
    tables.write(frame, frame.rename(columns=str.capitalize), out, title=title, note=note)


def tasks(tokens: str, tasks: str, out: Outputs) -> None:
    styles = Benchmark.load(tokens, tasks).styles
    counts = pd.crosstab(styles["family"], styles["split"])
    counts = counts[[*SPLITS, *counts.columns.difference(SPLITS)]]
    counts.insert(0, "tasks", counts[SPLITS].sum(axis=1))
    counts["pieces that would cross a split"] = styles.groupby("family")["crossing"].sum()
    counts.loc["all"] = counts.sum()
    frame = counts.reset_index()
    note = "Test styles: " + ", ".join(styles.index[styles["split"] == "test"]) + "."
    shown = frame.rename(columns=str.capitalize)
    tables.write(frame, shown, out, title="Styles", note=note)


def quality(
    tokens: str, tasks: str, embedder: str, classifier: str, measured: list[str], out: Outputs
) -> None:
    benchmark, found = Benchmark.load(tokens, tasks), Measurements(measured)
    nll = [found.estimate("NLL", method).value for method in ("unadapted", "trigram")]
    rows = [("backbone", "NLL on the test styles", *nll, "a trigram model")]

    pieces, judge = benchmark.pieces, Judge(embedder)
    unseen = pieces.table[held_out(pieces.table)]
    one_each = unseen.drop_duplicates("work").index.to_numpy()
    pairs = pieces.excerpts(np.stack([one_each] * 2), judge.length, generator(0, "quality"))
    first, second = map(judge.embeddings, pairs)
    place = (first @ second.T > (first * second).sum(1, keepdims=True)).sum(1)
    measure = f"ranks another excerpt of the piece in the nearest tenth of {len(place)} held out"
    rows.append(("embedder", measure, (place < len(place) / 10).mean(), 0.1, "chance"))

    judge, chunks = Judge(classifier), benchmark.chunks
    chunks = chunks[chunks["piece"].isin(unseen.index)]
    belief = judge.probabilities(benchmark.tokens(chunks.index.to_numpy()))
    right = (np.array(judge.styles)[belief.argmax(1)] == chunks["style"]).groupby(chunks["style"])
    measure = f"accuracy on held-out works, as a mean over {right.ngroups} styles"
    rows.append(("classifier", measure, right.mean().mean(), 1 / len(judge.styles), "chance"))

    test = benchmark.chunks.index[benchmark.chunks["style"].isin(benchmark.names("test"))]
    notes = remi.decode(benchmark.tokens(test.to_numpy()))
    chord_nll = metrics.chord_nll(notes, trained_chord_model(benchmark)).mean()
    rows.append(
        ("chord model", "NLL on the test styles", chord_nll, np.log(metrics.CHORDS), "chance")
    )

    frame = pd.DataFrame(rows, columns=["model", "measure", "value", "baseline", "baseline_is"])
    shown = frame[["model", "measure"]].rename(columns=str.capitalize)
    shown["Value"] = frame["value"].map(tables.number)
    shown["Against"] = frame["baseline"].map(tables.number) + ", " + frame["baseline_is"]
    note = "The three judges share no weights with the models that they judge."
    tables.write(frame, shown, out, title="Held-out quality", note=note)


def costs(trials: list[str], out: Outputs) -> None:
    runs = pd.DataFrame(Trial.load(path).about for path in trials)
    for name in ("pretraining", "training"):
        runs[f"{name}_s"] = runs[name].map(lambda parts: sum(x["seconds"] for x in parts))
    frame = runs.groupby("method", sort=False).agg(
        training_s=("training_s", "mean"), testing_s=("seconds", "mean")
    )
    frame.loc["unadapted", "training_s"] = runs["pretraining_s"].mean()
    chosen = runs.dropna(subset="rate").groupby("method")["rate"]
    frame["rates"] = chosen.agg(lambda rates: ", ".join(f"{x:.2g}" for x in rates))
    edges = runs.get("on_edge", pd.Series(False, runs.index)).fillna(False).map(bool)
    frame["on_edge"] = edges.groupby(runs["method"]).sum()
    frame = frame.assign(hardware=" and ".join(runs["hardware"].unique())).reset_index()
    shown = pd.DataFrame({"Method": frame["method"].map(TITLES)})
    shown[["Training", "Testing"]] = frame[["training_s", "testing_s"]].round().astype(int)
    shown["Rate chosen by each seed"] = frame["rates"]
    shown["Seeds that chose an edge"] = frame["on_edge"]
    note = (
        f"Seconds per seed on {frame['hardware'][0]}, while other jobs may have shared it. The "
        "backbone's training is phase 1, that without meta-learning phase 2, and APML's phase 3."
    )
    tables.write(frame, shown, out, title="Costs", note=note)


if __name__ == "__main__":
    command.main(sources, tasks, quality, costs)
