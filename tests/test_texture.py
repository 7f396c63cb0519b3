"""The counts that keep a new piece near its examples' texture."""

import numpy as np
import pytest
from songs import UNTRAINED, trio

from replication.fewshot import texture
from replication.fewshot.composer import Composer
from replication.fewshot.plans import Wishes, new_piece
from replication.fewshot.style import Style
from replication.fewshot.texture import Texture, placed_parts
from replication.fewshot.tracker import Brief, Tracker
from replication.music.bars import Signature
from replication.music.encodings.parts import Encoded
from replication.music.midi import read_song

BAR = 72


@pytest.fixture
def waltz():
    """Four bars of a bass note and two thirds, far apart. A second part plays in the first."""
    bar = [(0, 40), (24, 60), (24, 64), (48, 60), (48, 64)]
    rows = [(BAR * n + tick, 1, pitch, 9, 16) for n in (0, 1, 2, 900) for tick, pitch in bar]
    events = np.array([(0, 0, 72, 9, 16), *rows])
    return Encoded(events, {0: 0, 1: 0}, (Signature(0, 3, 4),), 0, False)


def texture_of(song, bar=BAR, while_playing=False):
    return Texture({k: [x] for k, x in placed_parts(song, bar, while_playing).items()}, bar)


def test_the_counts_of_a_waltz_worked_by_hand(waltz):
    found = texture_of(waltz)
    assert found.starts[[0, 12, 24], :2].tolist() == [[0.25, 1], [0, 0], [0, 1]]
    assert found.rates[:2] * BAR == pytest.approx([0.25, 5])
    assert texture_of(waltz, while_playing=True).rates[:2] * BAR == pytest.approx([1, 5])
    assert found.grows[0, 1, 0] < 0.2 and found.grows[24, 1, 0] > 0.8 > found.grows[24, 1, 1]
    first_beat, second_beat = found.registers[1][[0, 24], 0]
    assert first_beat[40] == second_beat[60] == 0 and max(first_beat[60], second_beat[40]) < 0
    assert not texture_of(waltz, bar=96).starts.any()


def test_after_a_bass_note_the_likeliest_is_its_parts_next_beat(waltz):
    tracker = Tracker(Brief(waltz.bars, True, waltz.programs, 0, False, 0, None), 0)
    for note, step in (((0, 0, 0), (0, 1)), ((40, 9, 16), None)):
        tracker.cues()
        tracker.sound(*note)
        if step:
            tracker.move(*step)
    scores = texture_of(waltz).next_note(tracker, after_given=False)
    assert np.unravel_index(scores.argmax(), scores.shape) == (24, 1)


def test_each_part_plays_about_as_much_as_in_the_examples(tmp_path, monkeypatch):
    def error():
        composer = Composer(UNTRAINED, style, new_piece(style, Wishes(bars=12)))
        counts = np.mean([np.bincount(x.notes.track) for x in composer.compose(0, samples=3)], 0)
        return np.abs(np.log(counts / 12 / [14, 1, 7])).max()

    style = Style.of([read_song(trio(tmp_path / "trio.mid", beats=7))])
    held = error()
    for name in ("RHYTHM", "DENSITY"):
        monkeypatch.setattr(texture, name, 0)
    assert held < np.log(1.5) < error()
