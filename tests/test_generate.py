"""`encore generate` and `encore score`, with the packaged weights."""

import json
import subprocess
import sys
import wave

import mido
import numpy as np
import pandas as pd
import pretty_midi
import pytest
from helpers import ROOT, folder_of, tune

from replication import generate, score
from replication.cli import main
from replication.errors import EncoreError
from replication.fewshot import weights
from replication.learning.headers import read_header
from replication.music.midi import read_midi, write_midi
from replication.music.notes import Notes


@pytest.fixture(scope="module")
def high(tmp_path_factory):
    return folder_of("high", tmp_path_factory.mktemp("mélodies à moi"), range(3), 200, 0.75)


@pytest.fixture(scope="module")
def low(tmp_path_factory):
    return folder_of("low", tmp_path_factory.mktemp("low"), range(3))


def test_the_command_writes_valid_midi_at_the_examples_tempo_and_loudness(high, tmp_path):
    command = [sys.executable, "-m", "replication", "generate", "--like", high, "--seed", "3"]
    done = subprocess.run(
        [*command, "-o", tmp_path / "été 1.mid", "--notes", "200", "--wav", "--picture"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (
        not done.stderr and "200 notes" in done.stdout and "Longest passage copied" in done.stdout
    )
    midi = pretty_midi.PrettyMIDI(str(tmp_path / "été 1.mid"))
    (notes,) = (instrument.notes for instrument in midi.instruments)
    assert len(notes) == 200 and {note.velocity for note in notes} == {100}
    assert midi.get_tempo_changes()[1].tolist() == pytest.approx([80])
    with wave.open(str(tmp_path / "été 1.wav")) as sound:
        seconds = sound.getnframes() / sound.getframerate()
    assert seconds == pytest.approx(midi.get_end_time() + 0.5, abs=0.6)
    assert (tmp_path / "été 1.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("style", ["high", "low"])
def test_the_music_takes_the_examples_key_rhythm_and_texture(style, request, tmp_path):
    (piece,) = generate(request.getfixturevalue(style), tmp_path / "a.mid", notes=300, seed=0)
    example = tune(style, 0)
    assert set(piece.notes.pitch % 12) == set(example.pitch % 12)
    assert set(piece.notes.duration) == set(example.duration)
    # No limit forces these: small steps in the one style, and three-note chords in the other.
    if style == "high":
        assert np.isin(np.abs(np.diff(piece.notes.pitch)), [1, 2, 3, 4]).mean() > 0.6
    else:
        assert (np.unique(piece.notes.onset, return_counts=True)[1] == 3).mean() > 0.6


def test_a_seed_repeats_and_samples_differ(high, tmp_path):
    first, second = generate(high, tmp_path / "a.mid", notes=30, samples=2)
    assert [path.name for path in first.files + second.files] == ["a-1.mid", "a-2.mid"]
    (again,) = generate(high, tmp_path / "b.mid", notes=30, seed=first.seed)
    assert (
        again.files[0].read_bytes() == first.files[0].read_bytes() != second.files[0].read_bytes()
    )


def test_an_opening_is_kept_as_it_is_and_continued(high, tmp_path):
    opening = Notes.of([72, 76, 79], [2, 2.51, 3], [0.5, 0.49, 1], [30, 40, 50])
    write_midi(opening, tmp_path / "start.mid", 1.0)
    (piece,) = generate(high, tmp_path / "a.mid", notes=20, opening=tmp_path / "start.mid", seed=0)
    written = read_midi(tmp_path / "a.mid")
    written = written[np.argsort(written.onset, kind="stable")]
    assert len(written) == 23 and piece.beats_per_minute == 60
    assert written.velocity[:3].tolist() == [30, 40, 50]
    assert written.onset[:4] == pytest.approx([2, 2.51, 3, 4], abs=0.002)


@pytest.mark.parametrize("name", ["a-2.mid", "a-1.wav"])
def test_nothing_is_overwritten_unless_asked(high, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(EncoreError, match=f"{name}: exists"):
        generate(high, tmp_path / "a.mid", notes=5, samples=2, wav=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]
    generate(high, tmp_path / "a.mid", notes=5, samples=2, wav=True, overwrite=True)
    assert (tmp_path / name).read_bytes()[:4] in (b"MThd", b"RIFF")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--notes", "0"], "notes must be from 1"),
        (["--notes", "9999999"], "notes must be from 1"),
        (["--temperature", "nan"], "temperature must be"),
        (["--seed", "-1"], "seed must be at least 0"),
        (["-o", "song.mp3"], "must end in .mid"),
        (["-o", str(ROOT / "README.md/a.mid")], "not a writable folder"),
        (["--like", "absent.mid"], "absent.mid: no such file"),
        (["--weights", str(ROOT / "README.md")], "not a readable Encore checkpoint"),
        (["--weights", str(ROOT / "weights/lakh-maml-lstm.safetensors")], "not a generator's"),
    ],
)
def test_a_bad_option_is_named(high, tmp_path, options, named):
    with pytest.raises(SystemExit, match=named):
        main(["generate", "--like", str(high), "-o", str(tmp_path / "a.mid"), *options])
    assert not list(tmp_path.iterdir())


def test_bad_files_are_refused_alone_and_skipped_in_a_folder(tmp_path, caplog):
    folder = folder_of("high", tmp_path / "mixed", [0])
    good = (folder / "high 0.mid").read_bytes()
    drums = mido.MidiFile()
    drums.add_track().extend(
        [mido.Message(kind, channel=9, time=9) for kind in ["note_on", "note_off"] * 9]
    )
    drums.save(folder / "drums only.mid")
    write_midi(tune("high", 0, 3), folder / "too short.mid")
    for name, content in {"empty": b"", "cut short": good[:99], "not a MIDI file": b"abc"}.items():
        (folder / f"{name}.MID").write_bytes(content)
    bad = [path for path in folder.iterdir() if "high" not in path.name]
    for path in bad:
        with pytest.raises(SystemExit, match=f"^encore: .*{path.name}: .*{path.stem}.*$"):
            main(["score", str(path)])

    (folder / "._high 0.mid").write_text("from macOS")
    (folder / "notes.txt").write_text("not music")
    assert [x.file.name for x in score(folder)] == ["high 0.mid"]
    assert len(caplog.messages) == 6 and "skipped 5 of the 6" in caplog.messages[-1]


def test_the_right_style_scores_best(high, low, tmp_path, capsys):
    for style, right, wrong in (("high", high, low), ("low", low, high)):
        unseen = folder_of(style, tmp_path / style, [7])
        (alone,), (helped,), (misled,) = (score(unseen, like) for like in ([], right, wrong))
        assert helped.nll < alone.nll == alone.zero_shot_nll and helped.nll < misled.nll
    main(["score", str(unseen), "--like", *map(str, sorted(low.iterdir())[::-1]), "--json"])
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["nll"], row["gain"], row["notes"]) == (helped.nll, helped.gain, 198)


def test_the_packaged_weights_are_the_recorded_ones_and_small():
    recorded = pd.read_csv(ROOT / "tables/recorded/generator.csv", dtype={"digest": str})
    assert set(recorded["digest"]) == {read_header(weights.PACKAGED)["digest"]}
    assert weights.PACKAGED.stat().st_size <= 20e6
