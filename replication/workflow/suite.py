"""Every job of the suite, for the Snakefile."""

from functools import cache
from pathlib import Path
from typing import Any

from replication.apml.plan import Plan as APMLPlan
from replication.errors import EncoreError
from replication.fewshot.plan import Plan as GeneratorPlan
from replication.leaderboard.plan import Plan as LeaderboardPlan
from replication.muml.targets import Targets
from replication.musicnet.plan import Plan as MusicNetPlan
from replication.workflow import settings
from replication.workflow.job import Job
from replication.workflow.plan import Plan

FILES = ["muml.yaml", "fewshot.yaml", "musicnet.yaml", "apml.yaml"]
PLANS: dict[str, Any] = {
    "leaderboard": LeaderboardPlan,
    "generator": GeneratorPlan,
    "musicnet": MusicNetPlan,
    "apml": APMLPlan,
}
DEMOS = ["check", "musicnet", "apml", "node_jobs"]


class Suite:
    """`items` are the jobs with a rule of their own, by name. `jobs` are all of them, by output."""

    def __init__(self, root: Path, overrides: settings.Settings) -> None:
        self.settings = settings.load(root / "config", FILES, overrides)
        paper = Targets(self.settings, root)
        others = {name: plan(self.settings, root, "results") for name, plan in PLANS.items()}
        self.items = dict(paper.items)
        for plan in others.values():
            self.items |= plan.items()
        plans: dict[str, Plan] = {"muml": paper.plan, **others}
        self.items["node_jobs"] = _node_jobs([plans[name] for name in self.settings["node"]])
        try:
            demos, demo_plans = _demos(root, overrides)
        except EncoreError as error:
            # A setting that suits the real sizes alone must stop only the demos.
            demos, demo_plans = {name: _refusal(name, error) for name in DEMOS}, []
        self.items |= {f"demo_{name}": job for name, job in demos.items()}
        self.jobs = {job.output: job for job in self.items.values()}
        for each in (*plans.values(), *demo_plans):
            self.jobs |= each.jobs


def _demos(root: Path, overrides: settings.Settings) -> tuple[dict[str, Job], list[Plan]]:
    small = settings.load(root / "config", [*FILES, "demo.yaml"], overrides)
    muml = Targets(small | {"weights": "train"}, root, True)
    musicnet, apml = (plan(small, root, "demo/results") for plan in (MusicNetPlan, APMLPlan))
    items = muml.items | musicnet.items(demo=True) | apml.items(demo=True)
    items["node_jobs"] = _node_jobs([apml if small["node"] == ["apml"] else muml.plan])
    return items, [muml.plan, musicnet, apml]


def _refusal(name: str, error: EncoreError) -> Job:
    output = {"output": f"demo/results/{name}.refused"}
    return Job("workflow.suite:refuse", {}, output, {"cause": f"with config/demo.yaml, {error}"})


def refuse(output: str, *, cause: str) -> None:
    raise EncoreError(cause)


def _node_jobs(plans: list[Plan]) -> Job:
    costly = {output: job for plan in plans for output, job in plan.for_a_node.items()}

    @cache
    def depth(output: str) -> int:
        return max((1 + depth(x) for x in costly[output].input_files if x in costly), default=0)

    # Each after those it needs, and longest first, so that the last job does not run alone.
    jobs = sorted(costly.values(), key=lambda job: (depth(job.output), -job.cpu_seconds))
    return Job(
        "node:write_jobs",
        {"tokens": sorted({job.inputs["tokens"] for job in jobs})},
        {"output": f"{plans[0].results}/jobs.json"},
        {"jobs": [job.to_json() for job in jobs]},
    )
