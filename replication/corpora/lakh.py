"""The genre-labelled songs of the cleansed Lakh Pianoroll Dataset. Each genre is a task.

Lakh (Raffel 2016) and LPD (Dong et al., AAAI 2018) are CC BY 4.0. The tagtraum labels (Schreiber,
ISMIR 2015) are for non-commercial research. The files lie in the history of MuML's repository.
"""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from replication.corpora.published import CHECKSUMS, PublishedSet, read_metadata
from replication.corpora.repository import Repository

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
    """Fetches three commits and reads the data out of them."""
    commits = [part.split(":")[0] for part in history]
    repository, folder = Repository(url, commits, scratch), scratch / FOLDER
    repository.extract({folder / GENRES: history.genres, folder / CLEANSED: history.cleansed})
    paths = [folder / file for file in index(folder)["file"].unique()]
    repository.extract({path: f"{history.midi}/{path.name}" for path in paths})


LAKH = PublishedSet(
    name="Lakh",
    folder=FOLDER,
    contents=f"midi/, {GENRES} and {CLEANSED}; docs/data.md names the commits",
    index=index,
    download=download,
    checksums=CHECKSUMS / "lakh.txt",
)
