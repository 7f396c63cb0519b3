"""MusicXML and ABC files, read by music21 as they would be played."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from replication.errors import FileError
from replication.music.bars import Signature, changes
from replication.music.events import END_OF_TRACK
from replication.music.midi import read_bytes
from replication.music.notes import VELOCITY, Notes
from replication.music.sequence import Event, Sequence
from replication.music.song import Part, Song
from replication.music.tempo import Tempi


def abc_tunes(path: Path) -> list[str]:
    """The text of each tune, after the fields that the file gives for all of them."""
    _require_music21(path)
    # Only titles and words have letters outside ASCII, so their encoding does not matter.
    text = "\n".join(read_bytes(path).decode("utf-8-sig", "replace").splitlines())
    header, *tunes = re.split(r"^(?=X:)", text, flags=re.MULTILINE)
    shared = "".join(re.findall(r"^[LMQ]:.*\n", header, re.MULTILINE))
    return [tune.replace("\n", "\n" + shared, 1) for tune in tunes] or [header]


def read_notation(path: Path, tune: str | None = None) -> Song:
    """A MusicXML file, or one of `abc_tunes`. Repeats are played, and chord symbols are not."""
    return _converted(path, tune, _song)


def as_sequence(path: Path, tune: str | None = None) -> tuple[Sequence, float]:
    """The same as MIDI, with its parts, metre and key. Also the quarter notes of silence that are
    put before a pickup, so that the bar lines stay where they were."""
    return _converted(path, tune, _sequence)


def _converted[T](path: Path, tune: str | None, convert: Callable[[Any], T]) -> T:
    _require_music21(path)
    from music21 import converter

    if tune is None:
        read_bytes(path)  # for its checks
    try:
        with warnings.catch_warnings(action="ignore"):
            # From source: music21 otherwise loads pickles from its cache.
            score = (
                converter.parseFile(path, format="musicxml", forceSource=True, storePickle=False)
                if tune is None
                else converter.parseData(tune, format="abc")
            )
            return convert(_played(score))
    except Exception as error:  # music21 raises errors of many kinds on a damaged file
        kind, detail = "MusicXML" if tune is None else "ABC", str(error).partition("\n")[0]
        raise FileError(path, f"not readable as {kind} ({detail})") from error


def _require_music21(path: Path) -> None:
    if not find_spec("music21"):
        raise FileError(path, "MusicXML and ABC need music21: run `pip install music21`")


def _played(score: Any) -> Any:
    from music21 import repeat

    for part in score.parts:
        _open_repeats(part)
    # Music whose repeat signs make no sense is played straight through.
    if all(x.hasMeasures() and repeat.Expander(x).isExpandable() for x in score.parts):
        score = score.expandRepeats()
    score.toSoundingPitch(inPlace=True)
    score.stripTies(inPlace=True)
    return score


def _sequence(score: Any) -> tuple[Sequence, float]:
    from music21.midi import translate

    first = score.recurse().getElementsByClass("Measure").first()
    lead_in, length = float(first.paddingLeft) if first else 0, float(score.highestTime)
    # Any repeat signs that are left make no sense, and music21 would try to play them.
    score.remove([*score.recurse().getElementsByClass(["Harmony", "RepeatMark"])], recurse=True)
    written = Sequence.parse(translate.streamToMidiFile(score).writestr())
    delay, end = (round(x * written.ticks_per_quarter) for x in (lead_in, lead_in + length))

    def moved(event: Event) -> Event:
        if event.data == END_OF_TRACK:
            return event._replace(tick=end)  # music21 adds a beat
        return event._replace(tick=event.tick + delay) if event.tick or event.is_key else event

    return replace(written, tracks=[[*map(moved, track)] for track in written.tracks]), lead_in


def _song(score: Any) -> Song:
    from music21 import harmony

    rows = [
        (pitch.midi, event.offset, event.quarterLength, event.volume.velocity or VELOCITY, track)
        for track, part in enumerate(score.parts)
        for event in part.flatten().notes
        if event.quarterLength and not isinstance(event, harmony.Harmony)
        for pitch in event.pitches
    ]
    marks = score.flatten().getElementsByClass("MetronomeMark")
    tempi = [(x.offset, 60 / bpm) for x in marks if (bpm := x.getQuarterBPM())]
    key = score.recurse().getElementsByClass("KeySignature").first()
    return Song(
        Notes.of(*np.array(rows, float).reshape(-1, 5).T),
        tuple(map(_part, score.parts)),
        _signatures(score.parts[0]) if len(score.parts) else (),
        Tempi.of(*np.array(tempi, float).reshape(-1, 2).T),
        key and key.sharps,
    )


def _part(part: Any) -> Part:
    instrument = part.recurse().getElementsByClass("Instrument").first()
    return Part((instrument and instrument.midiProgram) or 0, part.partName or "")


def _signatures(part: Any) -> tuple[Signature, ...]:
    """They start at whole bars, so that a pickup or an uneven repeat shifts no later bar line."""
    found: list[Signature] = []
    written = None
    for measure in part.getElementsByClass("Measure"):
        written, start = measure.timeSignature or written, float(measure.offset)
        if written:
            signature = Signature(start, written.numerator, written.denominator)
            last = found[-1] if found else None
            same = last and last[1:] == signature[1:] and not (start - last.start) % last.bar
            if measure.quarterLength == signature.bar and signature.is_usable and not same:
                found.append(signature)
    return (*changes(found[:1]), *found[1:])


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
