"""The jobs that every part of the suite plans in the same way.

A costly job's file name ends in a digest of everything it depends on. So a changed setting reruns
exactly what it affects, and never overwrites the hours of training done under another.
"""

from pathlib import Path
from typing import Any

from replication.errors import EncoreError
from replication.files import settings_digest
from replication.music.folders import styled_files
from replication.workflow.job import Job, leaves
from replication.workflow.settings import Settings


class Plan:
    """Each method adds a job, and those it depends on, to `jobs`, and returns its output."""

    def __init__(self, settings: Settings, root: Path, results: str) -> None:
        self.settings, self.root, self.results = settings, root, results
        self.first_seed: int = settings["seeds"][0]
        self.jobs: dict[str, Job] = {}
        self.for_a_node: dict[str, Job] = {}  # those that train or measure

    def add(self, job: Job) -> str:
        self.jobs[job.output] = job
        return job.output

    def token_file(self, name: str, encoding: str) -> dict[str, str]:
        return {"output": f"{self.results}/tokens/{name}.{encoding}.npz"}

    def published(self, name: str, encoding: str) -> str:
        which = {"name": name, "encoding": encoding}
        return self.add(Job("corpora.encode:published", {}, self.token_file(**which), which, 5))

    def collection(self) -> str:
        """Named for its files as they are now, so that a changed collection is a new one."""
        folder = self.settings["collection"]
        files = {str(file.relative_to(folder)): file.stat() for file in styled_files(folder)}
        key = settings_digest({file: [x.st_size, x.st_mtime] for file, x in files.items()})[:8]
        output = self.token_file(f"collection-{key}", "faithful")
        return self.add(Job("corpora.collection:encode", {}, output, {}, len(files) / 200))

    def record(self, name: str, jobs: list[Job], places: dict[str, str] | None = None) -> Job:
        return Job(
            "claims.record:keep",
            {"files": [file for job in jobs for file in job.outputs.values()]},
            {"output": f"{self.results}/recorded_{name}.txt"},
            {"places": places or {}, "root": str(self.root)},
        )

    def bundled(self, name: str, setting: str) -> str:
        """The index of MIDI files exported from music21. An error names `setting`."""
        if name not in self.settings["bundled"]:
            raise EncoreError(f"{setting}: {name} is neither a published corpus nor a bundled one")
        index = {"index": f"{self.results}/music/{name}/index.csv"}
        return self.add(
            Job("corpora.bundled:export", {}, index, self.settings["bundled"][name], 15)
        )

    def costly(
        self,
        function: str,
        name: str,
        ending: str,
        inputs: dict[str, Any],
        settings: dict[str, Any],
        cpu_seconds: float,
        on_a_node: bool = True,
    ) -> str:
        key = settings_digest([[Path(file).name for file in leaves(inputs)], settings])[:8]
        output = f"{self.results}/{name}-{key}{ending}"
        job = Job(function, inputs, {"output": output}, settings, cpu_seconds)
        if on_a_node:
            self.for_a_node[output] = job
        return self.add(job)

    def shown(self, paper: str, name: str, demo: bool, figure: bool = False) -> dict[str, str]:
        """Where a table of one of the related papers goes, and its figure if it has one."""
        path = f"demo/{{}}/{paper}/demo_{name}" if demo else f"{{}}/{paper}/{name}"
        outputs = {
            "table": f"{path}.csv".format("tables"),
            "readable": f"{path}.md".format("tables"),
        }
        kinds = ["png", "pdf"] if figure else []
        return outputs | {kind: f"{path}.{kind}".format("figures") for kind in kinds}

    def check(self, paper: str, items: dict[str, Job], first: str) -> Job:
        """Sums up the verdicts once all `items` are made, and points the reader to `first`."""
        return Job(
            "claims.verdicts:check",
            {"verdicts": items["verdicts"].output, "report": items[first].outputs["readable"]}
            | {"after": [job.output for job in items.values()]},
            {"output": f"{self.results}/{paper}_checked.txt"},
            {"strict": self.settings["strict"]},
        )
