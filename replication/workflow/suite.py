"""Every job of the suite, for the Snakefile."""

from functools import cache
from pathlib import Path

from replication.apml.plan import Plan as APMLPlan
from replication.fewshot.plan import Plan as GeneratorPlan
from replication.leaderboard.plan import Plan as LeaderboardPlan
from replication.muml.targets import Targets
from replication.musicnet.plan import Plan as MusicNetPlan
from replication.workflow import settings
from replication.workflow.job import Job
from replication.workflow.plan import Plan

FILES = ["muml.yaml", "fewshot.yaml", "musicnet.yaml", "apml.yaml"]


class Suite:
    """`items` are the jobs with a rule of their own, by name. `jobs` are all of them, by output."""

    def __init__(self, root: Path, overrides: settings.Settings) -> None:
        self.settings = settings.load(root / "config", FILES, overrides)
        small = settings.load(root / "config", [*FILES, "demo.yaml"], overrides)
        paper, demo = (
            Targets(self.settings, root),
            Targets(small | {"weights": "train"}, root, True),
        )
        leaderboard = LeaderboardPlan(self.settings, root, "results")
        generator = GeneratorPlan(self.settings, root, "results")
        musicnet = MusicNetPlan(self.settings, root, "results")
        small_musicnet = MusicNetPlan(small, root, "demo/results")
        apml = APMLPlan(self.settings, root, "results")
        small_apml = APMLPlan(small, root, "demo/results")

        self.items = paper.items | leaderboard.items() | generator.items() | musicnet.items()
        self.items |= apml.items()
        demos = demo.items | small_musicnet.items(demo=True) | small_apml.items(demo=True)
        self.items |= {f"demo_{name}": job for name, job in demos.items()}
        plans = {"muml": paper.plan, "leaderboard": leaderboard, "generator": generator}
        plans["apml"] = apml
        self.items["node_jobs"] = _node_jobs([plans[name] for name in self.settings["node"]])
        self.items["demo_node_jobs"] = _node_jobs(
            [small_apml if self.settings["node"] == ["apml"] else demo.plan]
        )
        self.jobs = {job.output: job for job in self.items.values()}
        for plan in (*plans.values(), musicnet, demo.plan, small_musicnet, small_apml):
            self.jobs |= plan.jobs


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
