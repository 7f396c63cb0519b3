"""Real tunes from music21's corpus, saved in several ways."""

from functools import cache
from itertools import islice

from benchmarks.reading import SAVED, ryans
from replication.corpora.bundled import notes_of_abc
from replication.music.midi import write_midi


@cache
def dances(kind, count):
    return [notes_of_abc(tune) for tune in islice(ryans(kind), count)]


def folder_with(folder, tunes, way="as written"):
    for number, tune in enumerate(tunes):
        notes, beat = SAVED[way](tune)
        write_midi(notes, folder / f"{number:02}.mid", beat)
    return folder
