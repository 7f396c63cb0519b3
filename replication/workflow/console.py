"""What a run prints: its progress, and at the end the tables that were asked for.

It reads them with the standard library, since Snakemake's own environment may lack pandas.
"""

import csv
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from replication.muml.names import TITLES
from replication.muml.ranges import overlap_margin
from replication.version import WORKFLOW

KEYS = ["genre", "method", "model", "setting"]
Row = dict[str, str]


def show_only_progress(workflow: Any) -> None:
    """Snakemake's account of each job still goes to its log file. `-p` or `-v` shows it too."""

    def wanted(record: logging.LogRecord) -> bool:
        progress = getattr(record, "event", None) == "progress"
        return (
            progress or record.levelno > logging.INFO or str(record.msg).startswith("Complete log")
        )

    if not (workflow.output_settings.verbose or workflow.output_settings.printshellcmds):
        for handler in logging.getLogger("snakemake.logging").handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.addFilter(wanted)


def print_targets(workflow: Any, folder: Path) -> None:
    """After a run that has left no job undone, which includes one with nothing to do."""
    dag = workflow.dag
    if dag is None or workflow.execution_settings is None or not workflow.is_main_process:
        return
    if workflow.dryrun or any(dag.needrun_jobs()):
        return
    for file in sorted({folder / x for job in dag.targetjobs for x in job.output or job.input}):
        if file.name.endswith("checked.txt") and not len(dag):
            print("\n" + file.read_text("utf-8"))
        elif file.suffix == ".md":
            is_papers = re.fullmatch(
                r"tables/(demo_)?table[2-5]", f"{file.parent.name}/{file.stem}"
            )
            print("\n" + (beside_others(file) if is_papers else file.read_text("utf-8")))


def beside_others(markdown: Path) -> str:
    """One of MuML's Tables 2 to 5, with the recorded run's cells and the paper's."""
    text, name = markdown.read_text("utf-8"), markdown.stem.removeprefix("demo_")
    folders = (WORKFLOW / "tables" / x for x in ("recorded", "reported"))
    ours, recorded, paper = map(
        _rows, [markdown.with_suffix(".csv"), *(x / f"{name}.csv" for x in folders)]
    )
    cells = list((_nll if name in ("table2", "table4") else _overlaps)(ours, recorded, paper))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    scales = [line.replace("**", "") for line in text.splitlines() if line.startswith("**Scale")]
    return "\n".join([text.splitlines()[0].removeprefix("### "), *lines, *scales, ""])


def _rows(path: Path) -> dict[tuple[str, ...], Row]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = [{"model": "transformer"} | row for row in csv.DictReader(file)]
    return {tuple(row[key] for key in KEYS if key in row): row for row in rows}


def _number(row: Row | None, column: str) -> str:
    return f"{float(row[column]):.3f}" if row else ""


def _in_range(ours: Row, paper: Row | None, column: str, margin: float) -> str:
    if not paper:
        return ""
    return "yes" if abs(float(ours[column]) - float(paper[column])) <= margin + 1e-9 else "NO"


def _nll(ours: dict, recorded: dict, paper: dict) -> Iterator[list[str]]:
    yield ["", "Ours", "Recorded", "Paper", "In range"]
    for key, row in ours.items():
        theirs = paper.get(key)
        yield [
            " ".join(TITLES[x] for x in key),
            _number(row, "nll"),
            _number(recorded.get(key), "nll"),
            f"{theirs['nll']} ± {theirs['std']}" if theirs else "",
            _in_range(row, theirs, "nll", float(theirs["std"]) if theirs else 0),
        ]


def _overlaps(ours: dict, recorded: dict, paper: dict) -> Iterator[list[str]]:
    columns = [x for x in next(iter(paper.values())) if x not in KEYS]
    yield ["", "", *columns]
    for key, row in ours.items():
        yield [" ".join(TITLES[x] for x in key), "ours", *(_number(row, x) for x in columns)]
        for label, other in (("recorded", recorded.get(key)), ("paper", paper.get(key))):
            if other:
                yield ["", label, *(_number(other, x) for x in columns)]
        if key in paper:
            yield [
                "",
                "in range",
                *(_in_range(row, paper[key], x, overlap_margin(x)) for x in columns),
            ]
