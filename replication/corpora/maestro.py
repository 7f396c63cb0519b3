"""MAESTRO v2.0.0 (Hawthorne et al., ICLR 2019; CC BY-NC-SA 4.0). Each performance is a task."""

import json
import zipfile
from pathlib import Path

import pandas as pd

from replication.corpora.published import CHECKSUMS, PublishedSet, Unusable, read_metadata
from replication.corpora.spelling import one_spelling, respelt, spelling_of
from replication.download import fetch
from replication.errors import EncoreError
from replication.files import digest

FOLDER = "maestro-v2.0.0"
ARCHIVE_SHA256 = "ec2cc9d94886c6b376db1eaa2b8ad1ce62ff9f0a28b3744782b13163295dadf3"
# Each title's `Spelling`, by the digest of its file name.
TITLES = CHECKSUMS / "maestro_titles.json"


def index(folder: Path) -> pd.DataFrame:
    """With the titles as published, because they enter the tokens' digest."""
    songs, known = _listed(folder), json.loads(TITLES.read_bytes())
    for row, file, title in songs[["file", "title"]].itertuples():
        # Files that are not MAESTRO's are for the verification to refuse.
        if spelling := known.get(digest(file.encode())):
            if (published := respelt(title, spelling)) is None:
                raise Unusable(
                    f"{FOLDER}.csv gives {file} another composer or title than the published one "
                    f"({title}); restore that row, or the file from the archive"
                )
            songs.loc[row, "title"] = published
    return songs


def titles_of(folder: Path) -> str:
    """The contents of `TITLES`, given a copy known to be good."""
    rows = _listed(folder)[["file", "title"]].sort_values("file").to_numpy()
    lines = (f'"{digest(file.encode())}": {json.dumps(spelling_of(x))}' for file, x in rows)
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _listed(folder: Path) -> pd.DataFrame:
    columns = ["canonical_composer", "canonical_title", "split", "midi_filename"]
    rows = read_metadata(folder / f"{FOLDER}.csv", usecols=columns).dropna(how="all").fillna("")
    file, split = (rows[name].str.strip() for name in ("midi_filename", "split"))
    title = one_spelling(rows["canonical_composer"]) + ": " + rows["canonical_title"]
    return pd.DataFrame({"song": file, "task": file, "split": split, "title": title, "file": file})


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
