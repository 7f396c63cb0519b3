"""The one exception that commands report as a message instead of a traceback."""

from pathlib import Path


class EncoreError(Exception):
    """Something the user can put right. The message names the cause."""


class FileError(EncoreError):
    """A file that cannot be used, and why."""

    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(path, cause)

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)
