"""What a musician would check in a piece. Each measure is NaN for music that it cannot apply to."""

from collections.abc import Sequence

import numpy as np

from replication.music.copying import Copies, copied_share
from replication.music.notes import Notes
from replication.music.song import PEDAL, Song

EXACT = 0.02  # quarter notes
RUN = 12  # notes
MISSED = 0.02  # of a piece's notes: the absence of an instrument with more would be heard


def long_notes_on_beats(song: Song) -> float:
    """Of the notes at least twice as long as the commonest, the share that start on a beat."""
    notes = song.pitched
    long = notes[notes.duration > 2 * commonest_length(notes) - EXACT]
    _, place, beat = _places(song, long)
    return _share(np.abs(place / beat - np.rint(place / beat)) * beat < EXACT)


def bass_on_downbeats(song: Song) -> float:
    """The share of the bass notes that start a bar. They are the lowest tenth of the notes."""
    notes = song.pitched
    return _share(_places(song, notes[notes.pitch <= np.quantile(notes.pitch, 0.1)])[1] < EXACT)


def repeated_bars(song: Song) -> float:
    """The share of the bars with notes whose pitches and onsets are those of an earlier bar."""
    bar, place, _ = _places(song, song.pitched)
    notes = np.stack([np.rint(place * 24), song.pitched.pitch], 1).astype(int).tolist()
    bars: dict[int, set[tuple[int, ...]]] = {}
    for number, note in zip(bar.tolist(), notes, strict=True):
        bars.setdefault(number, set()).add(tuple(note))
    return 1 - len(set(map(frozenset, bars.values()))) / len(bars)


def time_in_four_voices(song: Song) -> float:
    """The share of the time from the first note to the last in which exactly four notes sound."""
    notes = song.pitched
    times = np.concatenate([notes.onset, notes.release])
    order = np.argsort(times)
    sounding = np.cumsum(np.repeat([1, -1], len(notes))[order])
    return float(np.diff(times[order]) @ (sounding[:-1] == 4) / np.ptp(times))


def outer_parallels(song: Song) -> float:
    """Per 16 bars: how often the highest and lowest notes both move, and stay a fifth or an octave
    apart, in either direction. Leaps of an octave do not count."""
    notes = song.pitched
    times = np.unique(notes.onset)[:, None]
    sounds = (notes.onset <= times + EXACT) & (notes.release > times + EXACT)
    top, bass = np.where(sounds, notes.pitch, 0).max(1), np.where(sounds, notes.pitch, 127).min(1)
    perfect = np.isin((top - bass) % 12, (0, 7)) & (top > bass)
    together = (np.diff(top) % 12 != 0) & (np.diff(top - bass) % 12 == 0)
    bars = (notes.release.max() - notes.onset.min()) / song.signature.bar
    return float(16 * np.sum(perfect[1:] & perfect[:-1] & together) / bars)


def copied(song: Song, examples: Sequence[Song]) -> float:
    """The share of the notes in a run of `RUN` with the intervals of an example."""
    copies = Copies([_pitches(x) for x in examples])
    return copied_share(copies.lengths(_pitches(song)), RUN)


def is_set_like(song: Song, examples: Sequence[Song]) -> bool:
    """It has the metre and key signature of an example, and one's instruments, drums included."""
    heard = set(_instruments(song))
    return (
        song.signature in [x.signature for x in examples]
        and song.sharps in [x.sharps for x in examples]
        and any(
            {program for program, share in own.items() if share > MISSED} <= heard <= set(own)
            for own in map(_instruments, examples)
        )
    )


def commonest_length(notes: Notes) -> float:
    lengths, counts = np.unique(notes.duration.round(3), return_counts=True)
    return float(lengths[counts.argmax()])


def _instruments(song: Song) -> dict[int, float]:
    """Each program's share of the notes."""
    programs, counts = np.unique(song.programs[song.programs != PEDAL], return_counts=True)
    return dict(zip(programs.tolist(), counts / counts.sum(), strict=True))


def _pitches(song: Song) -> np.ndarray:
    return song.pitched.pitch[np.lexsort((song.pitched.pitch, song.pitched.onset))]


def _places(song: Song, notes: Notes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each note's bar, its onset within that bar, and the length of a beat there."""
    bar = [song.bars.number(onset + EXACT / 2) for onset in notes.onset]
    place = notes.onset - [song.bars.start(number) for number in bar]
    return np.array(bar), place, np.array([song.bars.signature(number).beat for number in bar])


def _share(mask: np.ndarray) -> float:
    return float(mask.mean()) if len(mask) else np.nan
