import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import stock_style
from replication.errors import EncoreError
from replication.muml.audit.coherence import permutation_p
from replication.muml.distances import Distances
from replication.music.features import NAMES, features
from replication.music.notes import Notes
from replication.music.overlap import density, overlap, style_overlap

EMPTY = Notes.of([], [], [])
pieces = st.lists(
    st.tuples(st.integers(50, 75), st.integers(0, 40), st.integers(1, 40), st.integers(1, 127)),
    min_size=2,
    max_size=20,
).map(lambda rows: np.array(rows).T)


def as_notes(columns):
    return Notes.of(columns[0], columns[1] / 8, columns[2] / 8, columns[3])


def random_pieces(rng, count):
    return [
        as_notes(rng.integers([50, 0, 1, 40], [75, 40, 12, 100], (20, 4)).T) for _ in range(count)
    ]


def test_features_by_hand():
    found = {k: v[0] for k, v in features([Notes.of([60, 67, 72], [0, 1, 3], [1, 2, 1])]).items()}
    assert [found[name].item() for name in ("PR", "PS", "TP", "NC", "IOI")] == [12, 6, 3, 3, 0.75]
    assert found["PCH"][[0, 7]].tolist() == [0.5, 0.5]
    assert np.argwhere(found["PCTM"].reshape(12, 12)).tolist() == [[0, 7], [7, 0]]
    assert found["NLH"][[1, 2]] == pytest.approx([1 / 3, 2 / 3])
    assert np.argwhere(found["NLTM"].reshape(12, 12)).tolist() == [[1, 2], [2, 1]]


@given(st.lists(pieces.map(as_notes), min_size=1, max_size=4))
def test_features_match_pretty_midi_whatever_shares_the_batch(batch):
    ours = features([x for piece in batch for x in (EMPTY, piece)])
    for number, piece in enumerate(batch):
        for name, expected in stock_style.features(stock_style.as_midi(piece)).items():
            assert ours[name][2 * number + 1] == pytest.approx(expected), name
            assert not ours[name][2 * number].any()


@pytest.mark.parametrize("batch", [[EMPTY], [Notes.of([60], [0], [1])], [EMPTY, EMPTY]])
def test_tiny_pieces_have_defined_features_and_overlap(batch):
    found = features(batch * 2)
    assert all(np.isfinite(values).all() for values in found.values())
    assert style_overlap(found, found) == dict.fromkeys(NAMES, 1.0)


@pytest.mark.parametrize("seed", range(4))
def test_density_and_overlap_match_scipy(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.gamma(2, size=300), rng.poisson(1 + seed, 40).astype(float)
    at = np.linspace(-1, 10, 200)
    exact = stats.gaussian_kde(a)(at)
    assert density(a, at) == pytest.approx(exact, abs=0.001 * exact.max())
    assert overlap(a, b) == pytest.approx(stock_style.overlap(a, b), abs=0.001)


def test_style_overlap_matches_the_plain_pipeline():
    rng = np.random.default_rng(0)
    sets = random_pieces(rng, 7), random_pieces(rng, 6)
    ours = style_overlap(*map(features, sets))
    expected = stock_style.style_overlap(*([stock_style.as_midi(x) for x in s] for s in sets))
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=0.002)


@given(*[st.lists(st.floats(0, 1e4), min_size=1, max_size=30).map(np.array)] * 2)
def test_overlap_is_symmetric_and_a_share(a, b):
    assert 0 <= overlap(a, b) <= 1
    assert overlap(a, b) == pytest.approx(overlap(b, a))


def test_constant_and_disjoint_samples():
    ones, spread = np.ones(5), np.arange(5.0)
    assert [overlap(ones, ones), overlap(ones, 2 * ones), overlap(ones, spread)] == [1, 0, 0]
    assert overlap(spread, spread + 100) == 0
    with pytest.raises(EncoreError, match="two references"):
        style_overlap(features([EMPTY]), features([EMPTY]))


def test_coherence_by_hand():
    values = np.array([[0.0], [1], [10], [13]])
    distances = Distances(np.abs(values - values.T), members=np.array([[0, 1], [2, 3]]))
    assert distances.within().tolist() == [[1, 1], [3, 3]]
    assert distances.between().mean() == 11
    # One of the three ways to pair four items is as close as the real one.
    assert permutation_p(distances, 3000) == pytest.approx(1 / 3, abs=0.03)
