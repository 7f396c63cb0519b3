"""The genre-labelled songs of the cleansed Lakh Pianoroll Dataset. Each genre is a task.

Lakh (Raffel 2016) and LPD (Dong et al., AAAI 2018) are CC BY 4.0. The tagtraum labels (Schreiber,
ISMIR 2015) are for non-commercial research. The files lie in the history of MuML's repository.
"""

import io
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from replication.corpora.published import CHECKSUMS, PublishedSet, Unusable, read_metadata

FOLDER = "lakh"
GENRES, CLEANSED = "labels/msd_tagtraum_cd1.cls", "labels/cleansed_ids.txt"
SPLITS = {
    "train": ["Vocal", "Folk", "Pop_Rock", "International", "Electronic", "New Age"],
    "validation": ["RnB", "Blues", "Latin"],
    "test": ["Country", "Reggae", "Jazz"],
}


class History(NamedTuple):
    """Where each part lies in the repository, as commit:path."""

    genres: str
    cleansed: str
    midi: str


AUTHORS_HISTORY = History(
    "1a6f4d8a4fc7076324cf9bfa35e2803fdb27b7c2:data/raw/genres/msd_tagtraum_cd1.cls",
    "600abb9621ed3e184a02f1ca6840cbb55d31ef34:data/raw/cleansed_ids.txt",
    "8a7742ea7aed94d125d6123660f543ea10e9b045:"
    "data/processed/lpd/lpd_cleansed/midis_tracks=all_no-drums",
)


def index(folder: Path) -> pd.DataFrame:
    """A song counts under its majority genre and under its minority genre, if it has one."""
    labels = read_metadata(folder / GENRES, sep="\t", comment="#", names=["song", "most", "least"])
    cleansed = read_metadata(folder / CLEANSED, sep=r"\s+", names=["md5", "song"])
    labels = labels[labels["song"].isin(cleansed["song"])]
    songs = labels.melt("song", value_name="task").dropna()
    split_of = {genre: split for split, genres in SPLITS.items() for genre in genres}
    return songs.assign(
        split=songs["task"].map(lambda genre: split_of.get(genre, "unused")),
        title=songs["song"],
        file=songs["song"].map("midi/{}-all-no_drums.mid".format),
    )


def download(url: str, scratch: Path, history: History = AUTHORS_HISTORY) -> None:
    """Fetches three commits and reads the data out of them. No code is checked out."""
    repository, folder = scratch / "history.git", scratch / FOLDER
    repository.mkdir()
    _git(repository, "init", "--bare")
    _git(repository, "fetch", "--depth=1", "--", url, *(part.split(":")[0] for part in history))
    _extract(repository, {folder / GENRES: history.genres, folder / CLEANSED: history.cleansed})
    paths = [folder / file for file in index(folder)["file"].unique()]
    _extract(repository, {path: f"{history.midi}/{path.name}" for path in paths})


def _extract(repository: Path, objects: dict[Path, str]) -> None:
    names = "".join(f"{name}\n" for name in objects.values())
    stream = io.BytesIO(_git(repository, "cat-file", "--batch", stdin=names))
    for path, name in objects.items():
        *_, size = stream.readline().split()
        if not size.isdigit():
            raise Unusable(f"the repository has no {name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(stream.read(int(size) + 1)[:-1])


def _git(repository: Path, *arguments: str, stdin: str = "") -> bytes:
    try:
        return subprocess.run(
            ["git", f"--git-dir={repository}", *arguments],
            input=stdin.encode(),
            capture_output=True,
            check=True,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
        ).stdout
    except FileNotFoundError as error:
        raise Unusable("it is missing, and downloading it needs git") from error
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Unusable(f"it is missing, and the download failed ({cause})") from error


LAKH = PublishedSet(
    name="Lakh",
    folder=FOLDER,
    contents=f"midi/, {GENRES} and {CLEANSED}; docs/data.md names the commits",
    index=index,
    download=download,
    checksums=CHECKSUMS / "lakh.txt",
)
