from collections import Counter

import numpy as np
import pretty_midi
import pytest
from hypothesis import given
from hypothesis import strategies as st

from replication.music.encodings import ENCODINGS, encode_file
from replication.music.midi import write_midi
from replication.music.notes import Notes


def notes_of(*rows):
    """From (pitch, onset, duration) or (pitch, onset, duration, track), in beats."""
    pitch, onset, duration, *track = zip(*rows, strict=True)
    return Notes.of(pitch, onset, duration, track=track[0] if track else 0)


def listed(notes):
    return sorted(zip(notes.pitch, notes.onset, notes.duration, strict=True))


def encoded(name, *rows):
    return ENCODINGS[name].encode(notes_of(*rows)).tolist()


sixteenths = st.one_of(st.integers(1, 8), st.integers(120, 135), st.integers(250, 600))
on_the_grid = st.lists(
    st.tuples(
        st.sampled_from([1, 60, 61, 127]),
        st.one_of(st.just(0), sixteenths).map(lambda x: x / 4),
        sixteenths.map(lambda x: x / 4),
    ),
    min_size=1,
    max_size=12,
)


def test_sixteenth_by_hand():
    assert encoded("sixteenth", (64, 1, 1), (60, 1, 0.5), (67, 3, 1 / 3), (69, 3.3, 0.01)) == [
        [0, 4, 4],
        [60, 2, 0],
        [64, 4, 4],
        [0, 4, 4],
        [67, 1, 1],
        [69, 1, 1],
    ]


def test_sixteenth_carries_long_notes_and_gaps_over():
    assert encoded("sixteenth", (60, 0, 1), (62, 51, 40)) == [
        [60, 4, 4],
        [0, 127, 127],
        [0, 73, 73],
        [62, 127, 0],
        [0, 33, 0],
        [0, 127, 127],
        [0, 33, 33],
    ]


@given(on_the_grid)
def test_sixteenth_round_trips_on_its_grid(rows):
    notes, sixteenth = notes_of(*rows), ENCODINGS["sixteenth"]
    triples = sixteenth.encode(notes)
    assert triples.max() <= 127
    assert listed(sixteenth.decode(triples)) == listed(notes)


@given(rows=on_the_grid)
def test_decoded_midi_has_the_same_notes_for_another_reader(rows, tmp_path_factory):
    notes, sixteenth = notes_of(*rows), ENCODINGS["sixteenth"]
    path = tmp_path_factory.getbasetemp() / "decoded.mid"
    write_midi(sixteenth.decode(sixteenth.encode(notes)), path)
    parts = pretty_midi.PrettyMIDI(str(path)).instruments
    read = [
        (n.pitch, round(2 * n.start, 6), round(2 * n.duration, 6)) for p in parts for n in p.notes
    ]
    assert sorted(read) == listed(notes)
    assert np.array_equal(encode_file(path), sixteenth.encode(notes))


def test_a_chord_lasts_from_its_last_onset_to_its_first_notes_release():
    # 0.93 - 0.06 = 0.87 snaps to 3/4, where either note alone would snap to 1.
    rows = (64, 0, 0.93), (60, 0.06, 0.92), (67, 1 + 1 / 3, 1 / 3), (72, 2, 1), (76, 2, 1)
    assert encoded("muml-maestro", *rows) == [[64, 6, 0], [60, 6, 11], [67, 3, 5]]


def test_only_lakh_keeps_notes_of_no_duration_and_rests():
    rows = (60, 1, 1), (62, 2, 0.1), (64, 2.5, 0.5), (65, 3, 1)
    assert encoded("muml-lakh", *rows) == [[0, 8, 8], [60, 8, 8], [62, 0, 0], [0, 4, 4], [64, 4, 4]]
    assert encoded("muml-maestro", *rows) == [[60, 8, 8], [64, 4, 4]]


def test_a_track_with_two_voices_gets_no_rests():
    rows = (60, 1, 1, 0), (64, 1, 2, 0), (40, 0, 1, 1), (41, 5, 1, 1), (42, 6, 1, 1)
    assert encoded("muml-lakh", *rows) == [
        [40, 8, 8],
        [60, 8, 0],
        [64, 16, 0],
        [0, 32, 32],
        [41, 8, 8],
    ]


def test_an_absorbed_note_absorbs_no_other():
    rows = (60, 0.08, 1), (62, 0.13, 1), (64, 0.18, 1), (70, 4, 1)
    assert encoded("muml-maestro", *rows) == [[60, 8, 0], [62, 8, 2], [64, 8, 30]]


@pytest.mark.parametrize("name", ENCODINGS)
def test_no_notes_give_no_triples(name):
    triples = ENCODINGS[name].encode(Notes.of([], [], []))
    assert triples.shape == (0, 3)
    assert len(ENCODINGS[name].decode(triples)) == 0


@pytest.mark.parametrize("name", ["lakh", "maestro"])
@pytest.mark.parametrize(("run", "least"), [(1, 0.95), (4, 0.90)])
def test_agrees_with_the_authors_tokens(data, reference, name, run, least):
    """Runs of four triples check the order too."""

    def runs(triples):
        return Counter(triples[i : i + run].astype(np.uint8).tobytes() for i in range(len(triples)))

    shares = []
    for file, theirs in np.load(reference / f"{name}_tokens.npz").items():
        ours = encode_file(data / file, f"muml-{name}")
        shares.append((runs(ours) & runs(theirs)).total() / max(len(ours), len(theirs)))
    assert np.mean(shares) >= least
