"""The demo's music: scores that ship inside music21, written out as MIDI files.

Collections stand in for Lakh's genres and long works for MAESTRO's pieces.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from replication import command
from replication.files import digest, write_table
from replication.music.midi import write_midi
from replication.music.notes import Notes


def export(output: str, splits: dict[str, list[str]], songs_per_task: int) -> None:
    """Writes MIDI files beside `output`, which lists them. Each file pattern is one task."""
    folder, rows = Path(output).parent, []
    for split, patterns in splits.items():
        for pattern in patterns:
            task = pattern.split("/")[0] if songs_per_task > 1 else pattern.rsplit(".", 1)[0]
            for number, notes in enumerate(islice(_songs(pattern), songs_per_task)):
                song = f"{task}-{number}".replace("/", "-")
                path = folder / f"{song}.mid"
                write_midi(notes, path)
                rows.append((song, task, split, task, path.name, digest(path.read_bytes())))
    songs = pd.DataFrame(rows, columns=["song", "task", "split", "title", "file", "digest"])
    write_table(songs, output)


def abc_tunes(pattern: str) -> Iterator[str]:
    """One file can hold hundreds of tunes, and music21 would parse them all."""
    for path in files(pattern):
        yield from ("X:" + tune for tune in ("\n" + path.read_text("utf-8")).split("\nX:")[1:])


def notes_of_abc(tune: str) -> Notes:
    from music21 import converter

    return _notes(converter.parseData(tune, format="abc"))


def files(pattern: str) -> list[Path]:
    from music21 import common

    return sorted(common.getCorpusFilePath().glob(pattern))


def _songs(pattern: str) -> Iterator[Notes]:
    from music21 import converter

    if pattern.endswith(".abc"):
        return map(notes_of_abc, abc_tunes(pattern))
    # From source: music21 otherwise loads pickles from its cache.
    scores = (converter.parseFile(x, forceSource=True, storePickle=False) for x in files(pattern))
    return map(_notes, scores)


def _notes(score: Any) -> Notes:
    rows = [
        (pitch.midi, float(event.offset), float(event.quarterLength), track)
        for track, part in enumerate(score.parts)
        for event in part.flatten().stripTies(inPlace=False).notes
        if event.quarterLength
        for pitch in event.pitches
    ]
    pitch, onset, duration, track = zip(*rows, strict=True)
    return Notes.of(pitch, onset, duration, track=track)


if __name__ == "__main__":
    command.main(export)
