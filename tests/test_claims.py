import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from replication.claims import bootstrap, page, tables
from replication.claims.verdicts import Claim, check, judge
from replication.errors import EncoreError, FileError
from replication.files import atomic, write_table
from replication.muml.windows import read_windows


def interval(estimate):
    return [estimate.row()[end] for end in ("ci_low", "ci_high")]


def test_the_interval_matches_scipy():
    values = np.random.default_rng(0).gamma(2, size=80)
    expected = stats.bootstrap([values], np.mean, method="percentile", random_state=0)
    ours = bootstrap.mean(values, 9999)
    assert interval(ours) == pytest.approx(list(expected.confidence_interval), abs=0.02)


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.random.default_rng(0).normal(size=10)
    without = np.array([np.delete(values, n).mean() for n in range(10)])
    high = stats.ttest_1samp(values, 0).confidence_interval().high
    assert values.mean() + bootstrap.jackknife_margin(without) == pytest.approx(high)


def test_repeating_a_songs_windows_does_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=30)
    repeated = bootstrap.mean(values.repeat(50), 500, clusters=np.arange(30).repeat(50))
    assert interval(repeated) == pytest.approx(interval(bootstrap.mean(values, 500)))


def test_strata_keep_their_weights_and_shared_resamples_pair():
    assert interval(bootstrap.mean([1, 1, 1, 5], 200, strata=list("aaab"))) == [2, 2]
    values = np.random.default_rng(0).normal(size=30)
    paired = bootstrap.mean(values + 0.5, 200) - bootstrap.mean(values, 200)
    assert interval(paired) == pytest.approx([0.5, 0.5])


def claim(measured, scale="paper", name="NLL", spread=math.nan):
    ends = measured - spread, measured + spread
    return Claim("table2", name, 1.63, 1.63 - 0.098, 1.63 + 0.098, measured, scale, *ends)


@pytest.mark.parametrize(
    ("judged", "verdict", "at_our_scale"),
    [
        (claim(1.728), "replicated", ""),
        (claim(1.729), "not_replicated", ""),
        (claim(1.5), "not_replicated", ""),
        (claim(math.nan), "not_run", ""),
        (claim(1.63, "reduced"), "not_comparable", "supported"),
        (claim(2.0, "reduced", spread=0.1), "not_comparable", "contradicted"),
        (claim(1.7, "reduced", spread=0.1), "not_comparable", "inconclusive"),
    ],
)
def test_verdicts(judged, verdict, at_our_scale):
    assert (judged.verdict, judged.at_our_scale) == (verdict, at_our_scale)


@pytest.mark.parametrize(
    ("scale", "known", "strict", "passes"),
    [
        ("paper", "", False, False),
        ("paper", "far: a cause", False, True),
        ("paper", "far: a cause", True, False),
        ("paper", "near: a cause", False, False),
        ("reduced", "", True, True),
    ],
)
def test_the_run_fails_on_what_is_not_a_known_deviation(
    tmp_path, capsys, scale, known, strict, passes
):
    (tmp_path / "known.yaml").write_text(known)
    claims = [claim(1.6, scale, "near"), claim(3, scale, "far")]
    judge("muml", claims, tmp_path / "known.yaml").to_csv(tmp_path / "verdicts.csv")
    try:
        check(tmp_path / "verdicts.csv", "report.html", tmp_path / "checked", strict=strict)
    except EncoreError as error:
        assert "out of range" in str(error)
    assert (tmp_path / "checked").exists() == passes
    assert ("far: 3.000, outside" in capsys.readouterr().out) == (scale == "paper")


@pytest.mark.parametrize("known", ["misspelt: a cause", "NLL:", "- NLL"])
def test_a_known_deviation_needs_a_real_claim_and_a_cause(tmp_path, known):
    (tmp_path / "known.yaml").write_text(known)
    with pytest.raises(FileError, match=r"known\.yaml"):
        judge("muml", [claim(3)], tmp_path / "known.yaml")


def test_text_from_the_data_stays_text(tmp_path):
    title = "<b>Op. 1</b> | *live*"
    (tmp_path / "t.md").write_text(tables.markdown(pd.DataFrame({"Title": [title]})))
    (tmp_path / "t.html").write_text("{{ title }} {{ path | table }}")
    page.render(tmp_path / "t.html", tmp_path / "out.html", title=title, path=tmp_path / "t.md")
    assert (tmp_path / "out.html").read_text().count("&lt;b&gt;Op. 1&lt;/b&gt; | *live*") == 2


def test_a_cut_measurement_is_named(tmp_path):
    write_table(pd.DataFrame({"batch": range(999)}), path := tmp_path / "nll.csv.gz")
    whole = path.read_bytes()
    for kept in (0, 5, len(whole) // 2, len(whole) - 3):
        path.write_bytes(whole[:kept])
        with pytest.raises(FileError, match=r"nll\.csv\.gz: is damaged"):
            read_windows([path])


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "table.csv").write_text("old")
    with pytest.raises(OSError, match="disk full"), atomic(tmp_path / "table.csv") as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
