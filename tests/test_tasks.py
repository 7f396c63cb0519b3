import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from replication.corpora.tasks import Batches
from replication.errors import EncoreError
from replication.muml.sec5_lakh_setup import GenreTasks
from replication.muml.sec7_maestro_setup import OverlappingPieceTasks, PieceTasks

rngs = st.integers(0, 10**6).map(np.random.default_rng)


@given(rng=rngs)
def test_a_genre_batch_uses_each_genre_once_and_distinct_songs(corpus, rng):
    tasks = GenreTasks(corpus, corpus.split("test"), windows=6, notes=5)
    episodes = tasks.draw(rng, 2)
    genres = corpus.songs["task"].to_numpy()[episodes.rows]
    assert sorted(map(tuple, genres)) == [("test0",) * 6, ("test1",) * 6]
    assert len(np.unique(episodes.rows)) == 12
    triples = tasks.tokens(episodes).reshape(2, 6, 5, 3)
    assert np.array_equal(triples[..., 0], 1 + episodes.offsets[..., None] + np.arange(5))
    assert (triples[..., 1] == 1 + episodes.rows[..., None]).all()


@given(rng=rngs)
def test_a_pieces_windows_fit_and_never_overlap(corpus, rng):
    songs = corpus.split("train")
    tasks = PieceTasks(corpus, songs, windows=10, notes=6)
    assert 0 < len(tasks.names) == (songs["notes"] >= 60).sum() < len(songs)
    episodes = tasks.draw(rng, 4)
    assert len(np.unique(episodes.rows)) == 4
    for pitches in tasks.tokens(episodes)[..., ::3]:
        assert len(np.unique(pitches)) == 60 and pitches.all()


@pytest.mark.parametrize(("kind", "overlaps"), [(PieceTasks, False), (OverlappingPieceTasks, True)])
def test_support_and_query_come_from_the_whole_piece(corpus, kind, overlaps):
    tasks = kind(corpus, corpus.split("train"), windows=4, notes=5)
    offsets = tasks.place(np.random.default_rng(0), np.zeros(4000, int)).offsets
    last = corpus.songs["notes"][0] - 5
    assert (offsets.min(), offsets.max()) == (0, last)
    assert offsets.mean(axis=0) == pytest.approx([last / 2] * 4, rel=0.05)
    assert (np.diff(np.sort(offsets)) < 5).any() == overlaps


def test_a_short_song_is_padded_and_not_continued_by_the_next(corpus):
    notes = corpus.songs["notes"][0]
    window = corpus.windows(np.array([0]), np.array([0]), notes + 3).reshape(-1, 3)
    assert np.array_equal(window[:notes], corpus.song(0)) and not window[notes:].any()


def test_too_large_a_batch_is_explained(corpus):
    with pytest.raises(EncoreError, match=r"needs 3 tasks.*only 2"):
        GenreTasks(corpus, corpus.split("test"), 6, 5).draw(np.random.default_rng(0), 3)


def test_an_epoch_shows_each_training_window_once_and_the_next_is_reshuffled(corpus):
    songs = corpus.split("train")
    batches = Batches(corpus, songs, notes=4, size=1, seed=0)
    count = songs["notes"].sum() // 4
    first, second = ([batches[e * count + i].tobytes() for i in range(count)] for e in (0, 1))
    joined = corpus.triples[: 4 * count].reshape(count, -1)
    assert sorted(first) == sorted(second) == sorted(window.tobytes() for window in joined)
    assert first != second
    assert Batches(corpus, songs, 4, 1, seed=0)[count + 3].tobytes() == second[3]
