"""Checks the configuration against its schema."""

import copy
import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from snakemake.exceptions import WorkflowError
from snakemake.utils import update_config, validate

from replication.errors import EncoreError
from replication.files import read_yaml

FOLDERS = ("data", "collection")


def as_typed(config: dict[str, Any], arguments: Iterable[str]) -> dict[str, Any]:
    """The settings that are names. Snakemake and YAML read one such as 2024_01 as a number."""
    given = dict(argument.split("=", 1) for argument in arguments)
    numbers = [key for key in (*FOLDERS, "run") if isinstance(config.get(key), int | float)]
    for key in numbers:
        if key not in given and not (key in FOLDERS and Path(str(config[key])).is_dir()):
            raise EncoreError(f"{key}: it was read as the number {config[key]}; put it in quotes")
    return {key: given[key] for key in numbers if key in given}


def nested(path: str, value: Any) -> dict[str, Any]:
    """The setting `inner.rate`, for one, as a layer."""
    first, _, rest = path.partition(".")
    return {first: nested(rest, value) if rest else value}


def layered(*layers: dict[str, Any]) -> dict[str, Any]:
    """Later layers override earlier ones, as Snakemake's `--configfile` and `--config` do."""
    config: dict[str, Any] = {}
    for layer in layers:
        update_config(config, copy.deepcopy(layer))
    return config


def checked(config: dict[str, Any], schema: Path) -> dict[str, Any]:
    """With every value in the type that the schema gives it. A bad one is named."""
    config = _typed(config, read_yaml(schema))
    config |= {
        key: os.path.expanduser(config[key]) for key in FOLDERS if isinstance(config.get(key), str)
    }
    try:
        validate(config, schema.absolute(), set_default=False)
    except WorkflowError as error:
        cause: Any = error.__context__
        name = ".".join(map(str, cause.absolute_path)) or "config"
        raise EncoreError(f"invalid setting (see config/): {name}: {cause.message}") from error
    return config


def _typed(value: Any, schema: Any) -> Any:
    """Snakemake passes nested command-line values as text, and YAML reads 1e-3 as text too."""
    if schema is True and isinstance(value, str):
        # A method's own setting: nothing but its spelling says what it is.
        return float(value) if re.fullmatch(r"-?[\d.]+e-?\d+", value) else yaml.safe_load(value)
    if not isinstance(schema, dict):
        return value
    if "null" in schema.get("type", "") and value in ("null", "None"):
        return None
    if isinstance(value, dict):
        known, other = schema.get("properties", {}), schema.get("additionalProperties")
        return {key: _typed(item, known.get(key, other)) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, schema.get("items")) for item in value]
    if "string" in schema.get("type", ""):
        return str(value) if isinstance(value, int | float) else value
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    kinds = [kind for kind in ("integer", "number") if kind in schema.get("type", "")]
    if kinds and isinstance(value, str | float):
        try:
            number = float(value)
        except ValueError:
            return value
        if not math.isfinite(number):
            return str(value)  # which the schema refuses; as a number, NaN passes every bound
        return int(number) if kinds == ["integer"] and number.is_integer() else number
    return value
