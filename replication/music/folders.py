"""Finding the music files in folders."""

import logging
import os
from pathlib import Path

from replication.errors import FileError

log = logging.getLogger(__name__)
MIDI, MUSICXML, ABC = (
    {".mid", ".midi", ".kar", ".rmi", ".smf"},
    {".musicxml", ".mxl", ".xml"},
    ".abc",
)
ENDINGS = MIDI | MUSICXML | {ABC}
MAX_FILES = 200_000


def music_files(folder: str | Path) -> list[Path]:
    """At any depth, sorted. Hidden names, such as macOS's "._song.mid", are not music.

    Links are followed, but no folder is entered twice, and none that holds `folder` itself.
    """

    def refuse(error: OSError) -> None:
        raise FileError(error.filename, str(error.strerror).lower())

    found, seen = [], {*Path(folder).resolve().parents, *Path(os.path.abspath(folder)).parents}
    seen.discard(Path(folder).resolve())
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if path.suffix.lower() in ENDINGS:
                found.append(path)
            else:
                _name_broken_link(path)
        if len(found) > MAX_FILES:
            raise FileError(folder, f"holds more than the limit of {MAX_FILES:,} music files")
    return sorted(found)


def midi_files(folder: str | Path) -> list[Path]:
    return [path for path in music_files(folder) if path.suffix.lower() in MIDI]


def style_folders(collection: str | Path) -> list[Path]:
    """The top folders of a collection, each of which is a style."""
    entries = [x for x in sorted(Path(collection).iterdir()) if not x.name.startswith(".")]
    if loose := [x.name for x in entries if x.suffix.lower() in ENDINGS and not x.is_dir()]:
        raise FileError(collection, f"{loose[0]} is in no style's folder; move it into one")
    for entry in entries:
        _name_broken_link(entry)
    real = Path(collection).resolve()
    return [x for x in entries if x.is_dir() and not real.is_relative_to(x.resolve())]


def styled_files(collection: str | Path) -> dict[Path, str]:
    """Each file of a collection, and its style: the name of the top folder that it is in."""
    if not Path(collection).is_dir():
        raise FileError(collection, "no such folder (the setting `collection`)")
    if files := {x: style.name for style in style_folders(collection) for x in music_files(style)}:
        return files
    raise FileError(collection, "has no MIDI files; it needs one folder of them for each style")


def _name_broken_link(path: Path) -> None:
    if not os.path.exists(path):
        log.warning("skipped %s: the link leads nowhere", path)
