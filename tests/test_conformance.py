"""The files of jazz-soft's test-midi-files, against what each is meant to hold."""

import pytest

from replication.errors import FileError
from replication.music.midi import read_timed

SCALE = [(pitch, n / 2, 0.5) for n, pitch in enumerate([60, 62, 64, 65, 67, 69, 71, 72])]
SILENT = ["all-gm-percussion", "empty", "silence-*", "control-7[c-f]-*", "sysex-7e-*"]


@pytest.fixture
def heard(data):
    if not (data / "midi-conformance").exists():
        pytest.skip("the data folder has no midi-conformance")

    def in_seconds(path):
        notes, tempi = read_timed(path)
        rows = zip(notes.pitch, notes.onset, notes.release, strict=True)
        timed = [(p, tempi.seconds_between(0, a), tempi.seconds_between(a, b)) for p, a, b in rows]
        return sorted(((p, round(a, 3), round(b, 3)) for p, a, b in timed), key=lambda x: x[1::-1])

    def matching(pattern, but=()):
        files = sorted((data / "midi-conformance").glob(f"test-{pattern}.mid"))
        assert files
        return [in_seconds(path) for path in files if path.stem[5:] not in but]

    return matching


@pytest.mark.parametrize(
    "pattern",
    ["c-major-scale", "vlq-*", "running-status-metaevent", "smpte-offset", "non-midi-track"],
)
def test_scales(heard, pattern):
    assert all(notes == SCALE for notes in heard(pattern))


@pytest.mark.parametrize("pattern", SILENT)
def test_files_with_no_pitched_notes(heard, pattern):
    assert not any(heard(pattern))


def test_tracks_and_channels_play_together(heard):
    merged, apart = heard("2-tracks-type-[01]")
    assert merged == apart and len(merged) == 16 and len({onset for _, onset, _ in merged}) == 8
    first, *others = heard("multichannel-chords-*")
    assert len(first) == 24 and others == [first] * 3
    with pytest.raises(FileError, match="format 2"):
        heard("2-tracks-type-2")


def test_pedal_velocity_and_track_length_leave_notes_alone(heard):
    assert [x[::2] for x in heard("control-40-damper")[0]] == [
        (p, 0.5) for p in [60, 64, 67, 72] * 2
    ]
    assert [x[0] for x in heard("note-on-velocity")[0]] == [60] * 9
    assert [x[2] for x in heard("track-length")[0]] == [0.5]


def test_all_the_rest_load(heard):
    assert len(heard("*", but=["2-tracks-type-2", "running-status-sysex"])) == 52
