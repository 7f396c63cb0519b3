"""MAESTRO v2.0.0 (Hawthorne et al., ICLR 2019; CC BY-NC-SA 4.0). Each performance is a task."""

import zipfile
from pathlib import Path

import pandas as pd

from replication.corpora.published import CHECKSUMS, PublishedSet, Unusable, read_metadata
from replication.download import fetch
from replication.errors import EncoreError

FOLDER = "maestro-v2.0.0"
ARCHIVE_SHA256 = "ec2cc9d94886c6b376db1eaa2b8ad1ce62ff9f0a28b3744782b13163295dadf3"


def index(folder: Path) -> pd.DataFrame:
    columns = ["canonical_composer", "canonical_title", "split", "midi_filename"]
    rows = read_metadata(folder / f"{FOLDER}.csv", usecols=columns).dropna(how="all")
    file = rows["midi_filename"]
    title = rows["canonical_composer"] + ": " + rows["canonical_title"]
    return pd.DataFrame(
        {"song": file, "task": file, "split": rows["split"], "title": title, "file": file}
    )


def download(url: str, scratch: Path, sha256: str = ARCHIVE_SHA256) -> None:
    try:
        archive = fetch(url, scratch / "maestro.zip", f"sha256:{sha256}")
    except EncoreError as error:
        raise Unusable(f"it is missing, and {error}") from error
    with zipfile.ZipFile(archive) as members:
        members.extractall(scratch)


MAESTRO = PublishedSet(
    name="MAESTRO",
    folder=FOLDER,
    contents=f"{FOLDER}.csv and the year folders of the unpacked archive",
    index=index,
    download=download,
    checksums=CHECKSUMS / "maestro.txt",
)
