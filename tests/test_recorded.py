"""The recorded run against the paper, against its own weights, and against the docs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import CPU, encode_published, perturbed

from benchmarks.cases import PAPER
from benchmarks.cosines import cosines
from replication.claims import quotes
from replication.errors import EncoreError, FileError
from replication.files import read_yaml
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import ComputeConfig, has_bfloat16
from replication.learning.evaluation import Condition
from replication.learning.fast import linear
from replication.learning.headers import read_header
from replication.muml.episodes import EpisodeConfig
from replication.muml.names import RUNS
from replication.muml.sec6_1_evaluation import Protocol, evaluate
from replication.muml.spot_check import CONDITIONS
from replication.muml.verdicts import claims, judged
from replication.music.encodings import as_released

ROOT = Path(__file__).parents[1]
RECORDED = ROOT / "tables/recorded"
KNOWN = read_yaml(ROOT / "config/known_deviations.yaml") or {}
TOLERANCE = 1e-4


def tables_in(folder):
    return {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}


CLAIMS = claims(tables_in(RECORDED), tables_in(ROOT / "tables/reported"))


@pytest.mark.parametrize(
    "claim",
    [
        pytest.param(
            claim,
            id=claim.claim,
            marks=[pytest.mark.xfail(reason=KNOWN[claim.claim])] if claim.claim in KNOWN else [],
        )
        for claim in CLAIMS
        if claim.scale == "paper"
    ],
)
def test_a_recorded_number_is_in_its_reported_range(claim):
    assert claim.low - 1e-9 <= claim.measured <= claim.high + 1e-9


def test_the_recorded_verdicts_follow_from_the_recorded_tables():
    recorded = pd.read_csv(RECORDED / "verdicts.csv", index_col="claim")
    assert recorded["verdict"].to_dict() == {claim.claim: claim.verdict for claim in CLAIMS}
    assert recorded["low"].tolist() == pytest.approx([claim.low for claim in CLAIMS])
    assert recorded["high"].tolist() == pytest.approx([claim.high for claim in CLAIMS])
    again = judged(tables_in(RECORDED), tables_in(ROOT / "tables/reported")).set_index("claim")
    assert recorded[["informative", "settled"]].equals(again[["informative", "settled"]])
    assert recorded["known_cause"].dropna().to_dict() == KNOWN


@pytest.mark.parametrize("page", quotes.pages(ROOT), ids=lambda page: page.name)
def test_the_docs_quote_the_recorded_numbers(page):
    assert page.read_text("utf-8") == quotes.refreshed(page)


def test_a_stale_quote_is_rewritten(tmp_path):
    (tmp_path / "t.csv").write_text("model,nll\na,1.234\nb,2\n")
    (tmp_path / "t.md").write_text("new\n")
    text = '[{}](t.csv "nll: model=a") [{}](t.csv "count: ")\n<!-- t.md -->\n{}\n<!-- end -->'
    (tmp_path / "page.md").write_text(text.format("9.99", 7, "old"))
    assert quotes.refreshed(tmp_path / "page.md") == text.format("1.23", 2, "new")


def weights_of(run):
    return ROOT / "weights" / f"{run}.safetensors"


def test_the_weights_are_those_of_the_recorded_run():
    models = json.loads((RECORDED / "provenance.json").read_text())["models"]
    for run in RUNS:
        Checkpoint.load(weights_of(run))  # checks the tensors against the digest
        recorded = [entry["digest"] for entry in models if entry["file"].startswith(str(run))]
        assert read_header(weights_of(run))["digest"] in recorded


def episode_of(run):
    return EpisodeConfig({"lakh": "genre", "maestro": "piece"}[run.corpus], **PAPER["episode"])


def distance_from_record(run, tokens, checkpoint, folder):
    conditions = {"zero_shot": Condition(), "adapted_only": Condition(support=5, **PAPER["inner"])}
    size = {"batches": 1, "batch": PAPER[run.corpus]["tasks_per_test_batch"]}
    protocol = Protocol(episode=episode_of(run), seed=0, compute=ComputeConfig(), **size)
    evaluate(tokens, checkpoint, folder / "nll.csv", conditions, protocol, CPU)
    recorded = pd.read_csv(RECORDED / "spot_check.csv", index_col="model").loc[str(run)]
    return (pd.read_csv(folder / "nll.csv")[CONDITIONS].mean() - recorded).abs().max()


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_the_weights_still_give_their_recorded_nll(real_tokens, run, tmp_path):
    assert distance_from_record(run, real_tokens[run.corpus], weights_of(run), tmp_path) < TOLERANCE


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_mixed_precision_still_points_the_same_way_after_training(real_tokens, run, monkeypatch):
    """Lakh's MAML Transformer has the sharpest attention, and so gets the most batches."""
    if not has_bfloat16("cpu"):  # the same sums as in hardware, and faster than PyTorch's fallback
        monkeypatch.setattr(linear, "_multiply", lambda a, b: (a.float() @ b.float()).to(a.dtype))
    batches = 20 if str(run) == "lakh-maml-transformer" else 1
    assert np.mean(cosines(weights_of(run), real_tokens[run.corpus], batches)) >= 0.99


def test_the_pinned_tokens_are_those_of_the_recorded_weights():
    pins = read_yaml(ROOT / "config/tokens.yaml")
    for config in (read_header(weights_of(run))["config"] for run in RUNS):
        assert pins["{corpus}.{encoding}".format(**config)] == config["tokens"]


def test_the_nll_check_fails_for_perturbed_weights(real_tokens, tmp_path):
    noisy = perturbed(weights_of(RUNS[1]), tmp_path, 0.01)
    assert distance_from_record(RUNS[1], real_tokens["lakh"], noisy, tmp_path) > TOLERANCE


def test_an_encoder_that_gives_other_tokens_is_refused(data, tmp_path, monkeypatch):
    monkeypatch.setattr(as_released, "CHORD_TOLERANCE", 1 / 17)
    with pytest.raises(EncoreError, match=r"other tokens.*config/tokens\.yaml"):
        encode_published(tmp_path / "tokens.npz", "maestro", data)
    assert not list(tmp_path.iterdir())


def test_weights_are_refused_on_other_tokens(tokens, tmp_path):
    with pytest.raises(FileError, match="trained on other tokens"):
        distance_from_record(RUNS[0], tokens, weights_of(RUNS[0]), tmp_path)
