"""The measurements that are kept of APML's and MusicNet's recorded runs, for `weights=recorded`.

Those runs have hundreds of checkpoints, which are too large to keep.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from replication.errors import EncoreError
from replication.version import WORKFLOW
from replication.workflow.results import MEASUREMENTS, plain_errors
from replication.workflow.settings import layered

PAPERS = "apml", "musicnet"
Input = Callable[[Any], str]  # an input function of Snakemake's


class RecordedRun:
    """`root` is the path to the workflow from the working folder."""

    def __init__(self, paper: str, config: dict[str, Any], root: Path = WORKFLOW) -> None:
        self.paper, self.config, self.root = paper, config, root
        self.folder = Path("tables/recorded", paper, MEASUREMENTS)
        provenance = root / self.folder / "provenance.json"
        self.is_read = config["weights"] == "recorded" and provenance.exists()
        self.settings = json.loads(provenance.read_bytes())["settings"] if self.is_read else {}
        self._made: dict[str, Input] = {}

    def input(self, name: str, made: Input) -> Input:
        """The recorded file of that name if the run is read, and else the one that is `made`."""
        self._made[name.partition(".")[0]] = made
        return (lambda _: self._file(name)) if self.is_read else made

    def to_keep(self, provenance: str) -> dict[str, Input | str]:
        """The `named` inputs of the rule that records a run. One that is read stays as it is."""
        files: dict[str, Input | str] = {**self._made, "provenance": provenance}
        return {} if self.is_read else {f"named.{self.folder / k}": x for k, x in files.items()}

    @plain_errors()
    def _file(self, name: str) -> str:
        ours, theirs = (_deciding(x, self.paper) for x in (self.config, self.settings))
        # A setting that was added since the run cannot differ from it.
        if other := [k for k, x in layered(ours, theirs).items() if x != ours.get(k)]:
            raise EncoreError(
                f"weights=recorded, but the recorded run has another {', '.join(other)}. "
                "Leave out one or the other"
            )
        return str(self.root / self.folder / name)


def recorded_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Those of the runs that are read, which take the place of the defaults."""
    runs = (RecordedRun(paper, config) for paper in PAPERS)
    return {run.paper: run.settings[run.paper] for run in runs if run.is_read}


def _deciding(settings: dict[str, Any], paper: str) -> dict[str, Any]:
    own = {f"{paper}.{key}": value for key, value in settings[paper].items()}
    own["test_seed"] = settings["test_seed"]
    # APML has seeds of its own.
    return own if "seeds" in settings[paper] else own | {"first of seeds": settings["seeds"][0]}
