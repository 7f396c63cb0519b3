"""Settings as dataclasses, to and from the plain values of YAML and JSON."""

import json
from dataclasses import asdict, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints


def from_plain(kind: Any, value: Any) -> Any:
    """`value` as the type `kind`, with every dataclass inside it built from its dictionary."""
    if not isinstance(value, dict):
        return value
    if get_origin(kind) is dict:
        return {key: from_plain(get_args(kind)[1], item) for key, item in value.items()}
    option: Any
    for option in filter(is_dataclass, [kind, *get_args(kind)]):
        kinds = get_type_hints(option)
        return option(**{key: from_plain(kinds.get(key), item) for key, item in value.items()})
    return value


def to_plain(config: Any) -> dict[str, Any]:
    return json.loads(json.dumps(asdict(config)))
