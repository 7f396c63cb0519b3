"""Reads checkpoints without PyTorch, which neither planning a run nor writing music needs."""

import json
from pathlib import Path
from typing import Any

from replication.errors import FileError
from replication.files import digest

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


def read_arrays(path: str | Path) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The header, and NumPy arrays by group and name."""
    from safetensors import SafetensorError, safe_open

    header = read_header(path)
    try:
        with safe_open(path, "np") as file:
            arrays = {name: file.get_tensor(name) for name in header["order"]}
    except SafetensorError as error:
        raise FileError(path, f"the checkpoint is damaged ({error})") from error
    if digest(*(x.tobytes() for x in arrays.values())) != header["digest"]:
        raise FileError(path, "the checkpoint is damaged: its tensors do not match its digest")
    groups: dict[str, dict[str, Any]] = {"weights": {}, "optimizer": {}}
    for key, array in arrays.items():
        group, name = key.split("/", 1)
        groups[group][name] = array
    return header, groups
