"""MusicNet (Thickstun et al., ICLR 2017; CC BY 4.0): 330 labelled recordings, 11 GB packed."""

import shutil
import tarfile
import zlib
from pathlib import Path

from replication import command
from replication.contents import downloading
from replication.corpora.layouts import METADATA, MUSICNET, RECORDINGS
from replication.corpora.published import DataPlace
from replication.corpora.recordings import Recordings
from replication.download import fetch
from replication.errors import EncoreError, FileError

ARCHIVE = "musicnet.tar.gz"
PARTS = ["train_labels", "test_labels", "test_data", "train_data"]
CHECKSUMS = {
    ARCHIVE: "md5:844764911fa0d5b97c97da944a057590",
    METADATA: "md5:1caef62cee9c875235e62aac368b49d8",
}


def index(output: str, place: DataPlace) -> None:
    """Downloads and unpacks only what the data folder lacks."""
    folder, url = Path(place.data, MUSICNET), place.sources["musicnet"]
    try:
        with downloading(folder, *RECORDINGS):
            if not (folder / METADATA).exists():  # a user's own may have been through a spreadsheet
                fetch(f"{url}/{METADATA}", folder / METADATA, CHECKSUMS[METADATA])
            if not (folder / PARTS[-1]).exists():
                print(
                    f"Getting MusicNet from {url} into {folder}: 11 GB, and 22 GB unpacked",
                    flush=True,
                )
                _unpack(fetch(f"{url}/{ARCHIVE}", folder / ARCHIVE, CHECKSUMS[ARCHIVE]), folder)
        recordings = Recordings.index(folder)
    except (EncoreError, OSError) as error:
        raise EncoreError(
            f"MusicNet cannot be used: {error}.\n"
            f"  Get it from: {url}\n"
            f"  Put it in:   {folder.absolute()} ({METADATA}, and {ARCHIVE} or its four folders)\n"
            "  A download that stopped carries on when you run this again.\n"
            "  `snakemake demo_musicnet` needs no data."
        ) from error
    recordings.save(output)


def load(index: str, data: str) -> Recordings:
    """The official audio lies with the data sets, and synthesised audio beside its index."""
    official = Path(index).name.startswith("official")
    return Recordings.load(index, Path(data, MUSICNET) if official else Path(index).with_suffix(""))


def _unpack(archive: Path, folder: Path) -> None:
    """The last of `PARTS` arrives last, so its presence says that all are whole."""
    scratch = folder / ".unpacking"
    try:
        with tarfile.open(archive, "r|gz") as members:
            members.extractall(scratch, filter="data")
        for part in PARTS:
            if not (folder / part).exists():
                (scratch / MUSICNET / part).replace(folder / part)
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise FileError(archive, f"cannot be unpacked ({error})") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    command.main(index)
