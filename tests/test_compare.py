import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from dances import dances, folder_with
from helpers import ROOT, folder_of, tune
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist, pdist

from benchmarks.reading import SAVED, later
from replication import compare
from replication.cli import main
from replication.errors import FileError
from replication.music import structure
from replication.music.comparing import NAMES
from replication.music.densities import Densities, dealt_overlaps
from replication.music.midi import write_midi
from replication.music.notes import Notes
from replication.music.pieces import read_pieces


@pytest.fixture(scope="module")
def music(tmp_path_factory):
    folder = tmp_path_factory.mktemp("music")
    for name, style, first in (("high", "high", 0), ("more", "high", 50), ("low $1$", "low", 0)):
        folder_of(style, folder / name, range(first, first + 30), 120)
    return folder


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1, 1), (0.5, 1.5)])
def test_overlap_and_kl_of_normal_samples_have_their_closed_forms(shift, scale):
    quantiles = stats.norm.ppf(np.linspace(0, 1, 100_001)[1:-1])
    found = Densities.of([quantiles] * 2, shift + scale * quantiles, pieces=10**6)
    at = np.linspace(-12, 12, 9999)
    smaller = np.minimum(stats.norm.pdf(at), stats.norm.pdf(at, shift, scale))
    assert found.overlap == pytest.approx(smaller.sum() * (at[1] - at[0]), abs=0.005)
    kl = np.log(scale) + (1 + shift**2) / (2 * scale**2) - 0.5
    assert found.kl == pytest.approx(kl, abs=0.01)


def test_a_folder_against_itself_is_1_constant_features_included(music):
    found = compare(music / "high", music / "high")
    assert found.overlap == pytest.approx(dict.fromkeys(NAMES, 1), abs=1e-6)
    assert found.kl == pytest.approx(dict.fromkeys(NAMES, 0), abs=1e-6)


def test_one_style_overlaps_and_two_do_not(music):
    assert min(compare(music / "high", music / "more").overlap.values()) > 0.85
    apart, back = (
        compare(music / "high", music / "low $1$"),
        compare(music / "low $1$", music / "high"),
    )
    assert all(apart.overlap[x] < 0.05 and apart.kl[x] > 5 for x in ("PS", "PCH", "NLH", "IOI"))
    assert apart.overlap == pytest.approx(back.overlap) and apart.overlap["NC"] == pytest.approx(1)


def test_copies_count_once_and_time_is_in_seconds(music, tmp_path):
    shutil.copytree(music / "high", tmp_path / "twice/a")
    shutil.copytree(music / "high", tmp_path / "twice/b")
    found = compare(tmp_path / "twice", folder_of("high", tmp_path / "slow", range(30), 120, 1.0))
    assert (found.files, found.compared) == ((60, 30), (30, 30))
    assert found.means["IOI"][1] == pytest.approx(2 * found.means["IOI"][0])
    assert found.overlap["IOI"] < 0.05 < 0.9 < found.overlap["PCH"]


def test_the_command_prints_json_draws_and_imports_no_torch(music, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "replication", "compare", "--json"]
    command += [music / "high", music / "low $1$", "--plot", tmp_path / "a.png"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert list(json.loads(done.stdout)["overlap"]) == list(NAMES) and " torch" not in done.stderr
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match=r"a\.png: exists"):
        main(list(map(str, command[5:])))


def test_the_table_has_every_feature(music, capsys):
    main(["compare", str(music / "high"), str(music / "high")])
    printed = capsys.readouterr().out
    assert printed.count(" 1.000") == printed.count("[") == len(NAMES) + 1
    assert printed.endswith("A and B differ no more than two sets of one style do.\n")


def test_too_little_music_is_named(music, tmp_path):
    with pytest.raises(FileError, match="has no MIDI files"):
        compare(music / "high", tmp_path)
    write_midi(tune("high", 0), tmp_path / "only.mid")
    with pytest.raises(FileError, match="at least two different pieces"):
        compare(music / "high", tmp_path)


@pytest.fixture(scope="module")
def jigs(tmp_path_factory):
    return folder_with(tmp_path_factory.mktemp("jigs"), dances("jig", 24))


@pytest.mark.parametrize("way", SAVED)
def test_the_same_sound_overlaps_on_every_feature(jigs, tmp_path, way):
    assert min(compare(jigs, folder_with(tmp_path, dances("jig", 24), way)).overlap.values()) > 0.9


def test_shuffled_jigs_and_jigs_off_the_beat_fail_the_feature_that_sees_them(jigs, tmp_path):
    rng, tunes = np.random.default_rng(0), dances("jig", 24)
    shuffled = [replace(x, pitch=rng.permutation(x.pitch)) for x in tunes]
    found = compare(jigs, folder_with(tmp_path / "shuffled", shuffled))
    assert found.overlap["MO"] < 0.3 and found.overlap["PCH"] > 0.9
    assert "melodic order (smoother in A)" in found.verdict and "RE" in found.differences
    found = compare(jigs, folder_with(tmp_path / "off", [later(x, 0.5) for x in tunes]))
    assert found.overlap["BP"] < 0.3 and found.differences == ["BP"]
    assert found.verdict.startswith("A and B differ in position in the bar")


def test_the_four_features_of_a_piece_worked_by_hand(tmp_path):
    """Four bars of a held major triad, under eighth notes that rock between two of its pitches."""
    triads = [(pitch, 4 * bar, 4) for bar in range(4) for pitch in (48, 52, 55)]
    rocking = [(72 + 4 * (n % 2), n / 2, 0.5) for n in range(32)]
    (piece,) = read_pieces(folder_with(tmp_path, [Notes.of(*np.transpose(triads + rocking))]))
    found = structure.structure(piece)
    assert found["HA"] == pytest.approx([0, 0, 1 / 3, 1 / 3, 1 / 3, 0])
    assert found["MO"] == pytest.approx([1 - 4**2 / (2 * 2**2 * 32 / 31)])
    assert found["RE"] == pytest.approx([26 / 28])
    # Every note weighs 0.02, but the last, which is off the beat, weighs 1 more.
    weights = np.array([4 * 0.02, 8 * 0.02, 16 * 0.02, 1.64, 0]) / 1.64
    assert found["BP"] == pytest.approx(weights * structure.CERTAINTY)


@given(st.lists(st.integers(0, 127), min_size=2, max_size=5, unique=True))
def test_melodic_order_is_0_over_all_orders_of_any_notes(pitches):
    orders = [structure.melodic_order(np.array(x)) for x in permutations(pitches)]
    assert np.mean(orders) == pytest.approx(0, abs=1e-9)


def test_a_deal_is_scored_as_real_sets_are():
    values = np.random.default_rng(0).normal(size=(20, 3)) + (np.arange(20) < 8)[:, None]
    a, b = values[:8], values[8:]
    in_a = sum(x < 8 for x in np.triu_indices(20, 1))
    kinds = np.stack([in_a == 2, in_a == 0, in_a == 1], axis=1)[:, None].astype(np.float32)
    real = Densities.of([pdist(a), pdist(b)], cdist(a, b).ravel(), 8).overlap
    assert dealt_overlaps(pdist(values), kinds, 8) == pytest.approx([real], abs=0.005)


def test_the_baseline_is_what_sets_of_one_style_really_give(tmp_path):
    sets = [folder_of("high", tmp_path / str(n), range(6 * n, 6 * n + 6), 60) for n in range(40)]
    found = [compare(a, b) for a, b in zip(sets[::2], sets[1::2], strict=True)]
    pairs = [(x.overlap[k], same) for x in found for k, same in x.baseline.items()]
    assert np.mean([real - same.mean for real, same in pairs]) == pytest.approx(0, abs=0.02)
    assert np.mean([same.low - 0.01 < real < same.high + 0.01 for real, same in pairs]) > 0.9
    assert sum(bool(x.differences) for x in found) <= 3
    assert np.mean([real for real, _ in pairs]) < 0.9  # so a baseline of 1 would be wrong


def test_the_verdict_needs_enough_files(tmp_path):
    for count, verdict in ((2, "too few files"), (3, "too few files"), (6, "A and B differ most")):
        a, b = (folder_of(x, tmp_path / x, range(count)) for x in ("high", "low"))
        assert verdict in compare(a, b).verdict


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_not_utf8_can_be_drawn(tmp_path):
    folder = str(folder_of("high", tmp_path / os.fsdecode(b"\xe9tudes"), range(3)))
    main(["compare", folder, folder, "--plot", str(tmp_path / "a.svg")])
    assert "\ufffdtudes" in (tmp_path / "a.svg").read_text("utf-8")


def test_sets_with_one_mean_are_said_to_differ_in_variety(tmp_path):
    for name, counts in (("a", [100] * 12), ("b", [40, 160] * 6)):
        for seed, count in enumerate(counts):
            folder_of("high", tmp_path / name, [seed + 20 * (name == "b")], count)
    assert "note count (more varied in B)" in compare(tmp_path / "a", tmp_path / "b").verdict
