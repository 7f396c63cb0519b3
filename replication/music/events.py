"""Respells the MIDI events that symusic misreads, as ones that mean the same.

It reads no length for a SysEx packet that starts with F7, which shifts every later note. It also
ends no note at All Notes Off, and refuses a header of more than six bytes.
"""

from collections import Counter
from collections.abc import Callable, Iterator

NOTE_OFF, NOTE_ON, CONTROL, SYSEX, PACKET, META = 0x80, 0x90, 0xB0, 0xF0, 0xF7, 0xFF
# All Sound Off, All Notes Off, and the four changes of mode that imply it.
ENDS_ALL_NOTES = (120, 123, 124, 125, 126, 127)
EMPTY_TEXT, END_OF_TRACK = b"\xff\x01\0", b"\xff\x2f\0"


def with_tracks(data: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """The file with a plain header, and with `change` applied to the events of each whole track."""
    chunks, start = [b"MThd\0\0\0\6" + data[8:14]], 8 + int.from_bytes(data[4:8])
    while start < len(data):
        stop = start + 8 + int.from_bytes(data[start + 4 : start + 8])
        chunk = data[start:stop]
        if chunk.startswith(b"MTrk") and stop <= len(data):
            track = change(chunk[8:])
            chunk = b"MTrk" + len(track).to_bytes(4) + track
        chunks.append(chunk)
        start = stop
    return b"".join(chunks)


def without_packets(track: bytes) -> bytes:
    return respelled(track) if PACKET in track else track


def respelled(track: bytes) -> bytes:
    """Each SysEx event becomes an empty text, and All Notes Off a note-off for each held key."""
    parts, held = [], [Counter[int]() for _ in range(16)]
    for wait, event in _events(track):
        parts += [wait, EMPTY_TEXT if event[0] in (SYSEX, PACKET) else event]
        kind, channel = event[0] & 0xF0, event[0] & 0x0F
        if kind == NOTE_ON and event[2]:
            held[channel][event[1]] += 1
        elif kind in (NOTE_ON, NOTE_OFF) and held[channel][event[1]]:
            held[channel][event[1]] -= 1
        elif kind == CONTROL and event[1] in ENDS_ALL_NOTES:
            parts += [bytes([0, NOTE_OFF + channel, key, 0]) for key in held[channel].elements()]
            held[channel].clear()
    return b"".join(parts)


def timed_events(track: bytes) -> Iterator[tuple[int, bytes]]:
    """Each event's tick, and its bytes with the status written out."""
    tick = 0
    for wait, event in _events(track):
        tick += _number(wait, 0)[0]
        yield tick, event


def _events(track: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The bytes of each event's delta time, and those of the event with its status written out."""
    place, running = 0, 0
    while place < len(track):
        start = _number(track, place)[1]
        wait, status = track[place:start], int.from_bytes(track[start : start + 1])
        status, start = (status, start + 1) if status & 0x80 else (running, start)
        if status in (SYSEX, PACKET, META):
            size, place = _number(track, start + (status == META))
            place += size
        elif NOTE_OFF <= status < SYSEX:
            # Program changes and channel pressure have one data byte.
            running, place = status, start + (1 if 0xC0 <= status < 0xE0 else 2)
        else:
            raise ValueError("a track holds an event of no known kind")
        if place > len(track):
            raise ValueError("a track ends inside an event")
        event = bytes([status]) + track[start:place]
        yield wait, event
        if event == END_OF_TRACK:
            return


def _number(track: bytes, start: int) -> tuple[int, int]:
    """A variable-length quantity, and the place after it."""
    value = 0
    for place, byte in enumerate(track[start : start + 4], start + 1):
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value, place
    raise ValueError("a track holds a time or a length that does not end")
