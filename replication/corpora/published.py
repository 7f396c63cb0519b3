"""Finding, fetching and verifying a published set of MIDI files."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from replication.errors import EncoreError
from replication.files import digest

CHECKSUMS = Path(__file__).parent / "checksums"


@dataclass(frozen=True)
class DataPlace:
    data: str  # the folder of the data sets
    sources: dict[str, str]  # the address of each


class Unusable(Exception):
    """What is wrong with a data set, in a few words."""


@dataclass(frozen=True)
class PublishedSet:
    name: str
    folder: str  # under the data directory
    contents: str  # what belongs in that folder, for someone who fetches it by hand
    # Reads a folder's metadata into rows of song, task, split, title and file.
    index: Callable[[Path], pd.DataFrame]
    # Builds the folder from a URL, inside the given scratch directory.
    download: Callable[[str, Path], None]
    # The digest of the index, then that of each file, in sorted order.
    checksums: Path

    def obtain(self, data: str | Path, url: str) -> pd.DataFrame:
        """The verified index, with digests. Downloads only if there is no copy at all."""
        folder = Path(data, self.folder)
        try:
            if folder.exists() and any(folder.iterdir()):
                return self.verify(folder)
            print(f"Downloading {self.name} from {url} into {folder}", flush=True)
            Path(data).mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=data, prefix=".download-") as scratch:
                self.download(url, Path(scratch))
                songs = self.verify(Path(scratch, self.folder))
                Path(scratch, self.folder).replace(folder)
            return songs
        except (Unusable, OSError) as error:
            raise EncoreError(
                f"The {self.name} data set cannot be used: {error}.\n"
                f"  Get it from: {url}\n"
                f"  Put it in:   {folder.absolute()} ({self.contents})\n"
                "  With that folder absent, the workflow downloads it; `--config data=DIR` "
                "looks elsewhere.\n"
                "  `make demo` needs no data."
            ) from error

    def verify(self, folder: Path) -> pd.DataFrame:
        songs = self.index(folder).sort_values(["song", "task"], ignore_index=True)
        index_digest, *file_digests = self.checksums.read_text().split()
        if _index_digest(songs) != index_digest:
            raise Unusable("its metadata does not list the published songs, labels and splits")
        expected = dict(zip(sorted(set(songs["file"])), file_digests, strict=True))
        missing = [file for file in expected if not (folder / file).is_file()]
        _complain(missing, len(expected), "missing")
        damaged = [file for file in expected if _file_digest(folder / file) != expected[file]]
        _complain(damaged, len(expected), "damaged")
        return songs.assign(digest=songs["file"].map(expected))

    def checksums_of(self, folder: Path) -> str:
        """The contents of the checksum file, given a copy known to be good."""
        songs = self.index(folder).sort_values(["song", "task"])
        files = [_file_digest(folder / file) for file in sorted(set(songs["file"]))]
        return "\n".join([_index_digest(songs), *files]) + "\n"


def read_metadata(path: Path, **options: object) -> pd.DataFrame:
    try:
        return pd.read_csv(path, dtype=str, encoding_errors="replace", **options)
    except FileNotFoundError as error:
        raise Unusable(f"{path.name} is missing") from error
    except ValueError as error:
        raise Unusable(f"{path.name} is not as published ({str(error).strip()})") from error


def _index_digest(songs: pd.DataFrame) -> str:
    return digest(
        songs[["file", "task", "split"]].to_csv(index=False, lineterminator="\n").encode()
    )


def _file_digest(path: Path) -> str:
    return digest(path.read_bytes())


def _complain(files: list[str], total: int, state: str) -> None:
    if files:
        examples = ", ".join(files[:3]) + (", ..." if len(files) > 3 else "")
        raise Unusable(f"{len(files):,} of {total:,} MIDI files {state} ({examples})")
