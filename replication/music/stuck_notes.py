"""Mends the notes that follow a missing note-off.

symusic ends the oldest open note of a pitch first. After a note that never ends, each later one of
its pitch would take the next one's end, and the last would be lost.
"""

import numpy as np

from replication.music.events import END_OF_TRACK, NOTE_OFF, NOTE_ON, with_tracks

MOST_STUCK = 4  # on one pitch and channel
LONGEST_WAIT = b"\xff\x01\0\xff\xff\xff\x7f\xff\x01\0"  # between two empty texts
NOTE_OFFS = np.array([[(0, NOTE_OFF + c, p, 0) for p in range(128)] for c in range(16)], np.uint8)
Columns = dict[str, np.ndarray]


def with_late_release(data: bytes) -> bytes:
    """The same file, in which notes that never ended now end very late, and so can be seen."""
    return with_tracks(data, _late_release)


def _late_release(track: bytes) -> bytes:
    """Lets go of every key that the track could have pressed, going by the bytes in it."""
    if not track.endswith(END_OF_TRACK):
        return track
    channels = [channel for channel in range(16) if NOTE_ON + channel in track]
    pitches = [pitch for pitch in range(128) if pitch in track]
    keys = b"".join(NOTE_OFFS[channel, pitches].tobytes() for channel in channels)
    return track[: -len(END_OF_TRACK)] + LONGEST_WAIT + keys * MOST_STUCK + b"\0" + END_OF_TRACK


def without_stuck_notes(track: Columns, end: int) -> Columns:
    """Where a note outlasts `end`, each real note-off of its pitch goes to the newest open note."""
    onset, duration = track["time"].astype(np.int64), track["duration"].copy()
    release = onset + duration
    for pitch in np.unique(track["pitch"][release > end]):
        notes = np.flatnonzero(track["pitch"] == pitch)
        duration[notes], sounding = 0, []
        events = [(onset[n], True, n) for n in notes] + [(release[n], False, n) for n in notes]
        for time, starts, note in sorted(events):
            if starts:
                sounding.append(note)
            elif sounding and time <= end:
                note = sounding.pop()
                duration[note] = time - onset[note]
    return track | {"duration": duration}
