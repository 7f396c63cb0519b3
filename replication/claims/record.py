"""Makes a run's results the recorded ones, which the repository keeps and the docs quote."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from replication import command
from replication.claims import quotes
from replication.errors import EncoreError
from replication.files import copy, write_text


def keep(files: list[str], output: str, root: str, named: dict[str, str] | None = None) -> None:
    """The files in `named` are by their place under `root`, without its ending."""
    places = [(file, Path(root, _place(file))) for file in files]
    for file, place in places:
        if file.endswith("provenance.json") and place.exists():
            ours, recorded = (json.loads(x.read_bytes())["settings"] for x in (Path(file), place))
            if less := list(shortfalls(ours, recorded)):
                raise EncoreError(
                    f"this run falls short of the recorded one: {', '.join(less)}. "
                    f"To record it all the same, delete {place} first"
                )
    for name, file in (named or {}).items():
        places.append((file, Path(root, name + "".join(Path(file).suffixes))))
    for file, place in places:
        copy(file, place)
    quotes.refresh_docs(Path(root))
    write_text(output, "".join(f"{place}\n" for _, place in places))


def _place(file: str) -> str:
    """Tables and figures go under `recorded/` in their folder, and the report into the docs."""
    file = re.sub(r"^runs/[^/]+/", "", file)
    return file.replace("/", "/recorded/", 1) if "/" in file else f"docs/{file}"


def shortfalls(ours: Any, recorded: Any, name: str = "") -> Iterator[str]:
    """Every recorded setting that ours neither equals nor exceeds."""
    if isinstance(ours, dict) and isinstance(recorded, dict):
        for key, value in recorded.items():
            yield from shortfalls(ours.get(key), value, f"{name}.{key}".lstrip("."))
        return
    more = type(ours) is type(recorded) is int and ours > recorded and "seed" not in name
    longer = type(ours) is type(recorded) is list and all(x in ours for x in recorded)
    if not (ours == recorded or more or longer):
        yield f"{name} is {ours} instead of {recorded}"


if __name__ == "__main__":
    command.main(keep)
