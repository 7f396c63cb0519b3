"""What a set of results was made from, and with."""

import json
import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from replication.files import write_text
from replication.learning.headers import read_header
from replication.version import commit

PACKAGES = ["torch", "numpy", "scipy", "pandas", "symusic", "safetensors"]


def write(
    checkpoints: list[str], after: list[str], output: str, *, settings: dict[str, Any]
) -> None:
    """`after` only makes the workflow write this again whenever a result changes."""
    from replication.learning.compute import hardware_name

    headers = [read_header(path) for path in checkpoints]
    record = {
        "commit": commit(),
        "date": datetime.now(UTC).date().isoformat(),
        "machine": {"cpu": hardware_name("cpu"), "cores": os.cpu_count(), "os": platform.system()},
        "versions": {"python": platform.python_version()} | {x: version(x) for x in PACKAGES},
        "data_digests": {h["config"]["corpus"]: h["config"]["tokens"] for h in headers},
        "models": [
            {"file": Path(path).name, "seed": header["config"]["seed"]}
            | {name: header[name] for name in ("step", "digest", "runs")}
            for path, header in zip(checkpoints, headers, strict=True)
        ],
        "settings": settings,
    }
    write_text(output, json.dumps(record, indent=1) + "\n")
