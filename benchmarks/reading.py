"""How often a tune's beat and bar lines are found, in each way that its sound may be saved."""

import argparse
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from replication.corpora.bundled import abc_tunes
from replication.files import write_text
from replication.music.barring import barred
from replication.music.midi import midi_bytes, read_song
from replication.music.notation import read_notation
from replication.music.notes import Notes, concatenate
from replication.music.song import Song
from replication.music.standard import standardise

BEAT = 0.61  # seconds
NEARLY_ALL = 0.9
FIELDS = {"jig": [r"^M: ?6/8", "^R: ?jig"], "reel": ["^R: ?reel"]}


def scaled(notes: Notes, factor: float) -> Notes:
    return replace(notes, onset=notes.onset * factor, duration=notes.duration * factor)


def later(notes: Notes, beats: float, first: int = 0) -> Notes:
    return replace(notes, onset=notes.onset + beats * (np.arange(len(notes)) >= first))


# Each gives notes and the seconds in their beat.
SAVED: dict[str, Callable[[Notes], tuple[Notes, float]]] = {
    "as written": lambda x: (x, BEAT),
    "on a map of 120": lambda x: (later(scaled(x, BEAT / 0.5), 2.83), 0.5),
    "doubled values": lambda x: (scaled(x, 2), BEAT / 2),
    "halved values": lambda x: (scaled(x, 0.5), BEAT * 2),
    "after silence": lambda x: (later(x, 0.37), BEAT),
    "with a long pause": lambda x: (later(x, 1000.3, len(x) // 2), BEAT),
    "on two tracks": lambda x: (concatenate([x, x]), BEAT),
}


def ryans(kind: str) -> Iterator[str]:
    """The jigs or reels of Ryan's collection in ABC. No threshold was chosen on them."""
    for tune in abc_tunes("ryansMammoth/*.abc"):
        if all(re.search(field, tune, re.MULTILINE | re.IGNORECASE) for field in FIELDS[kind]):
            yield tune


def on_bar_lines(song: Song) -> np.ndarray:
    """A mask over the song's distinct onsets."""
    onsets, bars = np.unique(song.notes.onset.round(3)), song.bars
    return np.array([abs(x - bars.start(bars.number(x + 0.02))) < 0.02 for x in onsets])


def has_true_bar_lines(song: Song, truth: Song) -> bool:
    """A bar may hold two of the score's."""
    found, true = on_bar_lines(song), on_bar_lines(truth)
    if len(found) != len(true) or found.sum() < true.sum() / 3:
        return False
    return bool(true[found].mean() >= NEARLY_ALL)


def measured(truth: Song) -> Iterator[dict[str, object]]:
    songs = {way: read_song(way, midi_bytes(*save(truth.notes))) for way, save in SAVED.items()}
    forms = {way: standardise(x.notes, x.tempi).notes.onset for way, x in songs.items()}
    for way, song in songs.items():
        yield {
            "way": way,
            "same_form": np.array_equal(forms[way], forms["as written"]),
            "bar_lines": has_true_bar_lines(barred(song).song, truth),
            "saved_bar_lines": has_true_bar_lines(song, truth),
        }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading", description=__doc__)
    parser.add_argument("--tunes", type=int, default=100, help="of each kind (default 100)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    given, rows = parser.parse_args(), list[dict[str, object]]()
    for kind in FIELDS:
        songs = (read_notation(Path(), tune) for tune in ryans(kind))
        # A score whose bars are of unequal lengths has no one answer.
        for song in islice((x for x in songs if len(x.signatures) == 1), given.tunes):
            rows += (row | {"kind": kind} for row in measured(song))
    groups = pd.DataFrame(rows).groupby(["kind", "way"], sort=False)
    percentages = (100 * groups.mean()).round(1).assign(tunes=groups.size()).reset_index()
    print(percentages.to_string(index=False))
    if given.json:
        write_text(given.json, json.dumps(percentages.to_dict("records"), indent=1) + "\n")


if __name__ == "__main__":
    main()
