"""Reads data files out of some commits of a git repository. No code is checked out."""

import io
import os
import subprocess
from pathlib import Path

from replication.corpora.published import Unusable


class Repository:
    def __init__(self, url: str, commits: list[str], scratch: Path) -> None:
        self.folder = scratch / "history.git"
        self.folder.mkdir()
        self._git("init", "--bare")
        self._git("fetch", "--depth=1", "--", url, *commits)

    def files(self, commit: str, folders: list[str]) -> list[str]:
        """The paths of all files under those folders."""
        listed = self._git("ls-tree", "-rz", "--name-only", commit, "--", *folders)
        return os.fsdecode(listed).split("\0")[:-1]

    def extract(self, objects: dict[Path, str]) -> None:
        """Writes each `commit:path` to its place."""
        names = "".join(f"{name}\n" for name in objects.values())
        stream = io.BytesIO(self._git("cat-file", "--batch", stdin=names))
        for path, name in objects.items():
            *_, size = stream.readline().split()
            if not size.isdigit():
                raise Unusable(f"the repository has no {name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(stream.read(int(size) + 1)[:-1])

    def _git(self, *arguments: str, stdin: str = "") -> bytes:
        try:
            return subprocess.run(
                ["git", f"--git-dir={self.folder}", *arguments],
                input=stdin.encode(),
                capture_output=True,
                check=True,
                env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
            ).stdout
        except FileNotFoundError as error:
            raise Unusable("it is missing, and downloading it needs git") from error
        except subprocess.CalledProcessError as error:
            cause = error.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise Unusable(f"it is missing, and the download failed ({cause})") from error
