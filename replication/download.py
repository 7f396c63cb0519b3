"""A verified download that carries on where an earlier one stopped."""

import hashlib
import shutil
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from replication.errors import EncoreError, FileError

TIMEOUT_SECONDS, ATTEMPTS = 60, 20


def fetch(url: str, path: Path, checksum: str | None) -> Path:
    """`checksum` is like "sha256:...". The file gets its name only once it is whole and right."""
    if path.exists():
        if checksum and not matches(path, checksum):
            raise FileError(path, "is damaged; delete it to download it again")
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.part")
    for attempts_left in reversed(range(ATTEMPTS)):
        before = _size(part)
        try:
            _extend(url, part)
            break
        except (OSError, HTTPException, ValueError) as error:
            if _size(part) <= before or not attempts_left:
                raise EncoreError(f"the download failed ({url}: {error})") from error
    if checksum and not matches(part, checksum):
        part.unlink()
        raise EncoreError(f"the download of {url} lacks the published {checksum.upper()}")
    return part.replace(path)


def matches(path: Path, checksum: str) -> bool:
    algorithm, expected = checksum.split(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _extend(url: str, part: Path) -> None:
    request = Request(url, headers={"Range": f"bytes={_size(part)}-"} if _size(part) else {})
    try:
        response = urlopen(request, timeout=TIMEOUT_SECONDS)
    except HTTPError as error:
        if error.code == 416:  # nothing lies past what we have
            return
        raise
    # A server that ignores the range answers 200, with the whole file.
    with response, part.open("ab" if response.status == 206 else "wb") as file:
        shutil.copyfileobj(response, file, 2**20)
        # Reading in pieces does not raise when the connection closes early.
        if missing := getattr(response, "length", 0):
            raise IncompleteRead(b"", missing)
