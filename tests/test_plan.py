"""Which jobs a setting affects, and how runs are labelled."""

from pathlib import Path

import pytest

from replication.errors import EncoreError
from replication.muml.names import RUNS, Run
from replication.muml.targets import Targets
from replication.workflow.settings import load
from replication.workflow.suite import Suite

ROOT = Path(__file__).parents[1]


def targets(**overrides):
    return Targets(load(ROOT / "config", ["muml.yaml"], overrides), ROOT)


def retrained(**overrides):
    before, after = targets().plan, targets(**overrides).plan
    return {str(run) for run in RUNS if before.checkpoint(run, 0) != after.checkpoint(run, 0)}


def runs_with(word):
    return {str(run) for run in RUNS if word in str(run)}


@pytest.mark.parametrize(
    ("overrides", "affected"),
    [
        ({"lakh": {"learning_rate": 0.01}}, runs_with("lakh")),
        ({"inner": {"rate": 0.01}}, runs_with("maml")),
        ({"baseline_batch": 8}, runs_with("baseline")),
        ({"models": {"lstm": {"dropout": 0.1}}}, runs_with("lstm")),
        ({"steps_for": {"lakh-maml-lstm": 5}}, {"lakh-maml-lstm"}),
        ({"compute": {"threads": 2}}, runs_with("")),
        ({"test_batches": 5, "seeds": [0, 1], "data": "elsewhere", "device": "cpu"}, set()),
        ({"lakh": {"learning_rate": "3e-3"}, "steps": 1.5e4}, set()),
    ],
)
def test_a_setting_retrains_only_what_depends_on_it(overrides, affected):
    assert retrained(**overrides) == affected


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ({"stpes": 5}, "stpes"),
        ({"steps": 0}, "steps: 0"),
        ({"steps": "many"}, "steps: 'many'"),
        ({"lakh": {"learning_rate": "-1"}}, "lakh.learning_rate"),
        ({"steps_for": {"lakh-maml": 5}}, "lakh-maml"),
        ({"device": "gpu"}, "device"),
        ({"models": {"transformer": {"heads": 7}}}, "multiple of heads"),
        ({"lakh": {"corpus": "mine"}}, "lakh.corpus"),
        ({"weights": "recorded", "baseline_batch": 8}, "another batch"),
    ],
)
def test_a_bad_setting_is_named(overrides, named):
    with pytest.raises(EncoreError, match=named):
        targets(**overrides)


def test_the_defaults_are_the_papers_and_any_departure_is_labelled():
    assert {targets().scale.of_model(run, x) for run in RUNS for x in ("nll", "style")} == {"paper"}
    run = Run("lakh", "maml", "transformer")
    assert targets(steps=9).scale.of_model(run, "style") == "reduced run, steps 9 instead of 15000"
    fewer = targets(test_batches=10).scale
    assert (
        fewer.of_model(run, "nll").startswith("reduced") and fewer.of_model(run, "style") == "paper"
    )
    assert targets(inner={"rate": 0.1}).scale.of_model(run, "nll").startswith("altered")


def test_a_setting_that_only_the_demo_cannot_take_stops_only_the_demo():
    suite = Suite(ROOT, {"apml": {"writing": {"length": 100}}})
    assert suite.items["apml_table1"].inputs != Suite(ROOT, {}).items["apml_table1"].inputs
    with pytest.raises(EncoreError, match=r"demo\.yaml, apml\.writing\.length"):
        suite.items["demo_apml"].run()
