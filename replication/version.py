"""Which code is running, and where its workflow lies."""

import subprocess
from pathlib import Path

from replication import __version__

PACKAGE = Path(__file__).parent
IS_CHECKOUT = (PACKAGE.parent / "Snakefile").exists()
# The Snakefile and all that it reads. pyproject.toml copies them into the wheel.
WORKFLOW = PACKAGE.parent if IS_CHECKOUT else PACKAGE.with_name("encore_workflow")


def commit() -> str:
    """The checkout's commit, marked if tracked files have changed since, or else the version."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    # An installed copy may well lie inside someone else's repository.
    if not (IS_CHECKOUT and (WORKFLOW / ".git").exists()):
        return f"version {__version__}"
    try:
        return subprocess.check_output(
            command, cwd=PACKAGE, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
