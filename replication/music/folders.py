"""Finding the MIDI files in folders."""

import os
from pathlib import Path

from replication.errors import FileError

ENDINGS = {".mid", ".midi", ".kar", ".rmi", ".smf"}
MAX_FILES = 200_000


def midi_files(folder: str | Path) -> list[Path]:
    """At any depth, sorted. Hidden names, such as macOS's "._song.mid", are not music."""

    def refuse(error: OSError) -> None:
        raise FileError(error.filename, str(error.strerror).lower())

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in ENDINGS]
        if len(found) > MAX_FILES:
            raise FileError(folder, f"holds more than the limit of {MAX_FILES:,} MIDI files")
    return sorted(found)


def styled_files(collection: str | Path) -> dict[Path, str]:
    """Each file of a collection, and its style: the name of the top folder that it is in."""
    if not Path(collection).is_dir():
        raise FileError(collection, "no such folder (the setting `collection`)")
    entries = sorted(Path(collection).iterdir())
    if loose := [x.name for x in entries if x.suffix.lower() in ENDINGS and x.name[0] != "."]:
        raise FileError(collection, f"{loose[0]} is in no style's folder; move it into one")
    styles = [x for x in entries if x.is_dir() and not x.name.startswith(".")]
    if files := {file: style.name for style in styles for file in midi_files(style)}:
        return files
    raise FileError(collection, "has no MIDI files; it needs one folder of them for each style")
