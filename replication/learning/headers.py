"""A checkpoint's description, read without its tensors. Planning a run needs no PyTorch."""

import json
from pathlib import Path
from typing import Any

from replication.errors import FileError

FORMAT = 1
FIELDS = {"format", "config", "step", "history", "runs", "order", "digest"}
LARGEST_HEADER = 100_000_000  # as in the safetensors specification


def read_header(path: str | Path) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            size = int.from_bytes(file.read(8), "little")
            metadata = json.loads(file.read(min(size, LARGEST_HEADER)))["__metadata__"]
        if json.loads(metadata["format"]) == FORMAT:
            return {name: json.loads(metadata[name]) for name in FIELDS}
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise FileError(path, f"not a readable Encore checkpoint ({error})") from error
    raise FileError(path, f"checkpoint format {metadata['format']} needs a newer Encore")
