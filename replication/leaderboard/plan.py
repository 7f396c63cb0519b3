"""The jobs behind `tables/leaderboard.csv`."""

from pathlib import Path
from typing import Any

from replication.errors import EncoreError, FileError
from replication.files import digest
from replication.workflow import plan
from replication.workflow.job import Job

BUILT_IN = {path.stem for path in Path(__file__).with_name("methods").glob("[a-z]*.py")}
SECONDS_PER_WINDOW = 3e-3  # for the time estimate only


class Plan(plan.Plan):
    def items(self) -> dict[str, Job]:
        own, collection = self.settings["leaderboard"], self.settings["collection"]
        tokens = self.collection() if collection else self.published("maestro", own["encoding"])
        episode = self.settings["episode"] | {"task": "style" if collection else "piece"}
        as_recorded = not collection and own["encoding"] == "muml-maestro"
        checkpoints, measured = {}, {}
        for name, entry in own["methods"].items():
            if entry is None or ("recorded" in entry and not as_recorded):
                continue
            inputs, method = self._method(name, entry)
            inputs["tokens"] = tokens
            if "recorded" in entry:
                checkpoints[name] = str(self.root / "weights" / f"{entry['recorded']}.safetensors")
            else:
                checkpoints[name] = self._trained(name, entry, inputs, method, episode)
            sizes = ("validation_episodes", "test_episodes", "style_windows")
            measured[name] = self.costly(
                "leaderboard.measure:measure",
                f"samples/leaderboard-{name}",
                ".npz",
                inputs | {"checkpoint": checkpoints[name]},
                {key: own[key] for key in sizes}
                | {"method": method, "choices": entry.get("choices", {}), "episode": episode}
                | {"seed": self.settings["test_seed"], "compute": self.settings["compute"]},
                own["test_episodes"] * 0.3,
            )
        table = Job(
            "leaderboard.table:write",
            {"measured": measured, "checkpoints": checkpoints},
            {"table": "tables/leaderboard.csv", "readable": "tables/leaderboard.md"}
            | {"png": "figures/leaderboard.png", "pdf": "figures/leaderboard.pdf"},
            {"resamples": self.settings["audit"]["resamples"], "episode": episode},
        )
        return {"leaderboard": table, "record_leaderboard": self.record("leaderboard", [table])}

    def _method(self, name: str, entry: dict[str, Any]) -> tuple[dict[str, str], dict[str, Any]]:
        """A method's own file, if it has one, and all that describes it."""
        source, settings = entry["source"], entry.get("settings", {})
        if source in BUILT_IN:
            return {}, {"source": source, "settings": settings}
        if not source.endswith(".py"):
            known = ", ".join(sorted(BUILT_IN))
            raise EncoreError(f"leaderboard.methods.{name}.source: give a .py file or {known}")
        if not Path(source).is_file():
            raise FileError(source, f"no such file (leaderboard.methods.{name}.source)")
        # By its contents, so that an edit trains it again.
        contents = f"{Path(source).name} {digest(Path(source).read_bytes())}"
        return {"source": source}, {"source": contents, "settings": settings}

    def _trained(
        self,
        name: str,
        entry: dict[str, Any],
        inputs: dict[str, str],
        method: dict[str, Any],
        episode: dict[str, Any],
    ) -> str:
        budget = self.settings["leaderboard"] | entry
        config = method | {key: budget[key] for key in ("steps", "batch", "descent")}
        config |= {key: self.settings[key] for key in ("validate_every", "compute")}
        config |= {"method": name, "episode": episode, "seed": self.first_seed}
        windows = config["steps"] * config["batch"] * (episode["support"] + episode["query"])
        return self.costly(
            "leaderboard.train:train",
            f"checkpoints/leaderboard-{name}",
            ".safetensors",
            inputs,
            {"config": config},
            windows * SECONDS_PER_WINDOW,
        )
