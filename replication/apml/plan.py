"""The jobs behind `snakemake apml`."""

from typing import Any

from replication.apml import names
from replication.errors import EncoreError
from replication.workflow import plan
from replication.workflow.job import Job

PUBLISHED = {
    "lakh": 35,
    "maestro": 15,
    "giantmidi": 3,
    "piano_midi_de": 5,
    "weimar": 5,
    "essen": 140,
}  # and the seconds that each takes
PAPER_BACKBONE = 24, 1024
SECONDS_PER_PARAMETER = 6.5e-11  # for the time estimate only: to train on one token, on one core


class Plan(plan.Plan):
    def items(self, demo: bool = False) -> dict[str, Job]:
        self.own, self.demo = self.settings["apml"], demo
        self._check()
        self.data = {"tokens": self._pieces()}
        embedder = self._judge("embedder")
        self.data["tasks"] = self._tasks(embedder)
        judges = {"embedder": embedder, "classifier": self._judge("classifier")}
        self.stage = self.data | {"backbone": self._backbone()}
        seeds = self.own["seeds"]
        trials = {seed: {x: self._trial(x, seed) for x in self.own["methods"]} for seed in seeds}
        heard = [self._listened(seed, trials[seed]) for seed in seeds]
        measured = {
            "measured": [
                self._measured(s, trials[s], x, judges) for s, x in zip(seeds, heard, strict=True)
            ]
        }
        shown = {"showcase": self._showcase(seeds[0])}
        every_trial = [file for files in trials.values() for file in files.values()]
        reported = {"reported": str(self.root / "tables/reported/apml/results.csv")}

        items = {"tasks": self._item("tasks", "sec5_setup:tasks", self.data)}
        items["sources"] = self._item("sources", "sec5_setup:sources", self.data)
        items["quality"] = self._item(
            "quality", "sec5_setup:quality", self.data | judges | measured
        )
        items["costs"] = self._item("costs", "sec5_setup:costs", {"trials": every_trial})
        for name in ("table1", "table2", "table3", "table6", "corrected", "noise"):
            items[name] = self._item(name, f"sec5_results:{name}", measured | reported)
        items["sweep"] = self._item("sweep", "sec5_figures:sweep", measured, True)
        items["figure1"] = self._item("figure1", "sec5_figures:figure1", {"heard": heard}, True)
        for name in ("figure4", "figure5"):
            items[name] = self._item(name, f"sec5_figures:{name}", shown, True)
        for name in self.own["cases"]:
            items[name] = self._item(name, "sec5_figures:case_study", shown, True, case=name)
        items["findings"] = self._item("findings", "findings:write", reported)
        inputs = measured | reported | {"heard": heard}
        items["verdicts"] = self._item(
            "verdicts", "verdicts:write", inputs, strength=self.own["strength"]
        )

        made, check = list(items.values()), self.check("apml", items, "table1")
        items = {f"apml_{name}": job for name, job in items.items()} | {"apml": check}
        return items | ({} if demo else {"record_apml": self.record("apml", made)})

    def _check(self) -> None:
        own = self.own
        if own["writing"]["length"] > min(own["tasks"]["chunk"], own["pieces"]["least_tokens"]):
            raise EncoreError(
                "apml.writing.length must not exceed tasks.chunk or pieces.least_tokens"
            )
        if own["backbone"]["width"] % own["backbone"]["heads"]:
            raise EncoreError("apml.backbone.width must be a multiple of heads")

    def _item(
        self, name: str, function: str, inputs: dict[str, Any], figure: bool = False, **more: Any
    ) -> Job:
        outputs = self.shown("apml", name, self.demo, figure)
        return Job(f"apml.{function}", inputs, outputs, {"scale": self._scale()} | more)

    def _scale(self) -> str:
        """Never "paper": its tasks, its embedding model and its judges are not given."""
        own = self.own
        size = own["backbone"]["depth"], own["backbone"]["width"]
        label = "the paper's size" if size == PAPER_BACKBONE else "reduced run"
        label += ", a backbone of {} layers by {}, our own tasks and judges".format(*size)
        lacking = [name for name in PUBLISHED if name not in own["sources"]]
        if len(lacking) == len(PUBLISHED):
            return f"{label}, on stand-in music"
        return f"{label}, without {', '.join(lacking)}" if lacking else label

    def _pieces(self) -> str:
        parts = []
        for name in self.own["sources"]:
            index = {} if name in PUBLISHED else {"index": self.bundled(name, "apml.sources")}
            settings = self.own["pieces"] | {"name": name}
            where = "apml.sec5_pieces:encode", f"tokens/apml-{name}", ".npz"
            parts.append(self.costly(*where, index, settings, PUBLISHED.get(name, 5), False))
        return self.costly(
            "apml.sec5_pieces:merge", "tokens/apml", ".npz", {"parts": parts}, {}, 5, False
        )

    def _tasks(self, embedder: str) -> str:
        least = min(self.own["pieces"]["least_tokens"], self.own["tasks"]["chunk"])
        config = self.own["tasks"] | {"least_tokens": least, "seed": self.settings["test_seed"]}
        inputs = self.data | {"embedder": embedder}
        return self.costly(
            "apml.sec5_tasks:build", "tokens/apml-tasks", ".npz", inputs, {"config": config}, 10
        )

    def _config(self, seed: int, **more: Any) -> dict[str, Any]:
        shared = {key: self.settings[key] for key in ("validate_every", "compute")}
        return {"config": shared | {"seed": seed} | more}

    def _checkpoint(
        self,
        function: str,
        name: str,
        inputs: dict[str, str],
        config: dict[str, Any],
        seconds: float,
    ) -> str:
        where = f"apml.{function}", f"checkpoints/apml-{name}", ".safetensors"
        return self.costly(*where, dict(inputs), config, seconds)

    def _judge(self, name: str) -> str:
        own = self.own[name] | {"length": self.own["writing"]["length"]}
        seconds = 3 + own["steps"] * own["batch"] * own["length"] * own["width"] ** 2 * 1e-9
        return self._checkpoint(
            "sec5_judges:train", name, self.data, self._config(0, **own), seconds
        )

    def _staged(self, seed: int, **more: Any) -> dict[str, Any]:
        return self._config(seed, tokens_at_once=self.own["tokens_at_once"], **more)

    def _seconds(self, chunks: float, length: int = 0) -> float:
        size = self.own["backbone"]
        parameters = size["depth"] * size["width"] * (4 * size["width"] + 2 * size["feed_forward"])
        return (
            3 + chunks * (length or self.own["tasks"]["chunk"]) * parameters * SECONDS_PER_PARAMETER
        )

    def _backbone(self) -> str:
        own = self.own["pretraining"]
        config = self._staged(0, backbone=self.own["backbone"], **own)
        seconds = self._seconds(own["steps"] * own["batch"], own["length"])
        return self._checkpoint("sec4_training:pretrain", "backbone", self.data, config, seconds)

    def _method(self, method: str) -> dict[str, Any]:
        shared = {key: self.own[key] for key in ("core", "strength") if method in names.WITH_A_CORE}
        return {"method": method, "settings": self.own["methods"][method] | shared}

    def _trained(self, method: str, seed: int) -> str:
        own, inputs = self.own["training"][method], dict(self.stage)
        in_phase3 = method in names.WITH_A_CORE and method != "without_meta_learning"
        if in_phase3:
            inputs["start"] = self._trained("without_meta_learning", seed)
        chunks = 25 if method == "reptile" else 10 if in_phase3 else 1
        config = self._staged(seed, **self._method(method), **own)
        seconds = self._seconds(own["steps"] * own["batch"] * chunks)
        return self._checkpoint(
            "sec4_training:train", f"{method}-seed{seed}", inputs, config, seconds
        )

    def _sampled(
        self,
        function: str,
        name: str,
        inputs: dict[str, Any],
        config: dict[str, Any],
        chunks: float,
    ) -> str:
        where = f"apml.{function}", f"samples/apml-{name}", ".npz"
        return self.costly(*where, self.stage | inputs, config, self._seconds(chunks))

    def _trial(self, method: str, seed: int) -> str:
        conditions: dict[str, dict[str, Any]] = {names.MAIN: {}}
        if method in names.IN_TABLE3:
            conditions |= {f"{shots}-shot": {"shots": shots} for shots in names.SHOTS}
        if method in names.COMPARED:
            conditions[names.NOISY] = {"noise": self.own["noise"], "writes": False}
        if method == "apml":
            for x in sorted({0, self.own["strength"], *self.own["strengths"]}):
                conditions[names.at_strength(x)] = {"split": "validation", "strength": x}
        trained = (
            {"checkpoint": self._trained(method, seed)} if method in self.own["training"] else {}
        )
        config = self._staged(seed, **self._method(method), conditions=conditions, **self._tested())
        chunks = 5 * self.own["methods"][method].get("steps", 0) + self.own["writing"]["samples"]
        chunks *= self.own["tasks"]["split"]["test"] * (len(conditions) + 1)
        return self._sampled("sec5_trials:run", f"{method}-seed{seed}", trained, config, chunks)

    def _tested(self) -> dict[str, Any]:
        return {key: self.own[key] for key in ("writing", "rate_multiples")}

    def _listened(self, seed: int, trials: dict[str, str]) -> str:
        inputs = {"checkpoint": self._trained("apml", seed), "trials": trials}
        config = self._staged(seed, **self._method("apml"), writing=self.own["writing"])
        chunks = 15 * self.own["tasks"]["split"]["test"] * self.own["writing"]["samples"]
        return self._sampled("sec5_listening:run", f"heard-seed{seed}", inputs, config, chunks)

    def _showcase(self, seed: int) -> str:
        methods = {x: self._method(x)["settings"] for x in ("fine_tuning", "apml")}
        inputs: dict[str, Any] = {"checkpoint": self._trained("apml", seed)}
        inputs["trials"] = {x: self._trial(x, seed) for x in methods}
        config = self._staged(
            seed, methods=methods, cases=self.own["cases"], writing=self.own["writing"]
        )
        return self._sampled("sec5_showcase:run", "showcase", inputs, config, 400)

    def _measured(
        self, seed: int, trials: dict[str, str], heard: str, judges: dict[str, str]
    ) -> str:
        inputs = self.data | judges | {"trials": trials, "heard": heard}
        where = "apml.sec5_measure:run", f"metrics/apml-seed{seed}", ".csv.gz"
        return self.costly(*where, inputs, {"seed": seed}, 5, False)
