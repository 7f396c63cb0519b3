import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from replication.music.encodings import faithful
from replication.music.midi import read_midi
from replication.music.notes import Notes


def on_the_grid(notes):
    steps = (np.rint(24 * x).astype(int).tolist() for x in (notes.onset, notes.duration))
    return sorted(zip(notes.pitch.tolist(), *steps, strict=True))


def test_a_case_worked_by_hand():
    # A triplet, a note of nine beats and a rest of ten, after a beat of silence.
    notes = Notes.of([60, 62, 64, 48, 0], [1, 4 / 3, 5 / 3, 2, 21], [1 / 3, 1 / 3, 1 / 3, 9, 0.001])
    assert faithful.encode(notes).tolist() == [
        [0, 0, 24],
        *([pitch, 8, 8] for pitch in (60, 62, 64)),
        [48, 120, 72],
        [0, 0, 0],
        *[[0, 0, 96]] * 4,
        [0, 1, 1],
    ]


@given(st.lists(st.tuples(st.integers(0, 127), st.integers(0, 900), st.integers(1, 600))))
@example([(0, 0, 127), (0, 0, 128), (0, 127, 223), (0, 255, 224)])
def test_music_on_the_grid_comes_back_exactly(rows):
    pitch, onset, duration = np.array(rows).reshape(-1, 3).T
    triples = faithful.encode(Notes.of(pitch, onset / 24, duration / 24))
    assert triples.max(initial=0) <= 127
    assert on_the_grid(faithful.decode(triples)) == sorted(rows)


def test_real_files_lose_no_note_and_move_none_by_over_half_a_step(data):
    files = (
        sorted(data.glob("maestro-v2.0.0/*/*.midi"))[::100]
        + sorted(data.glob("lakh/midi/*"))[::200]
    )
    assert len(files) > 20
    for file in files:
        notes = read_midi(file)
        back = faithful.decode(faithful.encode(notes))
        ours, theirs = (x[np.lexsort((x.onset, x.pitch))] for x in (back, notes))
        assert ours.pitch.tolist() == theirs.pitch.tolist()
        assert np.abs(ours.onset - theirs.onset).max() <= 1 / 48 + 1e-9
