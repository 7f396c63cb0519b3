"""Writing with weights that know no bars or parts."""

import numpy as np
from helpers import RELEASED_GENERATOR, folder_of, noisy_network, tune

from replication import generate
from replication.fewshot import weights
from replication.fewshot.network import Network, Size
from replication.fewshot.triples.composing import Composer
from replication.fewshot.triples.examples import example_windows
from replication.fewshot.triples.habits import LONGEST_COPY, LONGEST_LOOP, Habits, Limits
from replication.music.copying import Copies, Loops
from replication.music.encodings import faithful
from replication.music.midi import write_midi
from replication.music.notes import Notes


def test_a_piece_has_200_notes_unless_told(tmp_path):
    (piece,) = generate(folder_of("high", tmp_path, [0]), weights=RELEASED_GENERATOR, seed=0)
    assert len(piece.notes) == 200


def stubborn(network, field, state, passages, cache):
    """Wants one pitch for ever, and never to move on."""
    return state, -5.0 * np.abs(np.arange(128) - [60, 12, 0][field])[None, None]


def test_the_limits_stop_a_network_that_would_loop_or_never_end_a_chord(monkeypatch):
    monkeypatch.setattr(Network, "predict", stubborn)
    network = noisy_network(Size(heads=1, depth=1))
    example = Notes.of([55, 60, 60, 65] * 4, np.arange(16) // 4, 1)
    notes = Composer(network, [faithful.encode(example)]).compose(300, np.random.default_rng(0))
    assert len(notes) == 300 and np.unique(notes.onset, return_counts=True)[1].max() <= 4
    assert max(map(Loops().follow, notes.pitch.tolist())) == LONGEST_LOOP


def test_a_trill_that_never_repeats_is_stuck_where_the_examples_have_none():
    song, trill = faithful.encode(tune("high", 0)), np.random.default_rng(0).choice([72, 74], 48)
    for pitches, stuck in ((trill, True), (song[:48, 0], False)):
        limits = Limits(Habits.of([song]), Copies([song[:, 0]]))
        for pitch in pitches.tolist():
            assert not limits.stuck
            limits.follow([pitch, 6, 6])
        assert limits.stuck == stuck


def test_a_long_piece_neither_copies_nor_loops_though_its_example_does():
    riff = tune("high", 0, 16)
    example = Notes.of(np.tile(riff.pitch, 30), np.arange(480) / 2, 0.5)
    composer = Composer(weights.load(RELEASED_GENERATOR), [faithful.encode(example)])
    notes = composer.compose(2000, np.random.default_rng(0))
    assert len(notes) == len(set(notes.onset)) == 2000
    assert composer.longest_copy(notes) <= LONGEST_COPY
    assert max(map(Loops().follow, notes.pitch.tolist())) <= 4 * Loops.LONGEST_PERIOD
    assert len(set(notes.pitch[-200:])) >= 5


def test_long_notes_and_rests_can_be_written(tmp_path):
    pads = Notes.of(tune("high", 0, 60).pitch, 12 * np.arange(60), 8)
    write_midi(pads, tmp_path / "pads.mid")
    (piece,) = generate(
        tmp_path / "pads.mid", tmp_path / "a.mid", notes=40, seed=0, weights=RELEASED_GENERATOR
    )
    assert np.median(piece.notes.duration) == 8 and np.median(np.diff(piece.notes.onset)) == 12


def test_every_example_is_shown_before_any_is_shown_twice():
    songs = [np.full((length, 3), n + 1, np.uint8) for n, length in enumerate([9000, 10, 70])]
    windows = example_windows(songs, np.random.default_rng(0), 300)
    assert {x[0][0, 0] for x in windows[:3]} == {1, 2, 3} and sum(len(x[0]) for x in windows) == 300
