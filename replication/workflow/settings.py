"""Loads the layered configuration and checks it against its schema."""

import re
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator

from replication.errors import EncoreError, FileError

Settings = dict[str, Any]


def read_yaml(path: str | Path) -> Any:
    try:
        return yaml.safe_load(Path(path).read_bytes())
    except yaml.YAMLError as error:
        raise FileError(path, f"not valid YAML ({error})") from error


def load(folder: Path, files: list[str], overrides: Settings) -> Settings:
    """The files in order, then the overrides. Any setting that the schema rejects is named."""
    settings: Settings = {}
    for layer in [*(read_yaml(folder / file) for file in files), overrides]:
        settings = _merged(settings, layer)
    schema = read_yaml(folder / "schema.yaml")
    settings = _typed(settings, schema)
    problems = [
        f"{'.'.join(map(str, error.absolute_path)) or 'config'}: {error.message}"
        for error in Draft202012Validator(schema).iter_errors(settings)
    ]
    if problems:
        raise EncoreError("Invalid settings (see config/):\n  " + "\n  ".join(problems))
    return settings


def _merged(base: Any, layer: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(layer, dict)):
        return layer
    return base | {key: _merged(base.get(key), value) for key, value in layer.items()}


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
    if schema.get("type") in ("integer", "number") and isinstance(value, str | float):
        try:
            number = float(value)
        except ValueError:
            return value
        return int(number) if schema["type"] == "integer" and number.is_integer() else number
    return value
