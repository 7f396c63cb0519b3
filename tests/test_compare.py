import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, folder_of, tune
from scipy import stats

from replication import compare
from replication.cli import main
from replication.errors import FileError
from replication.music.comparing import Densities
from replication.music.features import NAMES
from replication.music.midi import write_midi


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
    assert capsys.readouterr().out.count(" 1.000") == len(NAMES) + 1


def test_too_little_music_is_named(music, tmp_path):
    with pytest.raises(FileError, match="has no MIDI files"):
        compare(music / "high", tmp_path)
    write_midi(tune("high", 0), tmp_path / "only.mid")
    with pytest.raises(FileError, match="at least two different pieces"):
        compare(music / "high", tmp_path)
