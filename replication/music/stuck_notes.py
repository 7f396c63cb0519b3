"""Mends the notes that follow a missing note-off.

symusic ends the oldest open note of a pitch first. After a note that never ends, each later one of
its pitch would take the next one's end, and the last would be lost.
"""

from collections.abc import Iterator

import numpy as np

END_OF_TRACK = b"\xff\x2f\x00"
MOST_STUCK = 4  # on one pitch and channel
LONGEST_WAIT = b"\xff\x01\0\xff\xff\xff\x7f\xff\x01\0"  # between two empty texts
Columns = dict[str, np.ndarray]


def with_late_release(data: bytes) -> bytes:
    """The same file, in which notes that never ended now end very late, and so can be seen."""
    return b"".join(_chunks(data))


def _chunks(data: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(data):
        stop = start + 8 + int.from_bytes(data[start + 4 : start + 8])
        chunk = data[start:stop]
        if chunk.startswith(b"MTrk") and chunk.endswith(END_OF_TRACK) and stop <= len(data):
            body = chunk[8 : -len(END_OF_TRACK)] + _late_release(chunk) + END_OF_TRACK
            chunk = b"MTrk" + len(body).to_bytes(4) + body
        yield chunk
        start = stop


def _late_release(track: bytes) -> bytes:
    """Lets go of every key that the track could have pressed, going by the bytes in it."""
    channels = [channel for channel in range(16) if 0x90 + channel in track]
    pitches = [pitch for pitch in range(128) if pitch in track]
    keys = b"".join(
        bytes([0, 0x80 + channel, pitch, 0]) for channel in channels for pitch in pitches
    )
    return LONGEST_WAIT + keys * MOST_STUCK + b"\0"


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
