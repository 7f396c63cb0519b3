"""The recorded run against the paper, against its own weights, and against the docs."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import perturbed

from replication.claims import quotes
from replication.corpora.encode import published
from replication.corpora.tokens import Corpus
from replication.errors import FileError
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.gradients import Adaptation, maml
from replication.learning.headers import read_header
from replication.learning.noise import Masks, generator
from replication.muml.evaluate import evaluate
from replication.muml.names import RUNS
from replication.muml.plan import TASK, Plan
from replication.muml.record import SPOT_CHECKED
from replication.muml.sec4_models import build
from replication.muml.train import tasks_of
from replication.muml.verdicts import claims
from replication.music.encodings import as_released
from replication.workflow.settings import load, read_yaml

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


def distance_from_record(run, tokens, checkpoint, folder):
    plan = Plan(load(ROOT / "config", ["muml.yaml"], {"weights": "recorded"}), ROOT, "results")
    settings = plan.jobs[plan.dropout_crossed(run)].settings
    conditions = {name: settings["conditions"][name] for name in SPOT_CHECKED}
    evaluate(
        tokens,
        checkpoint,
        folder / "nll.csv",
        **settings | {"batches": 1, "conditions": conditions},
    )
    recorded = pd.read_csv(RECORDED / "spot_check.csv", index_col="model").loc[str(run)]
    return (pd.read_csv(folder / "nll.csv")[SPOT_CHECKED].mean() - recorded).abs().max()


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_the_weights_still_give_their_recorded_nll(real_tokens, run, tmp_path):
    assert (
        distance_from_record(run, real_tokens[run.experiment], weights_of(run), tmp_path)
        < TOLERANCE
    )


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_mixed_precision_still_points_the_same_way_after_training(real_tokens, run):
    saved, corpus = Checkpoint.load(weights_of(run)), Corpus.load(real_tokens[run.experiment])
    model = build(**saved.config["model"])
    episode = {"task": TASK[run.experiment], "support": 5, "query": 5, "notes": 40}
    tasks = tasks_of(corpus, corpus.split("train"), episode)

    def gradient(dtype, step):
        batch = torch.from_numpy(tasks.tokens(tasks.draw(generator(0, "test", step), 6)))
        masks = Masks(generator(0, "test", step), model.dropout, "cpu")
        objective = maml(model, Adaptation(0.003, 1, 5), Compute(dtype=dtype))
        return torch.cat([slope.flatten() for slope in objective(saved.weights, batch, masks)[1]])

    pairs = [(gradient(torch.float32, step), gradient(torch.bfloat16, step)) for step in range(3)]
    cosines = torch.stack([torch.cosine_similarity(*pair, dim=0) for pair in pairs])
    # Lakh MAML's attention is so sharp that a single batch can dip just under 0.99.
    assert cosines.mean() >= 0.99 and cosines.min() >= 0.98


def test_the_nll_check_fails_for_perturbed_weights(real_tokens, tmp_path):
    noisy = perturbed(weights_of(RUNS[1]), tmp_path, 0.01)
    assert distance_from_record(RUNS[1], real_tokens["lakh"], noisy, tmp_path) > TOLERANCE


def test_the_nll_check_fails_for_a_perturbed_encoder(data, tmp_path, monkeypatch):
    monkeypatch.setattr(as_released, "CHORD_TOLERANCE", 1 / 17)
    tokens, nowhere = tmp_path / "tokens.npz", {"maestro": "file:///nowhere"}
    published(tokens, name="maestro", encoding="muml-maestro", data=data, sources=nowhere)
    with pytest.raises(FileError, match="trained on other tokens"):
        distance_from_record(RUNS[-1], tokens, weights_of(RUNS[-1]), tmp_path)
