"""How well the generator's weights score and write, on test music."""

import numpy as np
import pandas as pd

from replication import command
from replication.claims import bootstrap, tables
from replication.claims.outputs import Outputs
from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.fewshot import weights
from replication.fewshot.network import Network
from replication.fewshot.scorer import Scorer
from replication.fewshot.table import about_weights, copy_weights, for_each
from replication.fewshot.triples.composing import Composer, undoubled
from replication.learning.randomness import generator
from replication.music.copying import Loops
from replication.music.encodings import faithful
from replication.music.encodings.triples import Triples
from replication.music.features import Features, features
from replication.music.notes import Notes
from replication.music.overlap import style_overlap
from replication.progress import Progress

EXAMPLES = 3  # files
SCORED = 1000  # notes of each test file, from its start
WINDOW = 40  # notes, for style overlap
Case = tuple[Triples, list[Triples], list[Triples]]  # a test song, its style's songs, another's


def write(
    tokens: str,
    checkpoint: str,
    out: Outputs,
    files: int,
    pieces: int,
    notes: int,
    seed: int,
    resamples: int,
    threads: int = 1,
) -> None:
    corpus, model = Corpus.load(tokens), weights.load(checkpoint)
    rng = generator(seed, "quality collection")
    cases = _cases(corpus, files, rng)
    row = (
        {"source": "collection", "files": len(cases), "pieces": len(cases[:pieces])}
        | _scored(model, cases, resamples, threads)
        | _written(model, cases[:pieces], notes, rng)
    )
    frame = pd.DataFrame([row]).assign(**about_weights(checkpoint, model))
    shown = pd.DataFrame(
        {
            "Music": frame["source"],
            "NLL alone": frame["zero_shot_nll"].map(tables.number),
            "With its style": frame["nll"].map(tables.number),
            "Lead over another style": tables.with_interval(frame, "lead"),
            "Files won": frame["wins"].map("{:.0%}".format),
        }
    )
    titles = {
        "overlap_start": "Overlap, start",
        "overlap_end": "End",
        "overlap_other": "Other style",
    }
    shown[list(titles.values())] = frame[list(titles)].map(lambda x: tables.number(x, 2))
    shown[["Longest copy", "Loop", "Chord"]] = frame[
        ["longest_copy", "longest_loop", "largest_chord"]
    ]
    note = (
        f"Scores are nats per token on up to {files} test files, given {EXAMPLES} "
        "other files of the same style or of another, with 95% intervals over files. Overlap is "
        f"that of Table 5, between the first or last quarter of up to {pieces} pieces of "
        f"{notes:,} notes and their examples, or between the last quarter and another style's. "
        "The last three columns are the most notes in any of those pieces."
    )
    tables.write(frame, shown, out, title="The generator", note=note)
    copy_weights(checkpoint, out)


def _cases(corpus: Corpus, count: int, rng: np.random.Generator) -> list[Case]:
    """The examples never include the scored work, in any performance or part."""
    songs, cases = corpus.songs[corpus.songs["notes"] >= 2 * WINDOW], list[Case]()

    def some(of: pd.DataFrame) -> list[Triples]:
        return [corpus.song(row) for row in rng.permutation(of.index)[:EXAMPLES]]

    for song in songs[songs["split"] == "test"].sample(frac=1, random_state=rng).itertuples():
        rest = songs[songs["title"] != song.title]
        own, others = rest[rest["task"] == song.task], rest[rest["task"] != song.task]
        if len(own) and len(others) and len(cases) < count:
            other = others[others["task"] == rng.choice(others["task"])]
            cases.append((corpus.song(song.Index)[:SCORED], some(own), some(other)))
    if not cases:
        raise EncoreError(
            f"testing needs two styles, one of them with three files of {2 * WINDOW} notes or more"
        )
    return cases


def _scored(model: Network, cases: list[Case], resamples: int, threads: int) -> dict[str, float]:
    def nlls(case: Case) -> list[float]:
        return [Scorer(model, examples).nll(case[0]) for examples in ([], *case[1:])]

    nll = for_each("scoring", nlls, cases, threads)
    alone, own, other = np.transpose(nll)
    row = {"zero_shot_nll": alone.mean(), "nll": own.mean(), "other_nll": other.mean()}
    return row | bootstrap.mean(other - own, resamples).row("lead") | {"wins": (own < other).mean()}


def _written(
    model: Network, cases: list[Case], notes: int, rng: np.random.Generator
) -> dict[str, float]:
    rows = []
    for n in Progress("writing", len(cases)):
        composer, loops = Composer(model, cases[n][1]), Loops()
        new, quarter = composer.compose(notes, rng), max(notes // 4, WINDOW)
        own, other = (_style([undoubled(faithful.decode(x)) for x in of]) for of in cases[n][1:])
        start, end = new[:quarter], new[-quarter:]
        parts = {"start": (start, own), "end": (end, own), "other": (end, other)}
        rows.append(
            {
                f"overlap_{name}": np.mean(list(style_overlap(_style([part]), style).values()))
                for name, (part, style) in parts.items()
            }
            | {
                "longest_copy": composer.longest_copy(new),
                "longest_loop": max(map(loops.follow, new.pitch.tolist())),
                "largest_chord": np.unique(new.onset, return_counts=True)[1].max(),
            }
        )
    frame = pd.DataFrame(rows)
    return {name: frame[name].agg("mean" if "overlap" in name else "max") for name in frame}


def _style(pieces: list[Notes]) -> Features:
    windows = [x[n : n + WINDOW] for x in pieces for n in range(0, len(x) - WINDOW + 1, WINDOW)]
    # Every window has the same count of notes.
    return {k: v for k, v in features(windows or pieces).items() if k not in ("NC", "IOI")}


if __name__ == "__main__":
    command.main(write)
