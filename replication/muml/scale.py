"""Whether a result was measured as the paper's was, and if not, how it differs."""

from typing import Any

from replication.muml.names import Run
from replication.muml.plan import Plan
from replication.workflow.settings import Settings, read_yaml

PAPER = "paper"
Change = tuple[str, Any, Any]  # a setting, our value and the paper's
_MEASURED_WITH = {
    "nll": ["tasks_per_test_batch"],
    "style": ["samples_per_task"],
    "training": [],
}


class Scale:
    """Each method gives `PAPER`, or a label that starts with "reduced", "altered" or "stand-in"."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.ours = plan, plan.settings
        self.paper: Settings = read_yaml(plan.root / "tables/reported/settings.yaml")

    def of_data(self, experiment: str) -> str:
        return self._label(experiment, [])

    def of_coherence(self, experiment: str) -> str:
        changed = self._changed(["encoding", "coherence_items"], experiment)
        if experiment == "maestro":
            changed += self._changed(["notes"], "episode")
        return self._label(experiment, changed)

    def of_model(self, run: Run, measure: str) -> str:
        own = ["encoding", "learning_rate", *_MEASURED_WITH[measure]]
        own += ["tasks_per_step"] if run.method == "maml" else []
        shared = ["episode", "inner"]
        shared += ["baseline_batch"] if run.method == "baseline" else []
        changed = self._changed(own, run.experiment) + self._changed(shared)
        changed += self._changed([run.architecture], "models")
        batches = self.plan.test_batches(run.experiment)
        if measure == "nll" and batches != self.paper["test_batches"]:
            changed.insert(0, ("test_batches", batches, self.paper["test_batches"]))
        if (steps := self.plan.steps(run)) != self.paper["steps"]:
            changed.insert(0, ("steps", steps, self.paper["steps"]))
        return self._label(run.experiment, changed)

    def _changed(self, keys: list[str], section: str | None = None) -> list[Change]:
        ours, paper = (x[section] if section else x for x in (self.ours, self.paper))
        return [(key, ours[key], paper[key]) for key in keys if ours[key] != paper[key]]

    def _label(self, experiment: str, changed: list[Change]) -> str:
        if self._changed(["corpus"], experiment):
            return "stand-in music, not the paper's numbers"
        if not changed:
            return PAPER
        fewer = all(isinstance(ours, int) and ours < paper for _, ours, paper in changed)
        changes = ", ".join("{} {} instead of {}".format(*change) for change in changed)
        return f"{'reduced' if fewer else 'altered'} run, {changes}"
