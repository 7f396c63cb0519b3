"""Real tunes from music21's corpus, and the ways in which one sound may be saved."""

import re
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from replication.corpora.bundled import abc_tunes, notes_of_abc
from replication.music.midi import write_midi
from replication.music.notes import concatenate

BEAT = 0.61  # seconds


@cache
def dances(kind, count):
    """Jigs or reels of Ryan's collection, on which no threshold was chosen."""
    fields = {"jig": [r"^M: ?6/8", "^R: ?jig"], "reel": ["^R: ?reel"]}[kind]
    tunes = abc_tunes("ryansMammoth/*.abc")
    chosen = (x for x in tunes if all(re.search(f, x, re.MULTILINE | re.I) for f in fields))
    return [notes_of_abc(tune) for tune in islice(chosen, count)]


def scaled(notes, factor):
    return replace(notes, onset=notes.onset * factor, duration=notes.duration * factor)


def later(notes, beats, first=0):
    return replace(notes, onset=notes.onset + beats * (np.arange(len(notes)) >= first))


# Each gives notes and the seconds in their beat.
SAVED = {
    "as written": lambda x: (x, BEAT),
    "on a map of 120": lambda x: (later(scaled(x, BEAT / 0.5), 2.83), 0.5),
    "doubled values": lambda x: (scaled(x, 2), BEAT / 2),
    "halved values": lambda x: (scaled(x, 0.5), BEAT * 2),
    "after silence": lambda x: (later(x, 0.37), BEAT),
    "with a long pause": lambda x: (later(x, 1000.3, len(x) // 2), BEAT),
    "on two tracks": lambda x: (concatenate([x, x]), BEAT),
}


def folder_with(folder, tunes, way="as written"):
    for number, tune in enumerate(tunes):
        notes, beat = SAVED[way](tune)
        write_midi(notes, folder / f"{number:02}.mid", beat)
    return folder
