"""The standard form: one sound gives one reading, and another sound gives another."""

from dataclasses import replace

import mido
import numpy as np
import pytest
from dances import dances, folder_with
from hypothesis import example, given
from hypothesis import strategies as st

from benchmarks.reading import BEAT, SAVED, later, scaled
from replication.music.midi import write_midi
from replication.music.notes import Notes, concatenate, undoubled
from replication.music.pieces import read_pieces
from replication.music.standard import standardise
from replication.music.tempo import Tempi

# A pickup, then four times: a long note and a short one, three short ones, and a dotted quarter.
LENGTHS = np.array([1] + [2, 1, 1, 1, 1, 1, 1, 1, 3] * 4) / 2
LILT = Notes.of(
    [62] + [67, 69, 71, 69, 67, 74, 71, 69, 67] * 4, np.cumsum(LENGTHS) - LENGTHS, LENGTHS
)


def read(notes, beat=BEAT):
    return standardise(notes, Tempi.of(np.zeros(1), np.array([beat])))


def rows(piece):
    return list(zip(piece.notes.pitch, piece.notes.onset, piece.notes.duration, strict=True))


def test_a_tune_in_six_eight_gets_three_eighths_to_a_beat_and_its_pickup():
    piece = read(LILT)
    assert piece.notes.onset[:4] * 3 == pytest.approx([5, 6, 8, 9])
    assert piece.notes.duration * 1.5 == pytest.approx(LENGTHS)
    assert (piece.quarter_notes, piece.seconds_per_beat) == pytest.approx((1.5, 1.5 * BEAT))


@pytest.mark.parametrize(("kind", "steps"), [("jig", 3), ("reel", 2)])
def test_real_jigs_go_in_threes_and_reels_in_twos(kind, steps):
    assert np.mean([read(x).metre.steps_per_beat == steps for x in dances(kind, 12)]) > 0.8


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(way, tmp_path, caplog):
    (piece,) = read_pieces(folder_with(tmp_path, [LILT], way))
    assert rows(piece) == rows(read(LILT)) and not caplog.messages
    assert piece.seconds_per_beat == pytest.approx(1.5 * BEAT, rel=1e-3)


@given(st.integers(0, 11), st.floats(0.3, 1.2), st.floats(0.1, 2), st.floats(0, 100))
def test_a_real_tune_reads_the_same_on_any_map_after_any_silence(number, beat, map_beat, silence):
    tune = dances("jig", 12)[number]
    saved = later(scaled(tune, beat / map_beat), silence)
    assert rows(read(saved, map_beat)) == rows(read(tune, beat))


@pytest.mark.parametrize("held", [0.8, 0.9, 0.95])
def test_detached_notes_read_the_same_from_coarse_ticks(held):
    tune = dances("reel", 12)[0]
    tune = replace(tune, duration=held * tune.duration)
    recorded = scaled(tune, BEAT / 0.5)
    onset, release = (np.rint(96 * x + 0.3) / 96 for x in (recorded.onset, recorded.release))
    assert rows(read(Notes.of(tune.pitch, onset, release - onset), 0.5)) == rows(read(tune))


def test_what_can_be_heard_is_kept():
    detached, rest = replace(LILT, duration=LILT.duration / 2), later(LILT, 3, 19)
    octaves = concatenate([LILT, replace(LILT, pitch=LILT.pitch + 12)])
    assert read(detached).notes.duration * 3 == pytest.approx(LENGTHS)
    assert read(rest).notes.release[-1] == pytest.approx(read(LILT).notes.release[-1] + 2)
    assert len(read(octaves).notes) == 2 * len(LILT)


@given(st.integers(8, 90), st.floats(10, 1000))
def test_a_pause_leaves_no_trace_even_between_two_steps(place, beats):
    tune = concatenate([later(LILT[1:], 24 * n) for n in range(2)])
    split = replace(tune[2::9], duration=tune.duration[2::9] / 2)
    tune = undoubled(concatenate([tune[np.arange(72) % 9 != 2], split, later(split, 0.25)]))
    assert rows(read(later(tune, beats, place))) == rows(read(tune))


@pytest.mark.parametrize("resumes", [300, 300.2])
def test_a_part_keeps_its_place_in_the_bar_after_a_long_rest(resumes):
    verse = concatenate([later(LILT[1:], 24 * n) for n in range(4)])
    # The second verse lacks its first note, so closing the pause would put it off the beat.
    piece = read(concatenate([verse, later(verse[1:], resumes)]))
    long = piece.notes.onset[piece.notes.duration == 1]
    assert len(long) == 32 and np.ptp(long % 2) == 0 and np.diff(piece.notes.onset).max() < 3


def test_a_slowing_tempo_reads_the_same_in_the_map_or_in_the_notes(tmp_path, caplog):
    midi = mido.MidiFile()
    conductor, melody = midi.add_track(), midi.add_track()
    for n, (pitch, length) in enumerate(zip(LILT.pitch, (480 * LENGTHS).astype(int), strict=True)):
        wait = melody[-1].time if melody else 0
        conductor.append(mido.MetaMessage("set_tempo", tempo=550_000 + 4000 * n, time=wait))
        melody += [
            mido.Message("note_on", note=pitch),
            mido.Message("note_off", note=pitch, time=length),
        ]
    midi.save(tmp_path / "map.mid")
    seconds = np.array([x.time for x in midi]).cumsum()[[x.type == "note_off" for x in midi]]
    lengths = np.diff(seconds, prepend=0)
    write_midi(Notes.of(LILT.pitch, 2 * (seconds - lengths), 2 * lengths), tmp_path / "notes.mid")
    mapped, played = read_pieces(tmp_path)
    assert rows(mapped) == rows(played) == rows(read(LILT))
    for piece in (mapped, played):
        beats = piece.notes.onset[-1] - piece.notes.onset[0]
        assert beats * piece.seconds_per_beat * piece.rubato == pytest.approx(seconds[-2], rel=0.01)
    (message,) = caplog.messages
    assert "notes.mid is loose or drifts" in message and "map.mid" not in message


def test_music_with_no_beat_is_named_and_read_by_the_clock(tmp_path, caplog):
    rng = np.random.default_rng(0)
    gaps = rng.uniform(0.1, 1, 200)
    free = Notes.of(rng.integers(50, 80, 200), np.cumsum(gaps), gaps)
    for piece in read_pieces([folder_with(tmp_path / way, [free], way) for way in SAVED]):
        assert piece.metre is None and len(piece.notes) == 200
        assert piece.notes.onset[:100] / 2 == pytest.approx(
            (free.onset[:100] - gaps[0]) * BEAT, abs=0.015
        )
    (message,) = caplog.messages
    assert message.startswith("cannot tell the beat of") and "00.mid and 4 more" in message


TIMES = st.one_of(st.integers(0, 40).map(lambda x: x / 4), st.floats(0, 3), st.floats(0, 1e4))
ANY_NOTES = st.lists(st.tuples(st.integers(0, 127), TIMES, TIMES), min_size=1, max_size=60).map(
    lambda x: Notes.of(*(np.array(x) + np.array([0, 0, 0.001])).T)
)


@pytest.mark.filterwarnings("error")
@given(ANY_NOTES, st.booleans(), st.floats(0.001, 16))
@example(Notes.of([60] * 9, 0.01 * np.arange(9), 0.01), False, 0.5)
def test_any_notes_come_out_whole_in_order_and_compact(notes, in_turn, beat):
    notes = replace(notes, onset=np.cumsum(notes.onset)) if in_turn else notes
    found = read(notes, beat).notes
    assert set(found.pitch) == set(notes.pitch) and (np.diff(found.onset) >= 0).all()
    assert 0 <= found.onset[0] <= 4 and found.duration.min() >= 1 / 24
    assert found.release * 24 == pytest.approx(np.rint(found.release * 24))
    assert found.release.max() < 1200 * len(notes)


@given(st.lists(st.tuples(*[st.integers(1, 3)] * 4), min_size=1))
def test_doubled_notes_become_the_longest_and_loudest(saved):
    expected = {}
    for pitch, onset, *rest in saved:
        expected[onset, pitch] = list(map(max, rest, expected.get((onset, pitch), rest)))
    x = undoubled(Notes.of(*zip(*saved, strict=True)))
    found = np.stack([x.onset, x.pitch, x.duration, x.velocity], axis=1).tolist()
    assert found == [[*key, *rest] for key, rest in sorted(expected.items())]
