"""What the packaged generator learns from: MAESTRO, Lakh, and single parts of Lakh's songs.

A task is `source/style`. Parts are there because people bring melodies and small ensembles, which
neither data set has as such. A file in several splits is kept in the first: training comes first.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from replication.corpora.lakh import LAKH
from replication.corpora.maestro import MAESTRO
from replication.corpora.published import DataPlace
from replication.corpora.tokens import Corpus
from replication.music.encodings import ENCODINGS
from replication.music.encodings.triples import Triples
from replication.music.midi import read_midi
from replication.music.notes import Notes

PARTS_PER_SONG = 3
LEAST_NOTES, LEAST_PITCHES = 128, 8  # of a part


def encode(encoding: str, place: DataPlace) -> Corpus:
    rows, encoded = [], list[tuple[str, Notes, Triples]]()
    for name, source in (("maestro", MAESTRO), ("lakh", LAKH)):
        songs = source.obtain(place.data, place.sources[name])
        by_split = [songs[songs["split"] == split] for split in ("train", "validation", "test")]
        songs = pd.concat(by_split).drop_duplicates("digest")
        if name == "maestro":
            songs["task"] = songs["title"].str.partition(":")[0]
        for song in songs.to_dict("records"):
            notes = read_midi(Path(place.data, source.folder, song["file"]), mend=False)
            versions = [(f"{name}/{song['task']}", notes)]
            versions += _parts(notes) if name == "lakh" else []
            for number, (task, version) in enumerate(versions):
                key = f"{song['digest']}/{number}"
                rows.append(song | {"task": task, "digest": key})
                encoded.append((key, version, ENCODINGS[encoding].encode(version)))
    return Corpus.of("mixture", encoding, pd.DataFrame(rows), encoded)


def _parts(notes: Notes) -> Iterator[tuple[str, Notes]]:
    """The tracks with the most varied intervals, alone and together. Their style is a texture."""
    tracks = [notes[notes.track == number] for number in np.unique(notes.track)]
    tracks = [x for x in tracks if len(x) >= LEAST_NOTES and len(set(x.pitch)) >= LEAST_PITCHES]
    tracks.sort(key=lambda x: -len(np.unique(x.pitch[1:] * 128 + x.pitch[:-1])))
    chosen = tracks[:PARTS_PER_SONG]
    if len(tracks) > PARTS_PER_SONG:
        chosen.append(notes[np.isin(notes.track, [track.track[0] for track in chosen])])
    for part in chosen:
        onsets = np.unique(part.onset)
        voices, octave = round(len(part) / len(onsets)), round(part.pitch.mean() / 12)
        pace = round(np.log2(np.median(np.diff(onsets, append=onsets[-1] + 1))))
        yield f"parts/{voices} voices, octave {octave}, pace {pace}", part
