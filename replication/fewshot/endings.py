"""Whether a piece ends, and a closing chord for one that only stops."""

from dataclasses import replace

import numpy as np

from replication.music.keys import Key
from replication.music.musicianship import commonest_length
from replication.music.notes import Notes, concatenate
from replication.music.song import DRUMS, Song

ROLLED = 0.15  # quarter notes, over which a pianist may spread one chord


def ends_at_home(song: Song, tonic: int) -> bool:
    """The last note starts on a beat and is held, and the tonic is the lowest that sounds with it.

    Held means for a quarter note, or for twice the commonest note if that is shorter.
    """
    notes = song.pitched
    if not len(notes):
        return False
    last = notes.onset.max()
    chord, bar = notes[notes.release > last], song.bars.number(last)
    beat = min(song.bars.signature(bar).beat, 1 if song.bars.signature(bar).beat > 1.5 else 1.5)
    beats = (last - song.bars.start(bar)) / beat
    on_beat = abs(beats - round(beats)) < 0.01 or not song.signatures
    held = chord.duration[chord.onset == last].max() >= min(2 * commonest_length(notes), 1) - 0.01
    return bool(on_beat and held and chord.pitch.min() % 12 == tonic)


def closed(song: Song, key: Key, start: float, end: float) -> Song:
    """With a tonic chord from its last strong beat until `end`, unless it ends on one."""
    if not len(song.pitched) or (ends_at_home(song, key.tonic) and _is_triad(song.pitched, key)):
        return song
    notes, last = song.notes, song.pitched.onset.max()
    bar = song.bars.number(last)
    signature, line = song.bars.signature(bar), song.bars.start(bar)
    beats = round(signature.bar / signature.beat)
    strong = signature.bar / 2 if beats % 2 == 0 and signature.bar >= 3 else signature.bar
    cut = max(line + (last - line) // strong * strong if song.signatures else last - ROLLED, start)
    if not song.signatures:
        end = max(end, cut + signature.bar)
    third = 3 if key.is_minor else 4
    triad = (key.tonic + np.array([0, third, 7])) % 12

    # Each part that still plays takes the chord's notes nearest to those it had there.
    pitched = song.pitched[song.pitched.release > cut - signature.bar]
    chords = []
    for part in np.unique(pitched.track):
        own = pitched[pitched.track == part]
        moment = own.onset[np.abs(own.onset - cut).argmin()]
        chords.append(own[(own.onset <= moment + ROLLED) & (own.release > moment + 0.01)])
    chord = concatenate(chords)
    chord = chord[np.argsort(chord.pitch, kind="stable")]
    pitch = [_nearest(x, triad) for x in chord.pitch]
    pitch[0], pitch[-1] = (_nearest(x, triad[:1]) for x in chord.pitch[[0, -1]])
    if len(pitch) > 2 and triad[1] not in np.remainder(pitch, 12):
        pitch[-2] = _nearest(chord.pitch[-2], triad[1:2])
    pitch = np.maximum(pitch, pitch[0]).tolist()
    chord = Notes.of(pitch, cut, end - cut, chord.velocity, chord.track)
    chord = chord[np.unique(chord.track * 128 + chord.pitch, return_index=True)[1]]

    kept = notes[(notes.onset < cut) | (song.programs == DRUMS) & (notes.onset == cut)]
    kept = replace(
        kept,
        duration=np.where(
            kept.onset < cut, np.minimum(kept.duration, cut - kept.onset), kept.duration
        ),
    )
    return replace(song, notes=concatenate([kept, chord]))


def _is_triad(notes: Notes, key: Key) -> bool:
    """Whether the last chord has no note but the tonic's. A minor key's may be major."""
    degrees = set((notes.pitch[notes.release > notes.onset.max()] - key.tonic) % 12)
    return degrees <= {0, 4, 7} or (key.is_minor and degrees <= {0, 3, 7})


def _nearest(pitch: int, classes: np.ndarray) -> int:
    fitting = np.flatnonzero(np.isin(np.arange(128) % 12, classes))
    return int(fitting[np.abs(fitting - pitch).argmin()])
