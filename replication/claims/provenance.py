"""What a set of results was made from, and with."""

import json
import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from replication import command
from replication.files import write_text
from replication.learning.compute import hardware_name
from replication.learning.headers import read_header
from replication.version import commit

PACKAGES = ["torch", "numpy", "scipy", "pandas", "symusic", "safetensors"]


def write(
    output: str,
    settings: dict[str, Any],
    other_code: list[str],
    checkpoints: list[str] | None = None,
    digests: dict[str, str] | None = None,
) -> None:
    """`other_code` names the results that other code than this commit's made. `digests` are of the
    settings and code of results that a later run may take from the recorded ones."""
    headers = {Path(path).name: read_header(path) for path in checkpoints or []}
    record = {
        "commit": commit(),
        "results_from_other_code": other_code,
        "date": datetime.now(UTC).date().isoformat(),
        "machine": {"cpu": hardware_name("cpu"), "cores": os.cpu_count(), "os": platform.system()},
        "versions": {"python": platform.python_version()} | {x: version(x) for x in PACKAGES},
        "data_digests": {h["config"]["corpus"]: h["config"]["tokens"] for h in headers.values()},
        "models": [
            {"file": file, "seed": header["config"]["seed"]}
            | {name: header[name] for name in ("step", "digest", "runs")}
            for file, header in headers.items()
        ],
        "settings": settings,
    }
    write_text(
        output, json.dumps(record | ({"digests": digests} if digests else {}), indent=1) + "\n"
    )


if __name__ == "__main__":
    command.main(write)
