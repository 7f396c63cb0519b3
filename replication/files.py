"""Atomic writes and digests."""

import errno
import gzip
import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from replication.errors import FileError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yields a scratch path, which replaces `path` only if the block finishes."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name keeps its ending, from which libraries choose a format.
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise FileError(path, f"cannot be written: {str(error.strerror).lower()}") from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def resume_path(output: str | Path) -> Path:
    """Where a job keeps unfinished work. Snakemake deletes a failed job's output, but not this."""
    return Path(f"{output}.resume")


def read_yaml(path: str | Path) -> Any:
    import yaml  # here, because a bare node may lack it

    try:
        return yaml.safe_load(Path(path).read_bytes())
    except yaml.YAMLError as error:
        raise FileError(path, f"not valid YAML ({error})") from error


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuses an output before the work on it is done."""
    if path.is_dir():
        raise FileError(path, "is a folder")
    if os.path.lexists(path) and not overwrite:
        raise FileError(path, "exists; choose another name, or use --overwrite")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise FileError(path, f"cannot be written, because {folder} is not a writable folder")


def write_text(path: str | Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def copy(source: str | Path, path: str | Path) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(Path(source).read_bytes())


def digest(*parts: bytes) -> str:
    """The first 64 bits of a SHA-256, in hexadecimal."""
    running = hashlib.sha256()
    for part in parts:
        running.update(part)
    return running.hexdigest()[:16]


def json_digest(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True).encode())


def write_table(frame: "pd.DataFrame", path: str | Path) -> None:
    """CSV, compressed if the name ends in .gz."""
    with atomic(path) as scratch:
        frame.to_csv(scratch, index=False, float_format="%.7g", lineterminator="\n")


def read_table(path: str | Path, **options: Any) -> "pd.DataFrame":
    """A table that `write_table` wrote."""
    import pandas as pd

    try:
        return pd.read_csv(path, **options)
    except (EOFError, ValueError, gzip.BadGzipFile, zlib.error) as error:
        raise FileError(path, f"is damaged ({error}); delete it to have it made again") from error


def save_arrays(path: str | Path, **arrays: Any) -> None:
    import numpy as np  # here, because planning a workflow needs this module and no NumPy

    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)


def save_described(path: str | Path, version: int, header: dict[str, Any], **arrays: Any) -> None:
    """Arrays, and a header in JSON that gives the version of their format."""
    import numpy as np

    text = json.dumps({"format": version} | header)
    save_arrays(path, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_described(path: str | Path, version: int) -> tuple[Any, dict[str, "np.ndarray"]]:
    header = json.loads(load_arrays(path, "header")["header"].tobytes())
    if header["format"] != version:
        raise FileError(path, f"format {header['format']} needs a newer Encore")
    return header, load_arrays(path)


def load_arrays(path: str | Path, *names: str) -> dict[str, "np.ndarray"]:
    """Those named, or all. Nothing is unpickled."""
    import numpy as np

    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as arrays:
            return {name: arrays[name] for name in names or arrays}
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise FileError(path, f"is damaged ({error}); delete it to have it made again") from error
