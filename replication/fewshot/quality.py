"""Whether the generator writes what a musician can use, beside real music and a Markov chain."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from replication import command
from replication.claims import bootstrap, tables
from replication.claims.outputs import Outputs
from replication.corpora.songbook import Songbook
from replication.errors import EncoreError
from replication.fewshot import weights
from replication.fewshot.composer import Composer
from replication.fewshot.endings import ends_at_home
from replication.fewshot.markov import chain
from replication.fewshot.network import Network
from replication.fewshot.plans import Wishes, new_piece
from replication.fewshot.scorer import Scorer
from replication.fewshot.style import Style
from replication.fewshot.table import about_weights, copy_weights
from replication.learning.randomness import generator, next_seed
from replication.music import musicianship
from replication.music.bars import Signature
from replication.music.duplicates import Phrases
from replication.music.encodings.parts import PITCH, SLOT, as_song
from replication.music.keys import Key, find_key
from replication.music.midi import read_song
from replication.music.song import Song
from replication.music.song_files import empty_sequence, with_song
from replication.progress import Progress

EXAMPLES = 3  # pieces
SCORED = 1000  # notes of each song, from its start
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


class Case(NamedTuple):
    """Rows of the songbook."""

    song: int
    examples: list[int]  # of its style
    others: list[int]  # of another


class Trial(NamedTuple):
    song: Song  # as it is read back from its MIDI file
    tonic: int
    examples: list[Song]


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
        if cases := _cases(songs.query(f"{query} and not plain"), pieces, rng):
            trials = [
                dict(_trials(network, book, cases[n], rng)) for n in Progress(style, len(cases))
            ]
            rows += _measured(style, cases, trials, resamples)
        if style in SCORED_STYLES and (
            cases := _cases(songs.query(f"{query} and plain"), files, rng)
        ):
            rows += _gains(network, book, style, cases, resamples)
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
        f"Gains are nats per token, as `encore score` gives them, over {files} cases."
    )
    tables.write(frame.drop(columns="title"), shown, out, title="The generator", note=note)
    copy_weights(checkpoint, out)


def _cases(songs: pd.DataFrame, count: int, rng: np.random.Generator) -> list[Case]:
    """Held-out pieces in turn. The examples never include the same work."""
    songs = songs.drop_duplicates("title")
    usable = songs.index[songs["held_out"] & songs["style"].duplicated(keep=False)]

    def some(which: pd.Series) -> list[int]:
        return rng.permutation(songs.index[which])[:EXAMPLES].tolist()

    cases = []
    for song in np.resize(rng.permutation(usable), count if len(usable) else 0):
        same = songs["style"] == songs["style"][song]
        other = same if same.all() else songs["style"] == rng.choice(songs["style"][~same])
        cases.append(Case(song, some(same & (songs.index != song)), some(other & ~same)))
    return cases


def _trials(
    network: Network, book: Songbook, case: Case, rng: np.random.Generator
) -> Iterator[tuple[str, Trial]]:
    """One piece by each writer, from the same examples."""
    # The pieces are stored in the white keys, so each is put into a key of its own first.
    real, *examples = (
        as_song(book.song(n), int(rng.integers(-3, 4))) for n in (case.song, *case.examples)
    )
    yield "real", Trial(real, find_key(real.pitched, real.sharps).tonic, examples)
    style, seed = Style.of(examples), next_seed(rng)
    plan = new_piece(style, Wishes())
    composer = Composer(network, style, plan)
    (ours,), (free,) = (composer.compose(seed, rules=rules) for rules in (True, False))
    events = chain(composer.examples, composer.task.start, composer.task.stop, rng)
    slots = events[:, SLOT]
    in_the_piece = np.isin(slots, composer.slots)
    chained = composer.song(events[in_the_piece])
    for name, song in {"encore": ours, "no_rules": free, "markov": chained}.items():
        yield name, Trial(_saved(song, plan.key), plan.key.tonic, examples)


def _saved(song: Song, key: Key) -> Song:
    return read_song("a new piece", bytes(with_song(empty_sequence(song, key), song, {})))


def _measured(
    style: str, cases: list[Case], trials: list[dict[str, Trial]], resamples: int
) -> Iterator[dict[str, object]]:
    for name, measure in MEASURES.items():
        if style in measure.styles:
            values = pd.DataFrame(
                [{k: float(measure.of(x)) for k, x in own.items()} for own in trials]
            )
            row = values.mean().to_dict() | _mean(values["encore"].to_numpy(), cases, resamples)
            # Real music has no examples that it should take after.
            row |= {"real": np.nan} if name == "setting" else {}
            yield _judged(name, measure.title, style, measure.target, row)


def _gains(
    network: Network, book: Songbook, style: str, cases: list[Case], resamples: int
) -> Iterator[dict[str, object]]:
    nll = []
    for n in Progress(f"scoring {style}", len(cases)):
        song = book.song(cases[n].song)
        start = replace(song, events=song.events[:SCORED])
        # As in `encore score`, another version of the song is no example.
        itself = Phrases([song.events[:, PITCH]])
        sets = (map(book.song, x) for x in ([], cases[n].examples, cases[n].others))
        unlike = ([x for x in own if not itself.copies(x.events[:, PITCH]).any()] for own in sets)
        nll.append([Scorer(network, examples).nll(start) for examples in unlike])
    alone, own, others = np.transpose(nll)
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
