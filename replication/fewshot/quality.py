"""Whether the generator writes what a musician can use, beside real music and a Markov chain."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from replication import command
from replication.claims import bootstrap, tables
from replication.claims.outputs import Outputs
from replication.corpora.songbook import Songbook
from replication.errors import EncoreError
from replication.fewshot import weights
from replication.fewshot.endings import ends_at_home
from replication.fewshot.network import Network
from replication.fewshot.table import about_weights, copy_weights, for_each
from replication.fewshot.trials import EXAMPLES, Case, Trial, cases_of, nlls, trials
from replication.learning.randomness import generator
from replication.music import musicianship
from replication.music.bars import Signature

WRITERS = {
    "real": "Real music",
    "encore": "Encore",
    "no_rules": "Without rules",
    "markov": "Markov chain",
}
# The pieces of each style, among those of a split.
STYLES = {
    "jigs": "source == 'dances' and style == 'jig' and metre == '6/8'",
    "reels": "source == 'dances' and style == 'reel'",
    "chorales": "source == 'chorales' and parts == 4",
    "mazurkas": "source == 'piano' and style == 'mazurka'",
    "lakh": "source == 'lakh'",
    "collection": "source == 'collection'",
}


SCORED_STYLES = "lakh", "collection"


class Measure(NamedTuple):
    title: str
    styles: list[str]
    of: Callable[[Trial], float]
    target: str  # fixed before the run: a comparison, with a number or a multiple of real music's


TUNES = ["jigs", "reels"]
MEASURES = {
    "long_notes": Measure(
        "Long notes that start on a beat",
        ["jigs"],
        lambda x: musicianship.long_notes_on_beats(x.song),
        ">= 0.9",
    ),
    "bass": Measure(
        "Bass notes on the first beat",
        ["mazurkas"],
        lambda x: musicianship.bass_on_downbeats(x.song),
        ">= 0.9 * real",
    ),
    "repeats": Measure(
        "Bars that repeat an earlier bar",
        TUNES,
        lambda x: musicianship.repeated_bars(x.song),
        ">= 0.5 * real",
    ),
    "endings": Measure(
        "Pieces that end on a held tonic, on a beat",
        [*TUNES, "chorales"],
        lambda x: ends_at_home(x.song, x.tonic),
        ">= 0.8",
    ),
    "voices": Measure(
        "Time in four voices",
        ["chorales"],
        lambda x: musicianship.time_in_four_voices(x.song),
        ">= 0.95",
    ),
    "parallels": Measure(
        "Outer fifths and octaves per 16 bars",
        ["chorales"],
        lambda x: musicianship.outer_parallels(x.song),
        "<= 1.5",
    ),
    "setting": Measure(
        "Metre, key signature, instruments and drums as in the examples",
        list(STYLES),
        lambda x: musicianship.is_set_like(x.song, x.examples),
        ">= 1",
    ),
    "copied": Measure(
        "Notes in a run of 12 from an example",
        list(STYLES),
        lambda x: musicianship.copied(x.song, x.examples),
        "< 0.2",
    ),
}


def write(
    tokens: str,
    checkpoint: str,
    out: Outputs,
    files: int,
    pieces: int,
    seed: int,
    resamples: int,
    split: str = "test",
    threads: int = 1,
) -> None:
    book, network = Songbook.load(tokens), weights.load(checkpoint)
    # A collection has too few held-out pieces to spare, so its examples may be any of the others.
    songs = book.songs.assign(
        parts=book.songs["programs"].map(len),
        metre=book.songs["signatures"].map(lambda x: str(Signature(*x[0])) if x else ""),
        held_out=book.songs["split"] == split,
    )
    songs, rows = songs.query("held_out or source == 'collection'"), list[dict[str, object]]()
    for style, query in STYLES.items():
        rng = generator(seed, f"quality {style}")
        if cases := cases_of(songs.query(f"{query} and not plain"), pieces, rng):
            measures = partial(_measures, network, book, style, seed)
            found = for_each(style, measures, [*enumerate(cases)], threads)
            rows += _means(style, cases, found, resamples)
        if style in SCORED_STYLES and (
            cases := cases_of(songs.query(f"{query} and plain"), files, rng)
        ):
            scores = for_each(f"scoring {style}", partial(nlls, network, book), cases, threads)
            rows += _gains(style, cases, scores, resamples)
    if not rows:
        raise EncoreError(f"testing needs a style with a {split} piece and another piece")
    frame = pd.DataFrame(rows).assign(**about_weights(checkpoint, network))
    shown = pd.DataFrame({"Measure": frame["title"], "Music": frame["style"]})
    shown["Real pieces"] = frame["held_out"]
    for name, title in WRITERS.items():
        shown[title] = frame[name].map(lambda x: "" if np.isnan(x) else tables.number(x, 2))
    shown["Encore"] = tables.with_interval(frame, "encore")
    shown["Target"] = frame["target"].str.replace(" * real", " of real")
    shown["Met"] = frame["met"].map({True: "yes", False: "no"})
    note = (
        f"Means over {pieces} pieces, each from up to {EXAMPLES} examples. The real piece is a "
        f"further {split} piece of their style, and the 95% intervals are over those pieces. "
        f"Gains are nats per token over {files} cases, as in `encore score` but without the metre."
    )
    tables.write(frame.drop(columns="title"), shown, out, title="The generator", note=note)
    copy_weights(checkpoint, out)


def _measures(
    network: Network, book: Songbook, style: str, seed: int, numbered: tuple[int, Case]
) -> dict[str, dict[str, float]]:
    """Of one case, by measure and writer."""
    number, case = numbered
    pieces = dict(trials(network, book, case, generator(seed, f"writing {style}", number)))
    return {
        name: {writer: float(measure.of(x)) for writer, x in pieces.items()}
        for name, measure in MEASURES.items()
        if style in measure.styles
    }


def _means(
    style: str, cases: list[Case], found: list[dict[str, dict[str, float]]], resamples: int
) -> Iterator[dict[str, object]]:
    for name in found[0]:
        values = pd.DataFrame([x[name] for x in found])
        row = values.mean().to_dict() | _mean(values["encore"].to_numpy(), cases, resamples)
        # Real music has no examples that it should take after.
        row |= {"real": np.nan} if name == "setting" else {}
        yield _judged(name, MEASURES[name].title, style, MEASURES[name].target, row)


def _gains(
    style: str, cases: list[Case], found: list[list[float]], resamples: int
) -> Iterator[dict[str, object]]:
    alone, own, others = np.transpose(found)
    for name, title, values in [
        ("gain", "Gain from other pieces of the genre or style", alone - own),
        ("lead", "Its lead over the gain from another's", others - own),
    ]:
        yield _judged(name, title, style, "> 0", _mean(values, cases, resamples))


def _mean(values: np.ndarray, cases: list[Case], resamples: int) -> dict[str, float]:
    """A style with few held-out pieces uses each several times, so those are what is resampled."""
    applies = ~np.isnan(values)
    songs = np.array([case.song for case in cases])[applies]
    estimate = bootstrap.mean(values[applies], resamples, clusters=songs)
    return estimate.row("encore") | {"held_out": len(set(songs))}


def _judged(name: str, title: str, style: str, target: str, values: dict) -> dict[str, object]:
    met = pd.DataFrame([values]).eval(f"encore {target}").item()  # type: ignore[union-attr]
    return (
        {"measure": name, "title": title, "style": style} | values | {"target": target, "met": met}
    )


if __name__ == "__main__":
    command.main(write)
