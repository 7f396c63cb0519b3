import io
import subprocess
import sys

import mido
import pytest

from replication.cli import main
from replication.errors import FileError
from replication.music.midi import MAX_BYTES, read_midi, read_timed

SCALE = [60, 62, 64, 65, 67, 69, 71, 72]


def scale(*first, ticks=480, channel=0, kind=1):
    midi = mido.MidiFile(type=kind, ticks_per_beat=ticks)
    track = midi.add_track()
    track.extend(first)
    for pitch in SCALE:
        track.append(mido.Message("note_on", note=pitch, velocity=64, channel=channel))
        track.append(mido.Message("note_off", note=pitch, time=ticks, channel=channel))
    buffer = io.BytesIO()
    midi.save(file=buffer)
    return buffer.getvalue()


def assert_scale(path):
    notes = read_midi(path)
    assert notes.pitch.tolist() == SCALE
    assert notes.onset.tolist() == list(range(8))
    assert notes.duration.tolist() == [1] * 8


AS_PEOPLE_SAVE_THEM = {
    "format 0": scale(kind=0),
    "high resolution": scale(ticks=30720),
    "Latin-1 name": scale(mido.MetaMessage("track_name", name="Flûte")),
    "impossible key": scale(mido.UnknownMetaMessage(0x59, [100, 9])),
    "controller above 127": scale(mido.Message("control_change", control=7, value=99)).replace(
        b"\xb0\x07\x63", b"\xb0\x07\xc8"
    ),
    "note of no length": scale(mido.Message("note_on", note=30), mido.Message("note_off", note=30)),
    "note that never ends": scale(mido.Message("note_on", note=30)),
    "stuck note of a later pitch": scale(mido.Message("note_on", note=64)),
    "three stuck notes": scale(*(mido.Message("note_on", note=n) for n in (67, 67, 72))),
    "Shift-JIS name": scale(mido.UnknownMetaMessage(0x03, list("音階".encode("shift_jis")))),
    "padding after the last track": scale() + b"\0\0",
}
REFUSED = {
    "empty": b"",
    "not a MIDI file": b"pitch,duration\n60,4\n",
    "cut short": scale()[:-20],
    "cut short inside the header": scale()[:9],
    "format 2": scale(kind=2),
    "SMPTE": scale()[:12] + b"\xe7\x28" + scale()[14:],
    "RIFF": b"RIFF\0\0\0\0RMIDdata\0\0\0\0" + scale(),
    "longer than the limit": scale(mido.Message("control_change", time=2**27), ticks=1),
}


@pytest.mark.parametrize("case", AS_PEOPLE_SAVE_THEM)
def test_odd_files_give_the_same_notes(case, tmp_path):
    path = tmp_path / "gamme é 1.MID"
    path.write_bytes(AS_PEOPLE_SAVE_THEM[case])
    assert_scale(path)


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(cause, tmp_path):
    path = tmp_path / "song.mid"
    path.write_bytes(REFUSED[cause])
    with pytest.raises(FileError, match=f"song.mid: .*{cause}"):
        read_midi(path)


def test_a_file_cut_between_tracks_is_refused(tmp_path):
    path = tmp_path / "song.mid"
    path.write_bytes(scale()[:10] + b"\0\2" + scale()[12:])
    with pytest.raises(FileError, match="cut short"):
        read_midi(path)


def test_a_huge_file_is_refused(tmp_path):
    path = tmp_path / "song.mid"
    path.write_bytes(scale().ljust(MAX_BYTES + 1, b"\0"))
    with pytest.raises(FileError, match="larger than the limit"):
        read_midi(path)


def test_overlapping_notes_of_one_pitch_are_both_kept(tmp_path):
    midi, kinds = mido.MidiFile(), ["note_on", "note_on", "note_off", "note_off"]
    midi.add_track().extend(mido.Message(kind, note=60, time=480) for kind in kinds)
    midi.save(tmp_path / "a.mid")
    notes = read_midi(tmp_path / "a.mid")
    assert (notes.onset.tolist(), notes.duration.tolist()) == ([1, 2], [2, 2])


def test_a_missing_note_off_does_not_shift_the_later_notes_of_its_pitch(tmp_path):
    midi, kinds = mido.MidiFile(), ["note_on", *["note_on", "note_off"] * 3]
    midi.add_track().extend(mido.Message(kind, note=60, time=480) for kind in kinds)
    midi.save(tmp_path / "a.mid")
    notes = read_midi(tmp_path / "a.mid")
    assert (notes.onset.tolist(), notes.duration.tolist()) == ([2, 4, 6], [1, 1, 1])


def test_tempo_changes_on_a_later_track_agree_with_mido(tmp_path):
    midi = mido.MidiFile(file=io.BytesIO(scale()))
    changes = [(480, 400_000), (5 * 480, 900_000)]
    midi.add_track().extend(mido.MetaMessage("set_tempo", time=t, tempo=x) for t, x in changes)
    midi.save(tmp_path / "a.kar")
    notes, tempi = read_timed(tmp_path / "a.kar")
    assert notes.pitch.tolist() == SCALE and tempi.prevailing(notes) == 0.4
    assert (
        tempi.seconds_between(0, 8)
        == tempi.seconds(notes.release)[-1]
        == pytest.approx(midi.length)
    )


def test_encode_prints_csv_and_imports_no_torch(tmp_path):
    (tmp_path / "a.mid").write_bytes(scale())
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "replication",
        "encode",
        tmp_path / "a.mid",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["pitch,duration,advance", *(f"{p},4,4" for p in SCALE)]
    assert " torch" not in done.stderr


def test_encode_explains_drums_and_missing_files(tmp_path):
    (tmp_path / "drums.mid").write_bytes(scale(channel=9))
    with pytest.raises(SystemExit, match=r"drums\.mid: has no pitched notes"):
        main(["encode", str(tmp_path / "drums.mid")])
    with pytest.raises(SystemExit, match=r"absent\.mid: no such file"):
        main(["encode", str(tmp_path / "absent.mid")])
