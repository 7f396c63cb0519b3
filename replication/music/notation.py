"""MusicXML and ABC files, read by music21 as they would be played."""

import re
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from replication.errors import FileError
from replication.music.midi import read_bytes
from replication.music.notes import VELOCITY, Notes
from replication.music.tempo import Tempi


def abc_tunes(path: Path) -> list[str]:
    """The text of each tune, after the fields that the file gives for all of them."""
    _require_music21(path)
    # Only titles and words have letters outside ASCII, so their encoding does not matter.
    text = "\n".join(read_bytes(path).decode("utf-8-sig", "replace").splitlines())
    header, *tunes = re.split(r"^(?=X:)", text, flags=re.MULTILINE)
    shared = "".join(re.findall(r"^[LMQ]:.*\n", header, re.MULTILINE))
    return [tune.replace("\n", "\n" + shared, 1) for tune in tunes] or [header]


def read_notation(path: Path, tune: str | None = None) -> tuple[Notes, Tempi]:
    """A MusicXML file, or one of `abc_tunes`. Repeats are played, and chord symbols are not."""
    _require_music21(path)
    from music21 import converter

    if tune is None:
        read_bytes(path)  # for its checks
    try:
        with warnings.catch_warnings(action="ignore"):
            # From source: music21 otherwise loads pickles from its cache.
            return _played(
                converter.parseFile(path, format="musicxml", forceSource=True, storePickle=False)
                if tune is None
                else converter.parseData(tune, format="abc")
            )
    except Exception as error:  # music21 raises errors of many kinds on a damaged file
        kind, detail = "MusicXML" if tune is None else "ABC", str(error).partition("\n")[0]
        raise FileError(path, f"not readable as {kind} ({detail})") from error


def _require_music21(path: Path) -> None:
    if not find_spec("music21"):
        raise FileError(path, "MusicXML and ABC need music21: run `pip install music21`")


def _played(score: Any) -> tuple[Notes, Tempi]:
    from music21 import harmony, repeat

    for part in score.parts:
        _open_repeats(part)
    # Music whose repeat signs make no sense is played straight through.
    if all(x.hasMeasures() and repeat.Expander(x).isExpandable() for x in score.parts):
        score = score.expandRepeats()
    score.toSoundingPitch(inPlace=True)
    score.stripTies(inPlace=True)
    rows = [
        (pitch.midi, event.offset, event.quarterLength, event.volume.velocity or VELOCITY, track)
        for track, part in enumerate(score.parts)
        for event in part.flatten().notes
        if event.quarterLength and not isinstance(event, harmony.Harmony)
        for pitch in event.pitches
    ]
    marks = score.flatten().getElementsByClass("MetronomeMark")
    changes = [(x.offset, 60 / bpm) for x in marks if (bpm := x.getQuarterBPM())]
    return (
        Notes.of(*np.array(rows, float).reshape(-1, 5).T),
        Tempi.of(*np.array(changes, float).reshape(-1, 2).T),
    )


def _open_repeats(part: Any) -> None:
    """A repeat with no opening sign goes back to the end of the repeat before it, as players take
    it. music21 would go back to the very start."""
    from music21 import bar

    start, opened = None, True
    for measure in part.getElementsByClass("Measure"):
        opened = opened or getattr(measure.leftBarline, "direction", None) == "start"
        if start is None and not measure.getSpannerSites("RepeatBracket"):
            start = measure
        if getattr(measure.rightBarline, "direction", None) == "end":
            if start is not None and not opened:
                start.leftBarline = bar.Repeat("start")
            start, opened = None, False
