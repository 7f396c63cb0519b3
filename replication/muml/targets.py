"""The tables, figures, verdicts and report, and the measurements that each is made from."""

from pathlib import Path
from typing import Any

from replication.muml.names import ARCHITECTURES, METHODS, RUNS, Run
from replication.muml.plan import Plan
from replication.muml.scale import Scale
from replication.workflow.job import Job
from replication.workflow.settings import Settings

CHANGE_NO_NUMBER = {"data", "sources", "strict", "device", "node"}
CHANGE_NO_NUMBER |= {"collection", "leaderboard", "generator", "musicnet", "apml"}


class Targets:
    """`items` maps a name, such as "table4", to its job. The demo's have a folder and prefix."""

    def __init__(self, settings: Settings, root: Path, demo: bool = False) -> None:
        self.folder, self.prefix = ("demo/", "demo_") if demo else ("", "")
        self.settings, self.root = settings, root
        self.plan = Plan(settings, root, f"{self.folder}results")
        self.scale, self.items = Scale(self.plan), dict[str, Job]()
        self.resamples = {"resamples": settings["audit"]["resamples"]}
        self._paper()
        self._audit()
        self._conclusions()
        if not demo:
            self._record()

    def table(self, name: str) -> dict[str, str]:
        stem = f"{self.folder}tables/{self.prefix}{name}"
        return {"table": f"{stem}.csv", "readable": f"{stem}.md"}

    def figure(self, name: str) -> dict[str, str]:
        stem = f"{self.folder}figures/{self.prefix}{name}"
        return {"png": f"{stem}.png", "pdf": f"{stem}.pdf"}

    def _add(self, name: str, function: str, inputs: dict[str, Any], **settings: Any) -> None:
        outputs = {} if name.startswith("figure") else self.table(name)
        if name.startswith(("figure", "audit")):
            outputs |= self.figure(name)
        self.items[name] = Job(f"muml.{function}", inputs, outputs, settings)

    def _reported(self, name: str) -> str:
        return str(self.root / "tables" / "reported" / f"{name}.csv")

    def _scales(self, runs: list[Run], measure: str) -> dict[str, str]:
        return {str(run): self.scale.of_model(run, measure) for run in runs}

    def _paper(self) -> None:
        plan, seeds = self.plan, self.settings["seeds"]
        inputs: dict[str, Any] = {
            "tokens": plan.tokens("lakh"),
            "reported": self._reported("table1"),
        }
        self._add("table1", "sec3_datasets:table1", inputs, scale=self.scale.of_data("lakh"))
        self._add("figure1", "sec3_datasets:figure1", {})

        for experiment, module, n in (("lakh", "sec6_lakh", 2), ("maestro", "sec8_maestro", 4)):

            def add(name: str, inputs: Any, module: str = module, **settings: Any) -> None:
                self._add(name, f"{module}_results:{name}", inputs, **settings)

            own, runs = self.settings[experiment], [r for r in RUNS if r.experiment == experiment]
            inputs = {
                "nll": {str(run): [plan.nll(run, seed) for seed in seeds] for run in runs},
                "checkpoints": {str(r): [plan.checkpoint(r, seed) for seed in seeds] for r in runs},
                "crossed": {str(run): plan.dropout_crossed(run) for run in runs},
                "reported": self._reported(f"table{n}"),
            }
            add(f"table{n}", inputs, scales=self._scales(runs, "nll"), **self.resamples)

            runs = [run for run in runs if run.architecture == "transformer"]
            scales = self._scales(runs, "style")
            samples = {str(r): [plan.samples(r, seed, r.method) for seed in seeds] for r in runs}
            inputs = {
                "samples": samples,
                "matched": {str(r): [plan.samples(r, s, "matched") for s in seeds] for r in runs},
                "reported": self._reported(f"table{n + 1}"),
            }
            add(f"table{n + 1}", inputs, scales=scales, steps={str(r): plan.steps(r) for r in runs})
            first = {"samples": {name: files[0] for name, files in samples.items()}}
            add(f"figure{n}", first, task=own["figure_task"], scales=scales)
            tokens = {"tokens": plan.tokens(experiment)}
            add(f"figure{n + 1}", tokens, **self._coherence(experiment))

        self._add(
            "differences",
            "likelihood:differences",
            {
                "nll": {str(run): [plan.nll(run, seed) for seed in seeds] for run in RUNS},
                "reported": {"lakh": self._reported("table2"), "maestro": self._reported("table4")},
            },
            scales=self._scales(RUNS, "nll"),
            **self.resamples,
        )

    def _coherence(self, experiment: str) -> dict[str, Any]:
        return {
            "items": self.settings[experiment]["coherence_items"],
            "notes": self.settings["episode"]["notes"] if experiment == "maestro" else None,
            "seed": self.settings["test_seed"],
            "scale": self.scale.of_coherence(experiment),
        }

    def _audit(self) -> None:
        plan, seed, audit = self.plan, self.plan.first_seed, self.settings["audit"]

        def add(name: str, inputs: dict[str, Any], **settings: Any) -> None:
            self._add(f"audit_{name}", f"audit.{name}:run", inputs, **settings, **self.resamples)

        scales = self._scales(RUNS, "training")
        add("dropout", {"crossed": {str(r): plan.dropout_crossed(r) for r in RUNS}}, scales=scales)
        add("adaptation", {"tuned": {str(run): plan.tuned(run) for run in RUNS}}, scales=scales)
        runs = [run for run in RUNS if run.experiment == "lakh"]
        nll = {str(run): plan.nll(run, seed) for run in runs}
        add("leak", {"nll": nll}, scales=self._scales(runs, "nll"))

        runs = [Run("maestro", method, "transformer") for method in METHODS]
        protocols = (*METHODS, "matched")
        samples = {r.method: {p: plan.samples(r, seed, p) for p in protocols} for r in runs}
        add(
            "priming",
            {"samples": samples, "uncached": plan.samples(runs[0], seed, "uncached")},
            few=audit["authors_baseline_samples"],
            scales=self._scales(runs, "style"),
        )

        pairs = [(e, x) for e in ARCHITECTURES for x in (self.settings[e]["encoding"], "sixteenth")]
        add(
            "encoding",
            {
                "tokens": {f"{e}/{x}": plan.tokens(e, x) for e, x in pairs},
                "nll": {f"{e}/{x}": plan.short_run(e, x) for e, x in pairs},
            },
            steps=audit["encoding_steps"],
            scales={e: self.scale.of_data(e) for e in ARCHITECTURES},
        )
        add(
            "coherence",
            {"tokens": {experiment: plan.tokens(experiment) for experiment in ARCHITECTURES}},
            drawn={experiment: self._coherence(experiment) for experiment in ARCHITECTURES},
        )

        runs = [run for run in RUNS if run.architecture == "transformer"]
        inputs = {
            "samples": {str(run): plan.samples(run, seed, run.method) for run in runs},
            "reported": {"lakh": self._reported("table3"), "maestro": self._reported("table5")},
            "table1": self.table("table1")["table"],
        }
        add("scoring", inputs, scales=self._scales(runs, "style"))

    def _conclusions(self) -> None:
        plan, seed, results = self.plan, self.plan.first_seed, self.plan.results
        judged = [*(f"table{n}" for n in range(1, 6)), "differences", "audit_coherence"]
        known = str(self.root / "config" / "known_deviations.yaml")
        inputs: dict[str, Any] = {
            "measured": {name: self.table(name)["table"] for name in judged},
            "reported": {name: self._reported(name) for name in judged[:5]},
            "known": known,
        }
        self._add("verdicts", "verdicts:write", inputs)

        provenance = f"{self.folder}tables/{self.prefix}provenance.json"
        checkpoints = [plan.checkpoint(run, s) for run in RUNS for s in self.settings["seeds"]]
        settings = {k: v for k, v in self.settings.items() if k not in CHANGE_NO_NUMBER}
        shown = {name: job.outputs for name, job in self.items.items()}
        self.items["provenance"] = Job(
            "claims.provenance:write",
            {"checkpoints": checkpoints, "after": [self.table("verdicts")["table"]]},
            {"output": provenance},
            {"settings": settings},
        )
        runs = [run for run in RUNS if run.architecture == "transformer"]
        samples = {str(run): plan.samples(run, seed, run.method) for run in runs}
        report = f"{self.folder}{self.prefix}report.html"
        self.items["report"] = Job(
            "muml.report:write",
            {"items": shown, "samples": samples, "provenance": provenance},
            {"output": report},
            {"tasks": {e: self.settings[e]["figure_task"] for e in ARCHITECTURES}},
        )
        # Last of all, so that a failing claim leaves every output in place.
        self.items["check"] = Job(
            "claims.verdicts:check",
            {"verdicts": self.table("verdicts")["table"], "report": report},
            {"output": f"{results}/checked.txt"},
            {"strict": self.settings["strict"]},
        )

    def _record(self) -> None:
        plan = self.plan
        shown = [job for name, job in self.items.items() if name not in ("report", "check")]
        inputs = {
            "outputs": [file for job in shown for file in job.outputs.values()],
            "checkpoints": {str(run): plan.checkpoint(run, plan.first_seed) for run in RUNS},
            "crossed": {str(run): plan.dropout_crossed(run) for run in RUNS},
        }
        done = {"output": f"{plan.results}/recorded.txt"}
        self.items["record"] = Job("muml.record:write", inputs, done, {"root": str(self.root)})
