"""Bars, keys and the measures of musicianship, on cases worked by hand and on real tunes."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from music21 import key as music21_key
from songs import band, trio

from benchmarks import reading
from replication.corpora import bundled
from replication.music import musicianship
from replication.music.barring import barred
from replication.music.bars import COMMON_TIME, Bars, Signature, changes
from replication.music.keys import MODES, Key, find_key
from replication.music.midi import read_song
from replication.music.notation import read_notation
from replication.music.notes import Notes, concatenate
from replication.music.song import DRUMS, Part, Song
from replication.music.tempo import Tempi


def song_of(pitch, onset, duration, signature=COMMON_TIME):
    return Song(Notes.of(pitch, onset, duration), (Part(0),), (signature,), Tempi.steady())


@pytest.fixture(scope="module")
def jigs():
    tunes = (x for x in bundled.abc_tunes("ryansMammoth/*.abc") if "M:6/8" in x)
    return [
        x for tune in islice(tunes, 24) if len((x := read_notation(Path(), tune)).signatures) == 1
    ]


def test_a_file_is_read_with_its_parts_and_signatures(tmp_path):
    song = read_song(band(tmp_path / "band.mid"))
    assert [x.program for x in song.parts] == [73, 32, DRUMS]
    assert np.bincount(song.notes.track).tolist() == [56, 10, 28]
    assert (song.signatures, song.sharps) == ((Signature(0, 3, 4),), 4)


def test_a_short_first_bar_is_a_pickup_and_a_change_starts_a_bar():
    signatures = changes(
        [Signature(0, 1, 8), Signature(0.5, 6, 8), Signature(5, 2, 4), Signature(7, 2, 4)]
    )
    bars = Bars(signatures)
    assert [bars.start(n) for n in range(5)] == [-2.5, 0.5, 3.5, 5, 7]
    assert [bars.number(x) for x in (0, 0.5, 4.9, 5, 8)] == [0, 1, 2, 3, 4]
    assert [bars.next_line(x) for x in (0.5, 0.6, 4)] == [0.5, 3.5, 5]
    assert [x.beat for x in signatures] == [1.5, 1]


@given(st.integers(-7, 7), st.sampled_from(list(MODES)))
def test_keys_are_named_as_music21_names_them(sharps, mode):
    key = Key(sharps, mode)
    tonic = music21_key.KeySignature(sharps).asKey(mode).tonic
    assert str(key) == f"{tonic.name.replace('-', 'b')} {mode}" and key.tonic == tonic.pitchClass
    assert Key.parse(str(key)) == key


def test_keys_may_be_typed_in_many_ways():
    typed = ["Bb", "bb major", "B flat", "B♭ Maj", "A#", "BbM", "f#m", "F sharp minor", " F#-min"]
    assert [*map(Key.parse, typed)] == [Key(-2)] * 6 + [Key(3, "minor")] * 3


def test_the_key_of_real_tunes_is_found_with_no_signature(jigs):
    assert np.mean([find_key(x.pitched).scale == Key(x.sharps).scale for x in jigs]) > 0.8
    chorale = read_notation(bundled.files("bach/bwv66.6.mxl")[0])
    assert str(find_key(chorale.pitched)) == "F# minor"


def test_a_pickup_that_was_saved_on_the_bar_line_is_found(jigs):
    saved = [replace(x, signatures=(x.signature,)) for x in jigs]
    found = [
        barred(x).song.signatures == real.signatures for x, real in zip(saved, jigs, strict=True)
    ]
    as_saved = [x.signatures == real.signatures for x, real in zip(saved, jigs, strict=True)]
    assert np.mean(found) > 0.75 > 0.5 > np.mean(as_saved)


@pytest.mark.parametrize("way", ["as written", "on a map of 120"])
def test_most_reels_get_their_true_bar_lines_back_from_midi(way):
    reels = (read_notation(Path(), tune) for tune in islice(reading.ryans("reel"), 20))
    rows = [x for reel in reels for x in reading.measured(reel) if x["way"] == way]
    assert (
        np.mean([x["bar_lines"] for x in rows])
        > 0.6
        > np.mean([x["saved_bar_lines"] for x in rows])
    )


def test_a_recording_that_ignores_its_files_beats_is_barred_and_can_be_mapped_back(jigs):
    jig = jigs[0]
    loose = replace(
        jig.retimed(0.4 + 1.137 * jig.notes.onset, 0.4 + 1.137 * jig.notes.release), signatures=()
    )
    found = barred(loose)
    assert found.song.signature.beat == 1.5
    np.testing.assert_allclose(np.diff(found.song.notes.onset), np.diff(jig.notes.onset), atol=0.03)
    np.testing.assert_allclose(found.in_file(found.song.notes.release), loose.notes.release)


@pytest.mark.parametrize("silence", [0.125, 0.25, 0.37, 1 / 3])
def test_a_tune_after_some_silence_is_put_back_on_its_beats(jigs, silence):
    notes = jigs[0].notes
    found = barred(jigs[0].retimed(notes.onset + silence, notes.release + silence)).song
    assert (
        musicianship.long_notes_on_beats(found) == musicianship.long_notes_on_beats(jigs[0]) > 0.9
    )


def test_swing_and_a_laid_back_player_keep_their_files_bar_lines():
    for onsets in (np.arange(40) + 2 / 3, np.arange(40) / 2 + 0.05):
        song = song_of([60] * 40, onsets, 0.3, Signature(0, 5, 4))
        found = barred(song).song
        assert found.signature == song.signature and (found.notes.onset == onsets).all()


def test_a_second_track_of_the_same_notes_counts_only_on_another_instrument(jigs):
    notes = jigs[0].notes
    tracks = concatenate([replace(notes, track=notes.track + n) for n in range(3)])
    song = replace(jigs[0], notes=tracks, parts=(Part(0), Part(40), Part(0)))
    assert np.bincount(song.without_doubles().notes.track).tolist() == [len(notes)] * 2


def test_the_measures_of_a_tune_worked_by_hand():
    onsets = [0, 1, 1.5, 2, 2.5, 3, 4, 4.5, 5, 5.5, 6, 6.5]
    lengths = np.diff(onsets, append=8)
    tune = song_of([50, 62, 64, 65, 67] * 2 + [50, 60], onsets, lengths, Signature(0, 6, 8))
    assert musicianship.long_notes_on_beats(tune) == pytest.approx(2 / 3)
    assert musicianship.repeated_bars(tune) == pytest.approx(1 / 3)
    assert musicianship.bass_on_downbeats(tune) == 1
    late = tune.retimed(tune.notes.onset + 0.5, tune.notes.release + 0.5)
    assert musicianship.long_notes_on_beats(late) == musicianship.bass_on_downbeats(late) == 0
    assert musicianship.copied(tune.transposed(2), [tune]) == 1


def test_a_setting_must_have_the_examples_signatures_and_all_their_instruments(tmp_path):
    song = read_song(trio(tmp_path / "trio.mid"))
    assert musicianship.is_set_like(song, [song])
    wrong = [
        replace(song, sharps=-3),
        replace(song, signatures=(COMMON_TIME,)),
        replace(song, parts=(Part(0), *song.parts[1:])),
        *(replace(song, notes=song.notes[song.notes.track != part]) for part in range(3)),
    ]
    assert not any(musicianship.is_set_like(x, [song]) for x in wrong)


def test_the_measures_of_four_voices_worked_by_hand():
    # Octaves, then a fifth, then fifths again, and three voices at the end.
    chords = [[48, 55, 64, 72], [50, 57, 65, 74], [48, 64, 72, 79], [45, 60, 69, 76], [48, 64, 72]]
    onsets = np.repeat(np.arange(5) * 4, [len(x) for x in chords])
    song = song_of(np.concatenate(chords), onsets, 4)
    assert musicianship.outer_parallels(song) == pytest.approx(2 * 16 / 5)
    assert musicianship.time_in_four_voices(song) == pytest.approx(0.8)
