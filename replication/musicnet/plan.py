"""The jobs behind `snakemake musicnet`."""

from typing import Any

from replication.workflow import plan
from replication.workflow.job import Job
from replication.workflow.settings import read_yaml

# For the time estimate only: seconds on one core for a step on all recordings, and on one.
STEP_SECONDS = {
    1: (0.03, 0.005),
    2: (0.008, 0.001),
    3: (0.05, 0.008),
    4: (0.06, 0.005),
    5: (2, 0.05),
}


class Plan(plan.Plan):
    def items(self, demo: bool = False) -> dict[str, Job]:
        self.own, self.demo = self.settings["musicnet"], demo
        self.models = {n: self.own["models"][f"model{n}"] for n in self.own["run"]}
        self.index, self.folder = self._recordings()
        self.reported = self.root / "tables/reported/musicnet"
        label = {"audio": self.own["audio"], "scale": self._scale()}
        measured = {
            b: {str(n): self._evaluated(n, b) for n in self.models} for b in self.own["bases"]
        }

        results, counts = (str(self.reported / f"{name}.csv") for name in ("results", "table1"))
        where = {"seed": self.settings["test_seed"], "folder": self.folder}
        inputs: dict[str, Any] = {"index": self.index, "reported": counts}
        items = {"table1": self._item("table1", "sec4_results:table1", inputs, where | label)}
        composers, inputs = self.own["composers"], {"measured": measured, "reported": results}
        for n, some in ((2, composers[:5]), (3, composers[5:])):
            if some:
                settings = label | {"composers": some, "title": f"Table {n}: results by composer"}
                items[f"table{n}"] = self._item(
                    f"table{n}", "sec4_results:results_table", inputs, settings
                )
        inputs = {"measured": measured, "table1": items["table1"].output}
        items["gains"] = self._item("gains", "sec4_results:gains", inputs, label)
        inputs = {"gains": items["gains"].output, "reported": results, "reported_table1": counts}
        inputs["known"] = str(self.root / "config/musicnet_deviations.yaml")
        resamples = {"resamples": self.settings["audit"]["resamples"]}
        items["verdicts"] = self._item("verdicts", "verdicts:write", inputs, resamples)

        made, check = list(items.values()), self.check("musicnet", items, "gains")
        items = {f"musicnet_{name}": job for name, job in items.items()} | {"musicnet": check}
        if not demo:
            items["record_musicnet"] = self.record("musicnet", made)
            items["musicnet_excerpts"] = excerpts = self._item("excerpts", "excerpts:write", {}, {})
            items["record_musicnet_excerpts"] = self.record("musicnet_excerpts", [excerpts])
        return items

    def _item(
        self, name: str, function: str, inputs: dict[str, Any], settings: dict[str, Any]
    ) -> Job:
        outputs = self.shown("musicnet", name, self.demo, figure=name == "gains")
        return Job(f"musicnet.{function}", inputs, outputs, settings)

    def _recordings(self) -> tuple[str, str | None]:
        """Their index, and their folder unless that is the official one."""
        audio = self.own["audio"]
        output = {"output": f"{self.results}/recordings/{audio}.npz"}
        if audio == "official":
            return self.add(Job("corpora.musicnet:index", {}, output, {}, 600)), None
        where = {"folder": f"{self.results}/audio/{audio}"}
        if audio == "synthesised":
            job = Job("corpora.synthesised:from_musicnet_em", {}, output, where, 700)
        else:
            index = {"index": self.bundled(audio, "musicnet.audio")}
            job = Job("corpora.synthesised:from_bundled", index, output, where, 20)
        return self.add(job), where["folder"]

    def _scale(self) -> str:
        if self.own["audio"] != "official":
            return "stand-in, synthesised audio, not the paper's numbers"
        paper = read_yaml(self.reported / "settings.yaml")
        ours = self.own | {"base": self.own["bases"][0]}
        ours["models"] = {
            name: {key: entry[key] for key in paper["models"][name]}
            for name, entry in ours["models"].items()
        }
        changed = [key for key in paper if ours[key] != paper[key]]
        return f"altered run, other {', '.join(changed)} than the paper's" if changed else "paper"

    def _evaluated(self, model: int, base: str) -> str:
        if base == "published":
            output = {
                "output": f"{self.results}/checkpoints/musicnet-model{model}-published.safetensors"
            }
            start = self.add(Job("musicnet.published:as_checkpoint", {}, output, {"model": model}))
        else:
            start = self._trained(model, "base", None)
        checkpoints = {
            composer: {
                "reset": self._trained(model, "reset", composer),
                "original": start,
                "fine_tuned": self._trained(model, "fine_tuned", composer, start),
                "control": self._trained(model, "control", None, start),
            }
            for composer in self.own["composers"]
        }
        settings = {key: self.own[key] for key in ("test_windows", "threshold_windows")}
        settings |= {"seed": self.settings["test_seed"], "compute": self.settings["compute"]}
        return self.costly(
            "musicnet.evaluate:evaluate",
            f"precision/musicnet-model{model}-{base}",
            ".csv.gz",
            {"index": self.index, "checkpoints": checkpoints},
            settings | {"folder": self.folder},
            60 + 1000 * STEP_SECONDS[model][0],
        )

    def _trained(
        self, model: int, experiment: str, composer: str | None, start: str | None = None
    ) -> str:
        own = self.models[model]
        config = {
            "musicnet_model": model,
            "method": experiment,
            "composer": composer,
            "steps": own["base_steps" if experiment == "base" else "steps"],
            "rate": own["resumed_rate" if start else "fresh_rate"],
            "windows_per_recording": self.own["windows_per_recording"],
            "seed": self.first_seed,
        } | {key: self.settings[key] for key in ("test_seed", "validate_every", "compute")}
        every, one = STEP_SECONDS[model]
        return self.costly(
            "musicnet.sec3_training:train",
            "-".join(filter(None, ["checkpoints/musicnet", f"model{model}", experiment, composer])),
            ".safetensors",
            {"index": self.index} | ({"start": start} if start else {}),
            {"config": config, "folder": self.folder},
            3 + config["steps"] * (one + every / 10 if composer else every),
        )
