"""`--opening` with weights that know no bars or parts: it keeps every event of the user's file,
and goes on in its time, tempo and key."""

from functools import partial

import mido
import numpy as np
import pretty_midi
import pytest
from helpers import RELEASED_GENERATOR, folder_of, tune
from hypothesis import given
from hypothesis import strategies as st
from mido import MetaMessage
from songs import E_MAJOR, TICKS, band, events_of, played, track

import replication
from replication.fewshot.triples.opening import Opening
from replication.music import keys
from replication.music.midi import write_midi
from replication.music.notes import Notes
from replication.music.sequence import Event, Sequence

generate = partial(replication.generate, weights=RELEASED_GENERATOR)


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    return folder_of("high", tmp_path_factory.mktemp("high"), range(3))


@pytest.fixture(scope="module")
def continued(in_c, tmp_path_factory):
    folder = tmp_path_factory.mktemp("band")
    generate(in_c, folder / "out.mid", notes=80, opening=band(folder / "in.mid"), seed=0, wav=True)
    return folder


def test_every_event_of_the_users_file_comes_out_unchanged(continued):
    before, after = (mido.MidiFile(continued / name) for name in ("in.mid", "out.mid"))
    assert after.ticks_per_beat == TICKS and len(after.tracks) == len(before.tracks) + 1
    a_tempo = (30 * TICKS, MetaMessage("set_tempo", tempo=600_000).bytes())
    expected = [*map(events_of, before.tracks)]
    assert [*map(events_of, after.tracks[:-1])] == [[*expected[0], a_tempo], *expected[1:]]


def test_the_new_music_follows_the_rest_in_time_key_loudness_and_instrument(continued):
    midi = pretty_midi.PrettyMIDI(str(continued / "out.mid"))
    (new,) = [part for part in midi.instruments if part.name == "Encore"]
    onsets = np.array([midi.time_to_tick(note.start) for note in new.notes]) / TICKS
    assert len(onsets) == 80 and onsets.min() == 30 and not (onsets % 0.25).any()
    assert {note.pitch % 12 for note in new.notes} <= {pitch % 12 for pitch in E_MAJOR}
    assert {note.velocity for note in new.notes} == {50} and new.program == 73
    # The pedal that was left down, and the fade, stay on the flute's own channel.
    assert [(x.number, x.value) for x in new.control_changes] == [(7, 88)]
    channels = {x.channel for x in mido.MidiFile(continued / "out.mid").tracks[-1] if not x.is_meta}
    assert channels == {1}


def test_a_format_0_file_with_every_channel_in_use_is_kept_too(in_c, tmp_path):
    events = [x for channel in range(16) for x in played([60], [channel / 2], 0.5, channel)]
    mido.MidiFile(type=0, ticks_per_beat=TICKS, tracks=[track(events)]).save(tmp_path / "in.mid")
    generate(in_c, tmp_path / "out.mid", notes=5, opening=tmp_path / "in.mid", seed=0)
    kept, new = map(events_of, mido.MidiFile(tmp_path / "out.mid").tracks)
    assert kept == events_of(track(events))
    assert min(tick for tick, data in new if data[0] != 0xFF) == 8 * TICKS


@pytest.mark.parametrize(("stretch", "delay"), [(1, 0), (1.137, 0), (1, 0.37), (0.83, 2.2)])
def test_detached_notes_are_continued_on_their_own_beat_however_they_were_saved(
    stretch, delay, tmp_path
):
    onsets = np.flatnonzero(np.tile([1, 0, 1, 1, 1, 0, 1, 1], 12))[:-2] / 2
    pitches = tune("high", 0).pitch[: len(onsets)]
    write_midi(Notes.of(pitches, delay + stretch * onsets, 0.3 * stretch), tmp_path / "in.mid")
    lead = Opening.read(tmp_path / "in.mid", 8).lead(2, None)
    assert (lead.start - delay) / stretch == pytest.approx(onsets[-1] + 1, abs=0.01)
    assert lead.quarter_notes == pytest.approx(stretch, rel=0.001)
    assert lead.triples[:, 2].sum() % 24 == 0


def test_a_written_tune_keeps_its_pickup_metre_key_and_closing_rest(in_c, tmp_path):
    (tmp_path / "in.abc").write_text('X:1\nM:6/8\nL:1/8\nK:D\nA|"D"dfa gec|"A"dcB A2F|D3 z3|\n')
    (piece,) = generate(in_c, tmp_path / "out.mid", notes=30, opening=tmp_path / "in.abc", seed=0)
    midi = pretty_midi.PrettyMIDI(str(tmp_path / "out.mid"))
    given, new = (
        np.array([(midi.time_to_tick(x.start) / midi.resolution, x.pitch) for x in part.notes])
        for part in midi.instruments
    )
    assert given[:3].tolist() == [[2.5, 69], [3, 74], [3.5, 78]] and len(given) == 13
    assert new[:, 0].min() == 12 == piece.notes.onset[13]
    assert set(new[:, 1] % 12) <= {2, 4, 6, 7, 9, 11, 1}
    metre, key = midi.time_signature_changes[0], midi.key_signature_changes[0]
    assert (metre.numerator, metre.denominator, key.key_number) == (6, 8, 2)


def test_a_signature_decides_the_key_only_if_the_notes_agree():
    triad, in_g = (Notes.of(x, 0, 1) for x in ([62, 66, 69], [67, 69, 71, 72, 74, 76, 78]))
    assert keys.scales(triad) == {2, 7, 9} and keys.scales(triad, 3) == {9}
    assert keys.scales(in_g, 0) == keys.scales(in_g, -4) == {7}
    assert keys.shift_to(in_g, {9}) == 2 and keys.shift_to(in_g, {2}) == -5


@given(st.lists(st.integers(0, 2**28 - 1), min_size=1, max_size=8))
def test_any_waits_are_written_as_mido_reads_them(tmp_path_factory, waits):
    events = [Event(tick, b"\x90\x3c\x40") for tick in np.cumsum(waits).tolist()]
    (path := tmp_path_factory.getbasetemp() / "waits.mid").write_bytes(
        bytes(Sequence(TICKS, [events]))
    )
    assert [x.time for x in mido.MidiFile(path).tracks[0]] == [*waits, 0]
    assert Sequence.parse(path.read_bytes()).tracks[0][:-1] == events
