"""The jobs behind `snakemake generator`: its weights, and a table of how well they work."""

from replication.fewshot.weights import PACKAGED
from replication.learning.headers import read_header
from replication.workflow import plan
from replication.workflow.job import Job

SECONDS_PER_NOTE = 110e-6  # for the time estimate only


class Plan(plan.Plan):
    def items(self) -> dict[str, Job]:
        own = self.settings["generator"]
        config = {key: own[key] for key in ("network", "steps", "batch", "notes", "mix", "descent")}
        config |= {key: self.settings[key] for key in ("validate_every", "compute")}
        config |= {"method": "generator", "encoding": "faithful", "seed": self.first_seed}
        if self.settings["collection"]:
            inputs = {"tokens": self.collection(), "start": str(PACKAGED)}
            config |= own["fine_tuning"] | {"mix": {}, "start": read_header(PACKAGED)["digest"]}
        else:
            output, which = self.token_file("mixture", "faithful"), {"encoding": "faithful"}
            inputs = {"tokens": self.add(Job("corpora.mixture:encode", {}, output, which, 15))}
        checkpoint = self.costly(
            "fewshot.train:train",
            "checkpoints/generator",
            ".safetensors",
            inputs,
            {"config": config},
            config["steps"] * config["batch"] * config["notes"] * SECONDS_PER_NOTE,
        )
        weights = f"{self.results}/generator.safetensors"
        table = Job(
            "fewshot.quality:write",
            {"tokens": inputs["tokens"], "checkpoint": checkpoint},
            {"table": "tables/generator.csv", "readable": "tables/generator.md", "copy": weights},
            {key: own[f"test_{key}"] for key in ("files", "pieces", "notes")}
            | {
                "seed": self.settings["test_seed"],
                "resamples": self.settings["audit"]["resamples"],
            },
            180,
        )
        record = self.record("generator", [table], {weights: str(PACKAGED)})
        return {"generator": table, "record_generator": record}
