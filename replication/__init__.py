"""Encore: a replication suite for few-shot music modelling."""

import importlib
from typing import Any

__version__ = "0.4.0"
_HOMES = {
    "load_model": "muml.interface",
    "generate": "fewshot.generating",
    "score": "fewshot.scoring",
    "rank_styles": "fewshot.scoring",
    "compare": "music.comparing",
    "transcribe": "musicnet.transcribing",
}


def __getattr__(name: str) -> Any:
    """`from replication import compare` loads only what that function needs."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
