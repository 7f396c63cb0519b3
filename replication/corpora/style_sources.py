"""Finds, or else fetches and verifies, the sources that lie under `styles/` in the data folder.

A user's own copy is taken as it is, and results are named after its contents. A fetched one goes
under `downloaded/` and is verified whenever it is read, so that fetching it renames no result.
"""

import lzma
import sqlite3
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from replication.corpora import lakh
from replication.corpora.layouts import STYLES
from replication.corpora.published import Unusable
from replication.corpora.repository import Repository
from replication.download import fetch
from replication.errors import EncoreError, FileError
from replication.files import digest, json_digest
from replication.music.folders import midi_files

# Our tables of the Weimar Jazz Database: the database's name for each, and the columns we read.
WEIMAR = {
    "solos": ("solo_info", ["melid", "performer", "title"]),
    "notes": ("melody", ["melid", "onset", "duration", "pitch"]),
    "beats": ("beats", ["melid", "onset", "beat"]),
}


@dataclass(frozen=True)
class StyleSource:
    address: str  # its key in the `sources` setting
    download: Callable[[str, Path, Path], None]  # from a URL into a folder, given the data folder
    digest_of: Callable[[Path], str]
    digest: str


def from_git(commit: str, folders: list[str], url: str, folder: Path, data: Path) -> None:
    repository = Repository(url, [commit], folder.parent)
    files = [
        x
        for x in repository.files(commit, folders)
        if x.endswith(".mid") and ".." not in x.split("/")
    ]
    repository.extract({folder / file: f"{commit}:{file}" for file in files})


def lakh_from_git(commit: str, path: str, url: str, folder: Path, data: Path) -> None:
    """Only the songs that have a genre."""
    names = [f"{song}-all.mid" for song in lakh.index(data / lakh.FOLDER)["song"].unique()]
    repository = Repository(url, [commit], folder.parent)
    repository.extract({folder / name: f"{commit}:{path}/{name}" for name in names})


def from_database(url: str, folder: Path, data: Path) -> None:
    folder.mkdir()
    with closing(sqlite3.connect(fetch(url, folder.with_suffix(".db"), None))) as database:
        for name, (table, columns) in WEIMAR.items():
            try:
                found = pd.read_sql(f"SELECT {', '.join(columns)} FROM {table}", database)
            except (pd.errors.DatabaseError, sqlite3.Error) as error:
                raise Unusable(f"{url} is not the database that was published") from error
            found.sort_values(columns[:2], kind="stable").to_csv(
                folder / f"{name}.csv", index=False
            )


def midi_digest(folder: Path) -> str:
    return json_digest(sorted(digest(file.read_bytes()) for file in midi_files(folder)))


def weimar_digest(folder: Path) -> str:
    """Of each solo's pitches, since no checksum of the database is published."""
    return json_digest(
        sorted(weimar_table(folder, "notes")[["melid", "pitch"]].astype(int).to_numpy().tolist())
    )


def weimar_table(folder: Path, name: str) -> pd.DataFrame:
    path, columns = min(folder.glob(f"{name}.csv*"), default=None), WEIMAR[name][1]
    if path is None:
        raise FileError(folder / f"{name}.csv", "is missing; docs/data.md says what it holds")
    try:
        return pd.read_csv(path, usecols=columns, encoding_errors="replace").dropna(how="all")
    except (ValueError, lzma.LZMAError, EOFError) as error:
        raise FileError(path, f"is not a CSV file with {', '.join(columns)} ({error})") from error


SOURCES = {
    "giantmidi_sample": StyleSource(
        "giantmidi",
        partial(
            from_git,
            "930d535a3882f301f7dd8b4c1389072e04989037",
            ["midis_preview", "midis_for_evaluation/giantmidi-piano"],
        ),
        midi_digest,
        "e3f0f1b8a468c4bf",
    ),
    "piano_midi_de": StyleSource(
        "piano_midi_de",
        partial(from_git, "505aef5e7539ac56cdb4cbc72d08a98bfaf7a208", ["midis"]),
        midi_digest,
        "1daf43bfb11420be",
    ),
    "lakh_with_drums": StyleSource(
        "lakh",
        partial(
            lakh_from_git,
            "5f79c45d81470e80cf4556400a0733ae9a7f47db",
            "data/processed/lpd/lpd_cleansed/midis_tracks=all",
        ),
        midi_digest,
        "7e6052ef193f1b0e",
    ),
    "wjazzd": StyleSource("weimar", from_database, weimar_digest, "62e8b2b455303143"),
}


@contextmanager
def opened(name: str, data: str | Path, sources: dict[str, str]) -> Iterator[Path]:
    """The user's folder of that name, the contents of their .tar.xz archive, or a fetched copy."""
    folder = Path(data, STYLES, name)
    archive = folder.with_suffix(".tar.xz")
    if folder.is_dir() or not archive.is_file():
        yield folder if folder.is_dir() else _fetched(name, Path(data), sources)
        return
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with tarfile.open(archive) as members:
                members.extractall(scratch, filter="data")
        except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
            raise FileError(archive, f"is damaged or unsafe ({error})") from error
        yield Path(scratch)


def _fetched(name: str, data: Path, sources: dict[str, str]) -> Path:
    source, folder = SOURCES[name], data / STYLES / "downloaded" / name
    if folder.exists():
        if source.digest_of(folder) != source.digest:
            raise FileError(folder, "is damaged; delete it to download it again")
        return folder
    url = sources[source.address]
    try:
        print(f"Downloading {name} from {url} into {folder}", flush=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".download-") as scratch:
            source.download(url, new := Path(scratch, name), data)
            if not new.exists() or source.digest_of(new) != source.digest:
                raise Unusable("what was downloaded is not the published data")
            new.replace(folder)
    except (Unusable, EncoreError, OSError) as error:
        raise EncoreError(
            f"{data / STYLES / name} cannot be used: {error}.\n"
            f"  Get it from {url}; docs/data.md says how.\n"
            "  To go without it, take it out of `apml.sources`, or set it to 0 in `generator.mix`."
        ) from error
    return folder
