"""Writes a song as a MIDI file that a notation program opens with its metre, key and parts."""

from collections.abc import Mapping

from replication.music.keys import Key
from replication.music.midi import TICKS_PER_BEAT
from replication.music.sequence import KEY_SIGNATURE, TIME_SIGNATURE, Event, Lane, Sequence, meta
from replication.music.song import DRUMS, KEYBOARDS, PEDAL, Song


def empty_sequence(song: Song, key: Key) -> Sequence:
    """A first track that holds the song's first tempo, and its signatures."""
    signature = song.signature
    # The last two bytes are the metronome's clocks to a click, and 32nd notes to a quarter.
    metre = signature.beats, signature.unit.bit_length() - 1, round(24 * signature.beat), 8
    scale = key.sharps.to_bytes(signed=True) + bytes([key.mode == "minor"])
    track = [Event(0, meta(TIME_SIGNATURE, bytes(metre))), Event(0, meta(KEY_SIGNATURE, scale))]
    return Sequence(TICKS_PER_BEAT, [track]).with_tempo(0, song.tempi.seconds_per_beat[0])


def with_song(sequence: Sequence, song: Song, lanes: Mapping[int, Lane]) -> Sequence:
    """Each part that plays goes to its lane, or if it has none to a new track."""
    keyboards = {}
    for number, part in enumerate(song.parts):
        notes, lane = song.notes[song.notes.track == number], lanes.get(number)
        if part.program == PEDAL or not len(notes):
            continue
        if lane is None:
            sequence, lane = sequence.with_track(part.name, part.program, part.program == DRUMS)
        sequence = sequence.with_notes(lane, notes)
        if part.program < KEYBOARDS:
            keyboards[lane.channel] = lane
    for lane in keyboards.values():
        sequence = sequence.with_notes(lane, song.notes[song.programs == PEDAL], pedal=True)
    return sequence
