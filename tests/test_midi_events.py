"""Valid MIDI that is spelled unusually, against mido and against cases worked by hand."""

import io

import mido
import pytest
from hypothesis import given
from hypothesis import strategies as st

from replication.errors import FileError
from replication.music.encodings import ENCODINGS, encode_file
from replication.music.midi import read_midi

END = b"\0\xff\x2f\0"
PACKETS = b"\0\xf0\x03\x43\x12\0" + b"\x10\xf7\x02\x43\x12" + b"\x20\xf7\x03\x43\x12\xf7"


def midi(*tracks, more_header=b""):
    """At 96 ticks a beat."""
    header = b"\0\1" + len(tracks).to_bytes(2) + b"\0\x60" + more_header
    chunks = [(b"MThd", header), *((b"MTrk", track + END) for track in tracks)]
    return b"".join(kind + len(body).to_bytes(4) + body for kind, body in chunks)


def note(pitch):
    return bytes([0, 0x90, pitch, 64, 96, pitch, 0])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("events") / "song.mid"


def heard(path, data):
    path.write_bytes(data)
    notes = read_midi(path)
    return sorted(zip(notes.onset, notes.pitch, notes.duration, strict=True))


def test_sysex_in_packets_takes_only_its_own_time(path):
    assert heard(path, midi(note(60) + PACKETS + note(62))) == [(0, 60, 1), (1.5, 62, 1)]


@given(st.lists(st.tuples(st.integers(0, 127), st.lists(st.integers(0, 127))), min_size=1))
def test_notes_between_any_packets_start_when_mido_says(path, packets):
    events = (bytes([wait, 0xF7, len(x), *x]) + note(60 + wait % 9) for wait, x in packets)
    data, tick, onsets = midi(b"".join(events)), 0, []
    for message in mido.MidiFile(file=io.BytesIO(data)).tracks[0]:
        tick += message.time
        onsets += [tick / 96] * (message.type == "note_on" and message.velocity > 0)
    assert [x[0] for x in heard(path, data)] == onsets


@pytest.mark.parametrize("controller", [120, 123, 127])
def test_all_notes_off_ends_the_notes_of_its_channel(path, controller):
    chord = b"\0\x90\x3c\x40\0\x40\x40" + bytes([96, 0xB0, controller, 0])
    track = b"\0\x91\x30\x40" + chord * 2 + b"\x60\x81\x30\0"
    assert heard(path, midi(track)) == [(0, 48, 3), (0, 60, 1), (0, 64, 1), (1, 60, 1), (1, 64, 1)]
    # Reset All Controllers ends nothing.
    assert heard(path, midi(track.replace(bytes([0xB0, controller]), b"\xb0\x79"))) == [(0, 48, 3)]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_reads_all_three_alike(path, encoding):
    path.write_bytes(midi(b"".join(map(note, range(60, 66)))))
    plain = encode_file(path, encoding).tolist()
    odd = (bytes([0, 0xF7, 1, 0xF8, 0, 0x90, x, 64, 96, 0xB0, 123, 0]) for x in range(60, 66))
    path.write_bytes(midi(b"".join(odd), more_header=b"\0\0\0"))
    assert encode_file(path, encoding).tolist() == plain and len(plain) >= 5


def test_a_packet_that_outruns_its_track_is_refused(path):
    with pytest.raises(FileError, match=r"song\.mid: damaged .*ends inside an event"):
        heard(path, midi(note(60) + b"\0\xf7\x7f\1"))


@given(st.binary(max_size=40))
def test_any_bytes_after_a_note_keep_the_note_or_are_refused(path, junk):
    try:
        assert (0, 60, 1) in heard(path, midi(note(60) + PACKETS + junk))
    except FileError as error:
        assert "song.mid" in str(error)
