"""The jobs that encode, train and measure MuML's models, for given settings."""

import math
from pathlib import Path
from typing import Any

from replication.errors import EncoreError
from replication.learning.headers import read_header
from replication.muml.names import ARCHITECTURES, Run
from replication.workflow import plan
from replication.workflow.job import Job
from replication.workflow.settings import Settings

TASK = {"lakh": "genre", "maestro": "piece"}
# For the time estimate only: seconds on one core with bfloat16, at the paper's model size.
SECONDS_PER_TOKEN = {"maml": 27e-6, "baseline": 15e-6, "score": 10e-6, "sample": 60e-6}


class Plan(plan.Plan):
    def __init__(self, settings: Settings, root: Path, results: str) -> None:
        super().__init__(settings, root, results)
        transformer = settings["models"]["transformer"]
        if transformer["width"] % transformer["heads"]:
            raise EncoreError("models.transformer: width must be a multiple of heads")

    def tokens(self, experiment: str, encoding: str | None = None) -> str:
        name = self.settings[experiment]["corpus"]
        which = {"name": name, "encoding": encoding or self.settings[experiment]["encoding"]}
        if name in ARCHITECTURES:
            return self.published(**which)
        index = {"index": self.bundled(name, f"{experiment}.corpus")}
        return self.add(Job("corpora.encode:indexed", index, self.token_file(**which), which))

    def episode(self, experiment: str) -> dict[str, Any]:
        return {"task": TASK[experiment], **self.settings["episode"]}

    def training(self, run: Run, seed: int) -> dict[str, Any]:
        """All that decides a model's weights, and nothing else. Its checkpoint carries this."""
        settings, own = self.settings, self.settings[run.experiment]
        config = {
            "corpus": own["corpus"],
            "encoding": own["encoding"],
            "method": run.method,
            "model": {"architecture": run.architecture, **settings["models"][run.architecture]},
            "seed": seed,
            "steps": settings["steps_for"].get(str(run), settings["steps"]),
            "notes": settings["episode"]["notes"],
            "batch": own["tasks_per_step"] if run.method == "maml" else settings["baseline_batch"],
            "learning_rate": own["learning_rate"],
            "validate_every": settings["validate_every"],
            "compute": settings["compute"],
        }
        if run.method == "maml":
            config |= {"episode": self.episode(run.experiment), "inner": settings["inner"]}
        return config

    def steps(self, run: Run) -> int:
        if self.settings["weights"] == "recorded":
            return read_header(self.checkpoint(run, self.first_seed))["step"]
        return self.training(run, self.first_seed)["steps"]

    def test_batches(self, experiment: str) -> int:
        return self.settings["test_batches_for"].get(experiment, self.settings["test_batches"])

    def checkpoint(self, run: Run, seed: int) -> str:
        config = self.training(run, seed)
        if self.settings["weights"] != "recorded":
            return self._trained(run, config)
        path = str(self.root / "weights" / f"{run}.safetensors")
        recorded, free = read_header(path)["config"], ("steps", "validate_every", "compute")
        if other := [k for k in config if k not in free and config[k] != recorded.get(k)]:
            raise EncoreError(f"weights=recorded, but {path} has another {', '.join(other)}")
        return path

    def _trained(self, run: Run, config: dict[str, Any]) -> str:
        episode = config.get("episode", {"support": 0, "query": 1})
        windows = config["steps"] * config["batch"] * (episode["support"] + episode["query"])
        return self._costly(
            "muml.train:train",
            f"checkpoints/{config['corpus']}-{run.method}-{run.architecture}-seed{config['seed']}",
            ".safetensors",
            {"tokens": self.tokens(run.experiment, config["encoding"])},
            {"config": config},
            windows * SECONDS_PER_TOKEN[run.method],
        )

    def nll(self, run: Run, seed: int) -> str:
        """Tables 2 and 4. As released, "standard" has dropout on and "zero-shot" has it off."""
        conditions = {"standard": self._adapted(dropout=True), "zero_shot": {}}
        batches = self.test_batches(run.experiment)
        return self._evaluated("test", run, self._model(run, seed), conditions, batches)

    def dropout_crossed(self, run: Run) -> str:
        conditions = {
            "standard": self._adapted(dropout=True),
            "dropout_only": {"dropout": True},
            "adapted_only": self._adapted(dropout=False),
            "zero_shot": {},
        }
        batches = self._batches_of(run, self.settings["audit"]["dropout_tasks"])
        model = self._model(run, self.first_seed)
        return self._evaluated("dropout", run, model, conditions, batches)

    def short_run(self, experiment: str, encoding: str) -> str:
        """The zero-shot NLL of a briefly trained Transformer baseline, under some encoding."""
        run, audit = Run(experiment, "baseline", "transformer"), self.settings["audit"]
        config = self.training(run, self.first_seed)
        config |= {"encoding": encoding, "steps": audit["encoding_steps"]}
        model = {
            "tokens": self.tokens(experiment, encoding),
            "checkpoint": self._trained(run, config),
        }
        batches = self._batches_of(run, audit["dropout_tasks"])
        return self._evaluated(encoding, run, model, {"zero_shot": {}}, batches)

    def tuned(self, run: Run) -> str:
        search = dict(self.settings["audit"]["adaptation"])
        tasks = search.pop("test_tasks")
        searched = search["validation_tasks"] * len(search["rates"]) + 2 * tasks
        return self._measured(
            "muml.evaluate:tune_adaptation",
            "nll/{}-tuned.csv.gz",
            run,
            self._model(run, self.first_seed),
            search | self._trial(run, self._batches_of(run, tasks)),
            searched * sum(search["supports"]) * max(search["steps"]) * SECONDS_PER_TOKEN["maml"],
        )

    def samples(self, run: Run, seed: int, protocol: str) -> str:
        """`protocol` is how the authors sampled from "maml" or "baseline", or a control."""
        as_maml = {"condition": self._adapted(dropout=True), "primes": "query"}
        elsewhere = "task" if TASK[run.experiment] == "genre" else "any"
        few = self.settings["audit"]["uncached_tasks"]
        protocols: dict[str, dict[str, Any]] = {
            "maml": as_maml,
            "baseline": {"condition": {}, "primes": elsewhere},
            "matched": {"condition": self._adapted(dropout=False), "primes": "query"},
            "uncached": as_maml | {"cached": False, "most_tasks": few},
        }
        count = self.settings[run.experiment]["samples_per_task"]
        tasks = {"lakh": 3, "maestro": 176, "uncached": 30 * few}
        typical = tasks["uncached" if protocol == "uncached" else run.experiment]
        return self._measured(
            "muml.sample:sample",
            f"samples/{{}}-as-{protocol}.npz",
            run,
            self._model(run, seed),
            protocols[protocol] | {"samples": count},
            typical * count * SECONDS_PER_TOKEN["sample"],
        )

    def _adapted(self, dropout: bool) -> dict[str, Any]:
        support = self.settings["episode"]["support"]
        return {"dropout": dropout, "support": support, **self.settings["inner"]}

    def _model(self, run: Run, seed: int) -> dict[str, str]:
        return {"tokens": self.tokens(run.experiment), "checkpoint": self.checkpoint(run, seed)}

    def _batches_of(self, run: Run, tasks: int) -> int:
        return math.ceil(tasks / self.settings[run.experiment]["tasks_per_test_batch"])

    def _trial(self, run: Run, batches: int) -> dict[str, int]:
        return {"batches": batches, "batch": self.settings[run.experiment]["tasks_per_test_batch"]}

    def _evaluated(
        self, name: str, run: Run, model: dict[str, str], conditions: dict[str, Any], batches: int
    ) -> str:
        trial = self._trial(run, batches)
        windows = batches * trial["batch"] * self.settings["episode"]["query"] * len(conditions)
        seconds = 1.5 * windows * SECONDS_PER_TOKEN["score"]
        settings = trial | {"conditions": conditions}
        return self._measured(
            "muml.evaluate:evaluate", f"nll/{{}}-{name}.csv.gz", run, model, settings, seconds
        )

    def _measured(
        self,
        function: str,
        pattern: str,
        run: Run,
        model: dict[str, str],
        settings: dict[str, Any],
        seconds: float,
    ) -> str:
        shared = {
            "episode": self.episode(run.experiment),
            "seed": self.settings["test_seed"],
            "compute": self.settings["compute"],
        }
        corpus = self.settings[run.experiment]["corpus"]
        name, ending = pattern.format(f"{corpus}-{run.method}-{run.architecture}").split(".", 1)
        return self._costly(function, name, f".{ending}", model, settings | shared, seconds)

    def _costly(
        self,
        function: str,
        name: str,
        ending: str,
        inputs: dict[str, str],
        settings: dict[str, Any],
        seconds_per_window_token: float,
    ) -> str:
        width = self.settings["models"]["lstm"]["width"]
        size = 3 * self.settings["episode"]["notes"] * width / 128
        seconds = 3 + seconds_per_window_token * size
        return self.costly(function, name, ending, inputs, settings, seconds)
