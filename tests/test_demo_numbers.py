"""The demo's numbers, by checks that hold on any processor, and mutations that they must catch."""

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from helpers import ROOT

from replication.corpora.tokens import Corpus
from replication.learning.checkpoints import Checkpoint
from replication.muml.samples import Samples
from replication.muml.sec4_models import build

EXPECTED = pd.read_csv(ROOT / "tests/demo_numbers.csv", index_col=["table", "method", "model"])
# Another processor's rounding moves a small model's NLL by up to 0.09, and this difference by 0.01.
PAIRED_TOLERANCE = 0.018


def newest(folder, pattern):
    return max(folder.glob(f"demo/results/{pattern}"), key=lambda x: x.stat().st_mtime)


def plain_nll(folder, corpus, method, model):
    """Zero-shot, by stock PyTorch, on the windows that were tested."""
    name = f"{corpus}-{method}-{model}-seed0"
    saved = Checkpoint.load(newest(folder, f"checkpoints/{name}-????????-*"))
    assert bool(saved.config["inner"]) == (method == "maml")
    module = build(**saved.config["model"]).eval()
    module.load_state_dict(saved.weights)
    tokens = Corpus.load(newest(folder, f"tokens/*.muml-{corpus}-*"))
    tested = pd.read_csv(newest(folder, f"nll/{name}-test-*"), dtype={"digest": str})
    rows = tokens.songs.reset_index().groupby("digest")["index"].first()[tested["digest"]]
    windows = torch.tensor(tokens.windows(rows.to_numpy(), tested["offset"].to_numpy(), 12)).long()
    return F.cross_entropy(module(windows[:, :-1]).mT, windows[:, 1:]).item()


def nll_faults(folder, name):
    table, corpus = pd.read_csv(folder / f"demo/tables/demo_{name}.csv"), name == "table2"
    for (method, model), rows in table.groupby(["method", "model"]):
        nll, expected = rows.set_index("setting")["nll"], EXPECTED.loc[name, method, model]
        if (
            abs(
                nll["zero_shot"] - plain_nll(folder, "lakh" if corpus else "maestro", method, model)
            )
            > 1e-4
        ):
            yield "zero-shot"
        paired = nll["standard"] - nll["zero_shot"]
        if abs(paired - expected["standard_minus_zero_shot"]) > PAIRED_TOLERANCE:
            yield "paired"
        if (rows["unigram_nll"] - expected["unigram_nll"]).abs().max() > 1e-4:
            yield "tokens"
        if nll.max() > expected["unigram_nll"] - 0.2:
            yield "training"


def style_faults(folder):
    table = pd.read_csv(folder / "demo/tables/demo_table5.csv", index_col="method")
    for method in ("maml", "baseline"):
        found = Samples.load(newest(folder, f"samples/maestro-{method}-*seed0-as-{method}-*"))
        if not np.array_equal(
            found.primes, found.references if method == "maml" else found.any_task
        ):
            yield "priming"
        if abs(found.overlaps()["avg"].mean() - table["avg"][method]) > 1e-5:
            yield "overlap"


def test_the_demos_numbers_hold(demo):
    assert not [
        *nll_faults(demo[0], "table2"),
        *nll_faults(demo[0], "table4"),
        *style_faults(demo[0]),
    ]


STANDARD = '{"standard": adapted(w, dropout=True), "zero_shot": {}}'
MUTATIONS = {
    "methods swapped": (
        "rules/common/muml.smk",
        'nll, crossed = result("evaluate", seed=seeds_of)',
        'other = lambda w: "maml" if w["method"] == "baseline" else "baseline"\n'
        '    nll, crossed = result("evaluate", seed=seeds_of, method=other)',
        {"zero-shot"},
    ),
    "settings swapped": (
        "rules/muml.smk",
        STANDARD,
        '{"zero_shot": adapted(w, dropout=True), "standard": {}}',
        {"zero-shot", "paired"},
    ),
    "dropout off": ("rules/muml.smk", STANDARD, STANDARD.replace("True", "False"), {"paired"}),
    "primed otherwise": (
        "rules/common/muml.smk",
        '"lakh" else "any"',
        '"lakh" else "query"',
        {"priming"},
    ),
}


@pytest.mark.parametrize("name", MUTATIONS)
def test_a_mutation_is_caught(copy, name):
    *edit, expected = MUTATIONS[name]
    copy.edit(*edit)
    copy.run("demo_table5" if "priming" in expected else "demo_table4")
    assert {*nll_faults(copy.root, "table4"), *style_faults(copy.root)} == expected
