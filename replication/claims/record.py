"""Makes a run's results the recorded ones, which the repository keeps and the docs quote."""

from pathlib import Path

from replication.claims import quotes
from replication.files import copy, write_text


def keep(files: list[str], output: str, *, places: dict[str, str], root: str) -> None:
    """A file goes to its entry in `places`, or else under `recorded/` in its top folder."""
    kept = [places.get(file) or Path(root, file.replace("/", "/recorded/", 1)) for file in files]
    for file, place in zip(files, kept, strict=True):
        copy(file, place)
    quotes.refresh_docs(Path(root))
    write_text(output, "".join(f"{place}\n" for place in kept))
