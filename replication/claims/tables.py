"""Writes a table twice: as CSV, and as Markdown for people."""

import re
from collections.abc import Iterable

import pandas as pd

from replication.claims.outputs import Outputs
from replication.files import write_table, write_text


def number(value: float, digits: int = 3) -> str:
    return "n/a" if pd.isna(value) else f"{value:z.{digits}f}"


def with_interval(frame: pd.DataFrame, column: str = "value", digits: int = 3) -> pd.Series:
    value, low, high = (
        frame[name].map(lambda x: number(x, digits)) for name in (column, "ci_low", "ci_high")
    )
    return value + " [" + low + ", " + high + "]"


def markdown(frame: pd.DataFrame) -> str:
    def line(cells: Iterable[object]) -> str:
        texts = ("" if pd.isna(cell) else " ".join(str(cell).split()) for cell in cells)
        return "| " + " | ".join(re.sub(r"[\\|*<`]", r"\\\g<0>", text) for text in texts) + " |"

    rule = "|" + "---|" * len(frame.columns)
    return "\n".join([line(frame.columns), rule, *map(line, frame.itertuples(index=False))])


def write(frame: pd.DataFrame, shown: pd.DataFrame, out: Outputs, title: str, note: str) -> None:
    """`frame` becomes the CSV file and `shown` the Markdown."""
    warnings = [f"**Scale:** {line}." for line in out.caveats]
    write_table(frame.map(_inert), out.file(".csv"))
    parts = [f"### {title}", markdown(shown), note, *warnings]
    write_text(out.file(".md"), "\n\n".join(parts) + "\n")


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
