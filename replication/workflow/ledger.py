"""Keeps files with fixed names, such as tables, up to date, and keeps users' own files safe.

The ledger says how each such file was made and what it then held. Snakemake's own records lack
the code, and are lost with `.snakemake/`.
"""

import json
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from replication.contents import file_digest
from replication.errors import FileError
from replication.files import write_text
from replication.workflow.results import Results, plain_errors

PATH, OUTDATED = Path(".encore-ledger.json"), Path("results/outdated")


class Ledger:
    def __init__(self) -> None:
        self.entries = _read()
        self.wanted: dict[str, str] = {}  # by file: the digest of how it would be made now
        self.pending: list[Any] = []

    def guard(self, rules: Iterable[Any]) -> None:
        """Gives each rule one more input function, which Snakemake calls for each of its jobs."""
        for rule in rules:
            results = Results.by_prefix["demo/" if rule.name.startswith("demo_") else ""]
            if not rule.wildcard_names:
                results.products |= dict.fromkeys(map(str, rule.output), rule)
            if rule.output:
                rule.set_input(partial(self._check, rule, results))

    @plain_errors()
    def _check(self, rule: Any, results: Results, wildcards: Any) -> list[str]:
        """For an outdated file, a new stamp, which makes Snakemake run its job."""
        if results.describing:
            return []
        given = dict(wildcards.items())
        outputs = [str(file.apply_wildcards(given)) for file in rule.output]
        asked, digest = given.pop("digest", None), results.describe(rule, given).digest
        if asked:
            if asked != digest:
                raise FileError(
                    outputs[0], f"these settings and this code give the digest {digest}"
                )
            return []
        self.wanted |= dict.fromkeys(outputs, digest)
        # A missing table is made again, but a missing token file only if some job needs it.
        kept = [x for x in map(Path, outputs) if x.exists() or "results" not in x.parts]
        if all(self._is_current(x, digest) for x in kept):
            return []
        # A folder for each, because Snakemake lists a folder once and misses later files in it.
        stamp = Path(".snakemake/stamps", outputs[0], "outdated").absolute()
        write_text(stamp, str(time.time()))
        return [str(stamp)]

    @plain_errors()
    def start(self, jobs: Iterable[Any]) -> None:
        """Refuses to replace a user's file, and puts aside what the jobs will make outdated."""
        self.entries = _read()  # again, since another run may share this folder
        outdated = []
        self.pending = [job for job in jobs if job.output and job.output[0] in self.wanted]
        files = {Path(file): Path(job.log[0]) for job in self.pending for file in job.output}
        for file, log in files.items():
            if file.exists() and "results" not in file.parts and not self._is_ours(file):
                # Release 0.3.0 kept no ledger, but wrote each file together with its rule's log.
                age = abs(log.stat().st_mtime - file.stat().st_mtime) if log.exists() else 1e9
                if self._entry(file) or age > 10:
                    raise FileError(
                        file,
                        "this workflow did not write it, or it was edited since. Move it away, "
                        "or run in another folder",
                    )
                outdated.append(file)
        changing = set(map(str, files))
        while later := {k for k, x in self.entries.items() if changing & set(x.get("inputs", []))}:
            for file in filter(Path.exists, map(Path, later)):
                if "results" not in file.parts and self._is_ours(file):
                    outdated.append(file)
            self.entries = {
                k: {"contents": x.get("contents")} if k in later else x
                for k, x in self.entries.items()
            }
            changing = later
        _put_aside(outdated)
        self.entries |= {str(file): {"contents": None} for file in files}
        write_text(PATH, json.dumps(self.entries, indent=1))

    def finish(self, dag: Any) -> None:
        self.entries = _read()
        for job in filter(dag.finished, self.pending):
            inputs = [file for file in job.input if file in self.wanted]
            for file in map(str, job.output):
                self.entries[file] = {
                    "recipe": self.wanted[file],
                    "contents": file_digest(file),
                    "inputs": inputs,
                }
        write_text(PATH, json.dumps(self.entries, indent=1))

    def _entry(self, file: Path) -> dict[str, Any]:
        return self.entries.get(str(file), {})

    def _is_current(self, file: Path, digest: str) -> bool:
        return file.exists() and self._entry(file).get("recipe") == digest and self._is_ours(file)

    def _is_ours(self, file: Path) -> bool:
        """A file whose job was interrupted has no known contents."""
        return self._entry(file).get("contents", "") in (None, file_digest(file))


def _read() -> dict[str, dict[str, Any]]:
    return json.loads(PATH.read_bytes()) if PATH.exists() else {}


def _put_aside(files: list[Path]) -> None:
    for file in dict.fromkeys(files):
        (OUTDATED / file).parent.mkdir(parents=True, exist_ok=True)
        file.replace(OUTDATED / file)
    if files:
        names = ", ".join(sorted({file.stem for file in files}))
        print(f"These are outdated, and are now in {OUTDATED}/: {names}")
