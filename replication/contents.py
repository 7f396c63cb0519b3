"""Digests of the contents of data folders. Time stamps, and where a folder lies, play no part."""

import atexit
import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from replication.files import json_digest, write_text

DOWNLOADED = ".downloaded.json"
_known: dict[str, list] = {}  # by path: the file's state, and its digest in that state


def remember_digests(cache: Path) -> None:
    """Keeps digests between runs, so that 22 GB of unchanged audio is not read again."""
    _known.update(json.loads(cache.read_bytes()) if cache.exists() else {})
    atexit.register(lambda: write_text(cache, json.dumps(_known)))


def file_digest(path: str | Path) -> str:
    path = Path(path).absolute()
    stat = path.stat()
    state = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
    if _known.get(str(path), [None])[0] != state:
        with path.open("rb") as file:
            _known[str(path)] = [state, hashlib.file_digest(file, "sha256").hexdigest()[:16]]
    return _known[str(path)][1]


def files_digest(folder: str | Path, files: Iterable[Path]) -> str:
    return json_digest({str(x.relative_to(folder)): file_digest(x) for x in files if x.is_file()})


def folder_digest(folder: Path, *patterns: str) -> str:
    """Of the files that match. After `downloading`, and until one changes, it is as before."""
    found = files_digest(folder, (file for pattern in patterns for file in folder.glob(pattern)))
    record = folder / DOWNLOADED
    return json.loads(record.read_bytes()).get(found, found) if record.exists() else found


@contextmanager
def downloading(folder: Path, *patterns: str) -> Iterator[None]:
    """Results are named before their data are fetched, so fetching must not change the digest."""
    before = folder_digest(folder, *patterns)
    yield
    if (after := folder_digest(folder, *patterns)) != before:
        write_text(folder / DOWNLOADED, json.dumps({after: before}))
