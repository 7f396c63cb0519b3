"""Writes a table as CSV, as Markdown for people, and as LaTeX for papers."""

import re
from collections.abc import Iterable

import pandas as pd

from replication.claims.outputs import Outputs
from replication.files import write_table, write_text

LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "†": r"\dag{}",
}


def number(value: float, digits: int = 3) -> str:
    return "n/a" if pd.isna(value) else f"{value:z.{digits}f}"


def with_interval(
    frame: pd.DataFrame, column: str = "value", digits: int = 3, prefix: str = ""
) -> pd.Series:
    value, low, high = (
        frame[name].map(lambda x: number(x, digits))
        for name in (column, f"{prefix}ci_low", f"{prefix}ci_high")
    )
    return value + " [" + low + ", " + high + "]"


def latex(frame: pd.DataFrame, caption: str) -> str:
    """A float that needs `booktabs` and `graphicx`, and shrinks to fit the line."""

    def text(cell: object) -> str:
        plain = re.sub(r'"([^"]*)"', r"``\1''", _text(cell))
        return "".join(LATEX.get(character, character) for character in plain)

    def line(cells: Iterable[object]) -> str:
        # The braces stop a first cell's "[" or "*" from being read as part of the line break.
        return "{}" + " & ".join(map(text, cells)) + r" \\"

    caption = re.sub(r"^Table \d+: (.)", lambda x: x[1].upper(), caption)  # LaTeX numbers it
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{text(caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(frame.columns)}}}",
            r"\toprule",
            line(frame.columns),
            r"\midrule",
            *map(line, frame.itertuples(index=False)),
            r"\bottomrule",
            r"\end{tabular}}",
            "\\end{table}\n",
        ]
    )


def markdown(frame: pd.DataFrame) -> str:
    def line(cells: Iterable[object]) -> str:
        texts = map(_text, cells)
        return "| " + " | ".join(re.sub(r"[\\|*<`]", r"\\\g<0>", text) for text in texts) + " |"

    rule = "|" + "---|" * len(frame.columns)
    return "\n".join([line(frame.columns), rule, *map(line, frame.itertuples(index=False))])


def write(frame: pd.DataFrame, shown: pd.DataFrame, out: Outputs, title: str, note: str) -> None:
    """`frame` becomes the CSV file and `shown` the other two."""
    warnings = [f"**Scale:** {line}." for line in out.caveats]
    write_table(frame.map(inert), out.file(".csv"))
    parts = [f"### {title}", markdown(shown), note, *warnings]
    write_text(out.file(".md"), "\n\n".join(parts) + "\n")
    scales = "".join(f" Scale: {line}." for line in out.caveats)
    write_text(out.file(".tex"), latex(shown, f"{title}. {note}{scales}"))


def _text(cell: object) -> str:
    return "" if pd.isna(cell) else " ".join(str(cell).split())


def inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
