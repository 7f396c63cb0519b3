"""The generator's test cases: what each writer makes of some examples, and what they teach."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from replication.corpora.songbook import Songbook
from replication.fewshot.composer import Composer
from replication.fewshot.markov import chain
from replication.fewshot.network import Network
from replication.fewshot.plans import Wishes, new_piece
from replication.fewshot.scorer import Scorer
from replication.fewshot.style import Style
from replication.learning.randomness import next_seed
from replication.music.duplicates import Phrases
from replication.music.encodings.parts import PITCH, SLOT, as_song
from replication.music.keys import Key, find_key
from replication.music.midi import read_song
from replication.music.song import Song
from replication.music.song_files import empty_sequence, with_song

EXAMPLES = 3  # pieces
SCORED = 1000  # notes of each song, from its start


class Case(NamedTuple):
    """Rows of the songbook."""

    song: int
    examples: list[int]  # of its style
    others: list[int]  # of another


class Trial(NamedTuple):
    song: Song  # as it is read back from its MIDI file
    tonic: int
    examples: list[Song]


def cases_of(songs: pd.DataFrame, count: int, rng: np.random.Generator) -> list[Case]:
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


def trials(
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


def nlls(network: Network, book: Songbook, case: Case) -> list[float]:
    """The piece's NLL alone, after its style's examples, and after another's.

    The metre's share is left out, since it would give a gain to any network.
    """
    song = book.song(case.song)
    start = replace(song, events=song.events[:SCORED])
    # As in `encore score`, another version of the song is no example.
    itself = Phrases([song.events[:, PITCH]])
    sets = (map(book.song, x) for x in ([], case.examples, case.others))
    unlike = ([x for x in own if not itself.copies(x.events[:, PITCH]).any()] for own in sets)
    return [Scorer(network, examples).nll_of_notes(start) for examples in unlike]


def _saved(song: Song, key: Key) -> Song:
    return read_song("a new piece", bytes(with_song(empty_sequence(song, key), song, {})))
