"""`encore score` and the examples of `encore generate`, on real tunes saved in several ways."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pretty_midi
import pytest
from dances import dances, folder_with
from helpers import RELEASED_GENERATOR

from benchmarks.reading import BEAT, SAVED, scaled
from replication import generate, rank_styles, score
from replication.cli import main
from replication.errors import FileError
from replication.fewshot import weights
from replication.fewshot.scorer import Scorer, encoded
from replication.music.encodings import encode_file
from replication.music.midi import write_midi
from replication.music.pieces import read_pieces


@pytest.fixture(scope="module")
def styles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("styles")
    for kind in ("jig", "reel"):
        folder_with(folder / kind, dances(kind, 12)[2:6])
    return folder


def test_the_same_sound_gets_the_same_score_and_style(styles, tmp_path):
    for kind in ("jig", "reel"):
        for way in SAVED:
            folder_with(tmp_path / kind / way, dances(kind, 12)[:1], way)
        best = [ranking[0] for ranking in rank_styles(tmp_path / kind, styles)]
        assert [x.style for x in best] == [kind] * len(SAVED)
        assert max(x.nll for x in best) < 1.05 * min(x.nll for x in best)
    # Read in their own beats, the same files differ widely.
    alone = Scorer(weights.load(RELEASED_GENERATOR), [])
    saved = [alone.nll(encode_file(x.file, "faithful")) for x in best]
    assert max(saved) > 1.5 * min(saved)


def test_the_examples_metre_counts_towards_a_score(styles):
    network = weights.load()
    jigs, reels = ([encoded(network, x) for x in read_pieces(styles / k)] for k in ("jig", "reel"))
    # Three examples and four metres make a total of 3.6, and a window has 120 tokens.
    for examples, chance in [([], 1 / 4), (jigs[1:], 3.15 / 3.6), (reels[1:], 0.15 / 3.6)]:
        scorer = Scorer(network, examples)
        extra = scorer.nll(jigs[0]) - scorer.nll_of_notes(jigs[0])
        assert extra == pytest.approx(-np.log(chance) / 120)


def test_a_file_is_never_its_own_example(styles, tmp_path, caplog):
    tune = dances("jig", 12)[0]
    (file,) = folder_with(tmp_path / "alone", [tune]).iterdir()
    (truth,) = score(file, styles / "jig")
    mixed = shutil.copytree(styles / "jig", tmp_path / "mixed")
    inside = shutil.copy(file, mixed / "itself.mid")
    assert score(inside, mixed)[0].nll == truth.nll and not caplog.messages
    write_midi(scaled(replace(tune, pitch=tune.pitch + 2), 2)[10:70], mixed / "excerpt.mid")
    assert score(file, mixed)[0].nll == truth.nll
    assert "excerpt.mid" in caplog.text and "itself.mid" in caplog.text
    with pytest.raises(FileError, match=r"00\.mid: every example is this piece"):
        score(file, inside)
    # Shown to the network, the copy would give the tune away.
    tokens = encoded(network := weights.load(), *read_pieces(file))
    assert Scorer(network, [tokens]).nll(tokens) < 0.8 * truth.nll


def test_styles_are_ranked_as_separate_runs_score_them(styles, capsys):
    file = str(styles / "reel/00.mid")
    main(["score", file, "--styles", str(styles), "--json"])
    rows = json.loads(capsys.readouterr().out)
    apart = [(kind, score(file, styles / kind)[0].gain) for kind in ("reel", "jig")]
    assert [(x["style"], x["gain"]) for x in rows] == apart
    main(["score", file, "--styles", str(styles)])
    assert capsys.readouterr().out.splitlines()[2].endswith(f"{apart[0][1]:.3f}  reel")


def test_styles_must_be_folders_of_music(styles, tmp_path):
    causes = {tmp_path: "has no styles", tmp_path / "x": "no such", styles / "jig": "in no style"}
    for folder, cause in causes.items():
        with pytest.raises(FileError, match=cause):
            rank_styles(styles / "jig/00.mid", folder)


def test_weights_without_bars_write_the_same_sound_from_examples_saved_another_way(tmp_path):
    sounds, tempi = [], []
    for way in ("as written", "on a map of 120", "doubled values"):
        examples = folder_with(tmp_path / way, dances("jig", 12)[:1], way)
        (piece,) = generate(
            examples, tmp_path / f"{way}.mid", notes=24, seed=0, weights=RELEASED_GENERATOR
        )
        (piano,) = pretty_midi.PrettyMIDI(str(piece.files[0])).instruments
        sounds.append([(x.pitch, x.start, x.end) for x in piano.notes])
        tempi.append(piece.beats_per_minute * BEAT)
    np.testing.assert_allclose(sounds[1:], sounds[:1] * 2, atol=0.005)
    assert tempi == pytest.approx([60, 60, 120], rel=1e-3)


def test_a_recorded_opening_goes_on_at_the_pace_at_which_it_was_played(styles, tmp_path):
    tune = dances("jig", 12)[0]
    (opening,) = folder_with(tmp_path / "start", [tune], "on a map of 120").iterdir()
    (piece,) = generate(styles / "jig", tmp_path / "a.mid", notes=24, seed=0, opening=opening)
    eighths = np.diff(piece.notes.onset[len(tune) - 1 :]) * 60 / piece.beats_per_minute / (BEAT / 2)
    assert np.median(eighths) == pytest.approx(1, abs=0.01)
