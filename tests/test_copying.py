from difflib import SequenceMatcher

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from replication.music.copying import Copies, Loops, copied_share

tunes = st.lists(st.integers(60, 63), min_size=1, max_size=40).map(np.array)


@given(tunes, st.lists(tunes, min_size=1, max_size=3))
def test_the_longest_copy_is_difflibs_longest_match_of_intervals(new, sources):
    matchers = [SequenceMatcher(None, list(np.diff(new)), list(np.diff(x)), False) for x in sources]
    expected = 1 + max(matcher.find_longest_match().size for matcher in matchers)
    assert Copies(sources).lengths(new).max() == expected


def test_a_transposed_passage_is_a_copy():
    copies = Copies([np.array([60, 62, 64, 65, 67], np.uint8)])
    lengths = copies.lengths(np.array([10, 70, 72, 74, 75]))
    assert lengths.tolist() == [1, 1, 2, 3, 4] and copied_share(lengths, 4) == 0.8
    assert copies.next_intervals(4).tolist() == [2] and not len(copies.next_intervals(5))


def test_a_loop_is_four_times_round():
    loops = Loops()
    assert [loops.follow(pitch) for pitch in [50, *[60, 64, 67] * 4, 60]] == [*[0] * 12, 12, 13]
    assert loops.next_pitches(13).tolist() == [64] and not len(loops.next_pitches(14))
    assert loops.follow(65) == 0
