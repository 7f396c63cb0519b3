"""What `generate` promises whatever the weights have learnt, tested with untrained ones."""

import json
import shutil
import sys
import wave
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import mido
import numpy as np
import pretty_midi
import pytest
import torch
from helpers import RELEASED_GENERATOR, snakemake
from music21 import converter
from songs import E_MAJOR, TICKS, UNTRAINED, band, events_of, parts_of, played, track, trio

import replication
from replication.cli import main
from replication.errors import EncoreError
from replication.fewshot.endings import closed, ends_at_home
from replication.learning.checkpoints import Checkpoint
from replication.music.keys import Key
from replication.music.midi import read_song
from replication.music.musicianship import outer_parallels
from replication.music.notes import Notes


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    config = {"method": "generator", "encoding": "parts", "network": asdict(UNTRAINED.size)}
    tensors = {name: torch.from_numpy(x) for name, x in UNTRAINED.weights.items()}
    Checkpoint(config, tensors).save(path := tmp_path_factory.mktemp("weights") / "w.safetensors")
    return path


@pytest.fixture(scope="module")
def trios(tmp_path_factory):
    """Three in 3/4, of which two are in G, and one in 4/4."""
    folder = tmp_path_factory.mktemp("trios")
    for n, (key, beats) in enumerate([("A", 3), ("G", 3), ("G", 3), ("C", 4)]):
        trio(folder / f"{n}.mid", n, key, beats)
    return folder


@pytest.fixture
def generate(weights, tmp_path):
    return partial(replication.generate, output=tmp_path / "out.mid", weights=weights, seed=0)


def test_a_piece_has_its_examples_metre_key_tempo_and_parts_and_says_so(
    trios, weights, tmp_path, capsys
):
    out = tmp_path / "out.mid"
    main(["generate", "--like", str(trios), "-o", str(out), "--weights", str(weights), "--picture"])
    said = capsys.readouterr().out
    assert "8 bars of 3/4 in G major, for Fiddle, Cello, Kit." in said
    assert "Left out 1 of the 4" in said and "several keys" in said
    midi, parts = pretty_midi.PrettyMIDI(str(out)), parts_of(out)
    assert [(x.program, x.is_drum) for x in midi.instruments] == [
        (40, False),
        (42, False),
        (0, True),
    ]
    assert midi.get_tempo_changes()[1].tolist() == pytest.approx([100])
    assert set(parts["Kit"][:, 2]) <= {36, 42} and set(parts["Fiddle"][:, 3]) == {90}
    assert set(parts["Fiddle"][:, 2] % 12) <= {7, 9, 11, 0, 2, 4, 6}

    score = converter.parse(out, forceSource=True, storePickle=False)
    fiddle = score.parts[0]
    assert fiddle.partName == "Fiddle" and len(fiddle.getElementsByClass("Measure")) == 8
    assert fiddle.flatten().timeSignature.ratioString == "3/4"
    assert fiddle.flatten().keySignature.sharps == 1
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("seed", range(5))
def test_a_piece_ends_on_its_tonic_in_the_key_length_and_tempo_asked_for(trios, generate, seed):
    (piece,) = generate(trios, key="Bb minor", seconds=12, tempo=90, seed=seed)
    midi, parts = pretty_midi.PrettyMIDI(str(piece.files[0])), parts_of(piece.files[0])
    assert midi.key_signature_changes[0].key_number == pretty_midi.key_name_to_key_number("Bbm")
    assert mido.MidiFile(piece.files[0]).length == pytest.approx(12, abs=0.01)
    notes = np.concatenate([parts["Fiddle"], parts["Cello"]])
    last = notes[notes[:, 1] > notes[:, 0].max()]
    assert last[:, 2].min() % 12 == 10 and last[:, 0].max() % 1 == 0 and last[:, 1].max() <= 18
    assert ends_at_home(piece.song, 10) and not ends_at_home(piece.song, 5)


@pytest.mark.parametrize(
    ("key", "last", "expected"),
    [
        ("G", [43, 62, 66, 67], {7, 11, 2}),  # a leading note against the tonic
        ("G", [43, 58, 62, 67], {7, 11, 2}),  # a minor chord in a major key
        ("G", [43, 62, 67], {7, 2}),
        ("Gm", [43, 59, 62, 67], {7, 11, 2}),  # a Picardy third
    ],
)
def test_a_last_chord_is_replaced_only_if_it_is_not_the_tonics(trios, key, last, expected):
    song = replace(read_song(next(trios.iterdir())), notes=Notes.of(last, 0, 3))
    assert ends_at_home(song, 7)
    assert set(closed(song, Key.parse(key), 0, 3).pitched.pitch % 12) == expected


def test_a_loop_fills_its_bars_exactly_and_a_count_of_notes_is_kept(trios, generate):
    (loop,) = generate(trios, bars=2, loop=True)
    notes = np.concatenate(list(parts_of(loop.files[0]).values()))
    assert notes[:, 0].min() == 0 and notes[:, 1].max() <= 6
    assert mido.MidiFile(loop.files[0]).length == pytest.approx(6 * 0.6)
    # More than the network holds at once.
    (piece,) = generate(trios, notes=700, overwrite=True)
    assert sum(map(len, parts_of(piece.files[0]).values())) == 700


def test_samples_differ_repeat_with_their_seed_and_need_no_file(trios, generate, tmp_path):
    first, second = generate(trios, output=None, bars=4, samples=2)
    (again,) = generate(trios, output=None, bars=4)
    assert again.midi == first.midi != second.midi and not list(tmp_path.iterdir())
    assert len(read_song("", first.midi).notes) == len(first.song.notes)


def test_a_pickup_is_written_after_rests_so_that_the_bar_lines_are_right(generate, tmp_path):
    (tmp_path / "jig.abc").write_text("X:1\nM:6/8\nL:1/8\nK:D\nA|dfa gec|dcB A2F|GAB AFA|d3 d2|\n")
    (piece,) = generate(tmp_path / "jig.abc")
    (notes,) = parts_of(piece.files[0]).values()
    assert notes[0, 0] == 2.5 and "8 bars of 6/8 in D major" in piece.choices


@pytest.mark.parametrize(
    ("lower", "in_octaves"), [(lambda x: x - 12, True), (lambda x: x[::-1] - 12, False)]
)
def test_parallel_octaves_are_avoided_only_if_the_examples_avoid_them(
    lower, in_octaves, generate, tmp_path
):
    top = np.random.default_rng(0).choice(E_MAJOR, 64)
    voices = [track(played(x, np.arange(64), 1, n)) for n, x in enumerate([top, lower(top)])]
    mido.MidiFile(ticks_per_beat=TICKS, tracks=voices).save(tmp_path / "duet.mid")
    written = generate(tmp_path / "duet.mid", output=None, notes=200, samples=8)
    assert any(outer_parallels(x.song) for x in written) == in_octaves


def test_free_playing_keeps_its_pedal_and_dynamics(generate, tmp_path):
    rng, midi, piano = np.random.default_rng(0), pretty_midi.PrettyMIDI(), pretty_midi.Instrument(0)
    for time in np.cumsum(rng.exponential(0.2, 300)):
        piano.notes.append(
            pretty_midi.Note(rng.integers(30, 99), rng.choice(E_MAJOR), time, time + 0.1)
        )
    piano.control_changes = [
        pretty_midi.ControlChange(64, 127 * (n % 2 == 0), n) for n in range(50)
    ]
    midi.instruments.append(piano)
    midi.write(str(tmp_path / "free.mid"))
    (piece,) = generate(tmp_path / "free.mid", seconds=60)
    (new,) = pretty_midi.PrettyMIDI(str(piece.files[0])).instruments
    assert piece.choices.startswith("Free time") and len({x.velocity for x in new.notes}) > 5
    depths = [x.value for x in new.control_changes if x.number == 64]
    assert depths and depths == [127, 0] * (len(depths) // 2)


def kept_and_added(before, after):
    """Fails unless each track's events are all still there, in order. Gives the others."""
    old, new = ([*map(events_of, mido.MidiFile(x).tracks)] for x in (before, after))
    for own, all_of in zip(old, new, strict=False):
        remaining = iter(all_of)
        assert all(event in remaining for event in own)
    return [
        [x for x in events if x not in own]
        for events, own in zip(new, old + [[]] * 9, strict=False)
    ]


def test_an_opening_goes_on_in_its_own_parts_key_tempo_and_loudness(trios, generate, tmp_path):
    (piece,) = generate(trios, opening=band(tmp_path / "in.mid"), bars=6)
    conductor, flute, *rest = kept_and_added(tmp_path / "in.mid", piece.files[0])
    assert conductor == [(30 * TICKS, mido.MetaMessage("set_tempo", tempo=600_000).bytes())]
    # The fade, the pedal and the bend that the flute was left with are undone.
    settings = [x for tick, x in flute if x[0] >= 0xB0 and tick == 30 * TICKS]
    assert sorted(settings) == [[0xB2, 7, 88], [0xB2, 64, 0], [0xE2, 0, 64]]
    ticks = [tick for part in (flute, *rest) for tick, _ in part]
    assert len(rest) == 2 and min(ticks) == 30 * TICKS and max(ticks) <= 48 * TICKS
    notes = np.array([x for _, x in flute if x[0] == 0x92])
    assert set(notes[:, 1] % 12) <= {x % 12 for x in E_MAJOR} and set(notes[:, 2]) == {50}


def test_an_accompaniment_adds_the_other_parts_beneath_an_untouched_melody(
    trios, generate, tmp_path
):
    file = mido.MidiFile(band(tmp_path / "in.mid"))
    del file.tracks[2:]
    file.save(tmp_path / "in.mid")
    (piece,) = generate(trios, accompany=tmp_path / "in.mid")
    assert kept_and_added(tmp_path / "in.mid", piece.files[0])[:2] == [[], []]
    parts = parts_of(piece.files[0])
    assert list(parts) == [73, "Cello", "Kit"] and parts["Cello"][:, 1].max() <= 28
    assert set(parts["Cello"][:, 2] % 12) <= {x % 12 for x in E_MAJOR}
    assert set(parts["Cello"][:, 3]) == {round(60 * 50 / 90)}
    with pytest.raises(EncoreError, match="already has every part"):
        generate(trios, accompany=trios / "0.mid", overwrite=True)


@pytest.mark.parametrize(("part", "changed"), [(None, {1, 2, 3}), (" FIDDLE", {1}), ("2", {2})])
@pytest.mark.parametrize("alone", [False, True])
def test_an_infill_changes_only_the_notes_of_its_bars_and_part(
    trios, generate, part, changed, alone, tmp_path
):
    def inside(tick, data):
        is_release = data[0] < 0x90
        return 12 * TICKS <= tick - is_release < 24 * TICKS

    file = trio(tmp_path / "in.mid", 9, "E", bars=24)
    (piece,) = generate([] if alone else trios, infill=file, span="5-8", part=part)
    for number, tracks in enumerate(
        zip(*(mido.MidiFile(x).tracks for x in (file, *piece.files)), strict=True)
    ):
        old, new = map(events_of, tracks)
        assert [x for x in old if not inside(*x)] == [x for x in new if not inside(*x)]
        assert (old != new) == (number in changed)
    assert {
        x for part in ("Fiddle", "Cello") for x in parts_of(piece.files[0])[part][:, 2] % 12
    } <= {x % 12 for x in E_MAJOR}


def test_an_infill_takes_the_drums_of_the_bars_around_it(generate, tmp_path):
    tune = played([60, 62, 64, 67] * 32, np.arange(128), 1, 0)
    verse = played([37] * 64, np.arange(64), 0.1, 9)
    chorus = played([36, 42, 38, 49] * 64, 64 + np.arange(256) / 4, 0.1, 9)
    tracks = [track(tune), track(verse + chorus)]
    mido.MidiFile(ticks_per_beat=TICKS, tracks=tracks).save(tmp_path / "in.mid")

    def kit(span):
        (piece,) = generate(infill=tmp_path / "in.mid", span=span, part="2", output=None)
        return set(piece.song.notes.pitch[piece.given :])

    assert kit("5-6") == {37} and 37 not in kit("25-26") and len(kit("25-26")) > 1


def test_a_note_held_into_the_span_is_not_cut_short(generate, tmp_path):
    notes = played([60, 62] * 6, np.arange(12), 1, 0) + played([64], [3], 8, 0)
    mido.MidiFile(ticks_per_beat=TICKS, tracks=[track(notes)]).save(tmp_path / "in.mid")
    for piece in generate(infill=tmp_path / "in.mid", span="2", samples=8):
        assert [3, 11, 64, 50] in parts_of(piece.files[0])[0].tolist()


def test_a_span_in_the_silence_before_the_music_is_refused(generate, tmp_path):
    notes = played([60, 62] * 6, 8 + np.arange(12), 1, 0)
    mido.MidiFile(ticks_per_beat=TICKS, tracks=[track(notes)]).save(tmp_path / "in.mid")
    for span in ("1", "1-2"):
        with pytest.raises(EncoreError, match=f"in.mid: the span {span} lies outside its music"):
            generate(infill=tmp_path / "in.mid", span=span)
    assert generate(infill=tmp_path / "in.mid", span="1-3")[0].notes.onset.min() >= 8


def test_a_preview_plays_the_instruments_if_it_can(trios, generate, monkeypatch, tmp_path):
    def channels():
        with wave.open(str(generate(trios, bars=1, wav=True, overwrite=True)[0].files[1])) as sound:
            return sound.getnchannels()

    if shutil.which("fluidsynth") and Path("/usr/share/sounds/sf3/default-GM.sf3").exists():
        assert channels() == 2
    monkeypatch.setenv("PATH", str(tmp_path))
    assert channels() == 1


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"bars": 4, "seconds": 9}, "--bars and --seconds cannot"),
        ({"bars": 0}, "bars must be from 1"),
        ({"seconds": 7200, "tempo": 600}, "the limit is 2,000"),
        ({"key": "H"}, "key must be like"),
        ({"span": "1-2"}, "--span goes with --infill"),
        ({"infill": "0.mid"}, "needs a span"),
        ({"infill": "0.mid", "span": "7-9"}, "0.mid: has bars 1 to 8"),
        ({"infill": "0.mid", "span": "five"}, "like 5 or 5-8"),
        ({"infill": "0.mid", "part": "Oboe"}, r"parts are 1 \(Fiddle\), 2 \(Cello\), 3 \(Kit\)"),
        ({"weights": RELEASED_GENERATOR, "bars": 4, "loop": True}, "cannot do --bars, --loop"),
    ],
)
def test_what_cannot_be_done_is_named(trios, generate, options, named, tmp_path, monkeypatch):
    monkeypatch.chdir(trios)
    with pytest.raises(EncoreError, match=named):
        generate(trios, **options)
    assert not list(tmp_path.iterdir())


def test_such_weights_score_the_same_sound_alike_in_any_key(trios, weights, tmp_path):
    files = [trio(tmp_path / f"{key}.mid", 7, key) for key in ("D", "E")]
    low, high = replication.score(files, trios, weights=weights)
    assert (low.nll, low.gain) == pytest.approx((high.nll, high.gain)) and low.gain != 0


def test_such_weights_are_fine_tuned_on_a_collection_by_the_workflow(weights, tmp_path):
    (tmp_path / "music").mkdir()
    for n in range(8):
        trio(tmp_path / "music" / f"in {3 + n % 2}" / f"{n}.mid", n, beats=3 + n % 2)
    tuning = {"start": str(weights), "steps": 2}
    small = {"notes": 64, "batch": 2, "fine_tuning": tuning, "test_files": 2, "test_pieces": 1}
    (tmp_path / "own.yaml").write_text(json.dumps({"collection": "music", "generator": small}))
    snakemake(tmp_path, "generator", "--cores", "2", "--configfile", tmp_path / "own.yaml")
    assert "Gain from other pieces" in (tmp_path / "tables/generator.md").read_text()
    tuned = tmp_path / "results/generator-music.safetensors"
    assert Checkpoint.load(tuned).runs[0]["threads"] == 2 or sys.platform != "linux"
    (piece,) = replication.generate(tmp_path / "music/in 4", bars=2, weights=tuned)
    assert piece.choices.startswith("2 bars of 4/4") and tuned.read_bytes() != weights.read_bytes()
