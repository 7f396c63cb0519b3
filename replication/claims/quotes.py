"""Keeps the numbers in the docs equal to the recorded tables that they come from.

A number is a link to its table, whose title says which cell: `[1.55](t.csv "nll: model=lstm")`.
It keeps its number of decimals. The column may be `count`, or `min`, `max` or `sum` and a name.
A whole table lies between `<!-- table2.md -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

import pandas as pd

from replication.errors import FileError
from replication.files import write_text

NUMBER = re.compile(r'\[-?[\d,]+(?:\.(\d+))?\](\((\S+\.(?:csv|json)) "([\w ]+): ([^"]*)"\))')
TABLE = re.compile(r"(<!-- (\S+\.md) -->\n).*?(<!-- end -->)", re.DOTALL)


def pages(root: Path) -> list[Path]:
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def refreshed(page: Path) -> str:
    def number(match: re.Match) -> str:
        decimals, link, file, column, where = match.groups("")
        frame = (pd.read_csv if file.endswith(".csv") else pd.read_json)(page.parent / file)
        for key, value in (test.split("=") for test in where.split("; ") if test):
            frame = frame[frame[key].astype(str) == value]
        if column == "count":
            found = len(frame)
        elif " " in column and len(frame):
            how, name = column.split()
            found = frame[name].agg(how)
        elif len(frame) == 1:
            found = frame[column].item()
        else:
            raise FileError(page, f"{len(frame)} rows match {link}")
        return f"[{found:z,.{len(decimals)}f}]{link}"

    def table(match: re.Match) -> str:
        return match[1] + (page.parent / match[2]).read_text("utf-8") + match[3]

    return TABLE.sub(table, NUMBER.sub(number, page.read_text("utf-8")))


def refresh_docs(root: Path) -> None:
    for page in pages(root):
        write_text(page, refreshed(page))


if __name__ == "__main__":
    refresh_docs(Path())
