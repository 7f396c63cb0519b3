"""APML's metrics, against SciPy, sacrebleu, music21 and cases worked by hand."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sacrebleu import BLEU
from scipy.linalg import sqrtm

from replication.apml import sec5_3_metrics as metrics
from replication.apml.sec5_3_free_energy import falls
from replication.apml.sec5_5_trials import perturbed
from replication.learning.ngrams import Trigrams
from replication.music import remi


def notes(pitches, durations=8, step=8):
    return remi.decode(remi.spell(step * np.arange(len(pitches)), pitches, 79, durations)[None])


def test_the_frechet_distance_is_the_formula_with_a_matrix_root():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(40, 5)) @ rng.normal(size=(5, 5)), 1 + rng.normal(size=(25, 5))
    x, y = np.cov(a.T), np.cov(b.T)
    expected = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(x + y - 2 * sqrtm(x @ y).real)
    assert metrics.frechet_distance(a, b) == pytest.approx(expected)
    assert metrics.frechet_distance(a[:3], a[:3]) == pytest.approx(0, abs=1e-9)


@given(arrays(np.uint8, (3, 12), elements=st.sampled_from([3, 4, 170]), fill=st.nothing()))
def test_self_bleu_is_sacrebleus_over_all_pairs(rows):
    bleu, texts = BLEU(tokenize="none", smooth_method="none"), [" ".join(map(str, x)) for x in rows]
    scores = [bleu.corpus_score([a], [[b]]).score / 100 for a, b in permutations(texts, 2)]
    assert metrics.self_bleu(rows) == pytest.approx(np.mean(scores), abs=1e-6)


def test_pitch_count_and_rhythmic_entropy_by_hand():
    found = notes([60, 72, 60, 61], [8, 8, 4, 2])
    assert metrics.pitch_count(found)[0] == 3 and metrics.rhythmic_entropy(found)[0] == 1.5


def test_tonal_clarity_is_music21s():
    from music21 import analysis, note, stream

    pitches, lengths = [57, 60, 64, 68, 69, 71, 62], [8, 4, 8, 2, 16, 4, 4]
    melody = stream.Stream(
        [note.Note(x, quarterLength=y / 8) for x, y in zip(pitches, lengths, strict=True)]
    )
    expected = analysis.discrete.KrumhanslSchmuckler().getSolution(melody).correlationCoefficient
    assert metrics.tonal_clarity(notes(pitches, lengths))[0] == pytest.approx(expected)


def test_chords_are_named_and_a_known_progression_is_likely_in_any_key():
    cadence = np.array([60, 64, 67, 72, 57, 60, 64, 69, 65, 69, 72, 77, 67, 71, 74, 79] * 5)
    assert metrics.chords(notes(cadence, 4, 4))["chord"].tolist() == [0, 21, 5, 7] * 5
    model = metrics.chord_model(notes(cadence, 4, 4))
    raised, backwards = (
        metrics.chord_nll(notes(x, 4, 4), model)[0] for x in (cadence + 3, cadence[::-1])
    )
    assert raised < 0.4 and backwards > 3
    assert metrics.chord_nll(notes([60]), model).empty


def test_rows_without_notes_are_left_out():
    none = remi.decode(np.full((2, 9), remi.BAR))
    assert all(f(none).empty for f in (metrics.pitch_count, metrics.tonal_clarity, metrics.chords))


def test_trigrams_by_hand():
    symbols, places = np.array([0, 1, 0, 1, 1]), np.arange(5)
    model = Trigrams(symbols, places, 2)
    after_1 = (
        0.25 / 2 + 0.75 * 3 / 7
    )  # 1 is followed by 0 once in two, and 0 is 3 of 7 with add-one
    expected = [3 / 7, 1.25 / 2 + 0.375 * 4 / 7, 0.25 / 2 + 0.75 * after_1]
    assert np.exp(-model.nll(symbols, places)[:3]) == pytest.approx(expected)
    assert model.tables[2].sum(-1) == pytest.approx(np.ones((2, 2)))


def test_fedr_is_the_mean_fall_of_equation_34():
    energy = np.array([9.0, 7, 8, 4, 5, 3, 4, 2])
    assert falls(energy) == {"FEDR": -np.diff(energy).mean(), "CAV": 7, "CAV by quarters": 5}


def test_the_noise_test_moves_that_share_of_pitches_and_nothing_else():
    tokens = remi.spell(np.arange(3000), 60, 79, 1)
    moved = perturbed(tokens, 0.2, np.random.default_rng(0)) != tokens
    assert moved.sum() == pytest.approx(600, rel=0.1) and remi.is_kind(tokens[moved], "Pitch").all()
