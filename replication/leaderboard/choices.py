"""The grid of test-time settings, and the rule that chooses from it."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

# Nats. Ever more and ever smaller steps keep gaining a little, so the very best would always lie
# on the grid's edge.
TOLERANCE = 0.0005
Choice = dict[str, Any]
Choices = dict[str, list[Any]]


def grid(choices: Choices) -> list[Choice]:
    """Every combination, by `steps` and then by the other settings in alphabetical order."""
    keys = sorted(choices, key=lambda key: (key != "steps", key))
    return [dict(zip(keys, x, strict=True)) for x in product(*(choices[key] for key in keys))]


def first_good(nll: Sequence[float]) -> int:
    """The first place that is within the tolerance of the best."""
    values = np.nan_to_num(nll, nan=np.inf, posinf=np.inf)
    return int(np.argmax(values <= values.min() + TOLERANCE))


def on_edge(choice: Choice, choices: Choices) -> bool:
    return any(len(x) > 1 and choice[key] in (x[0], x[-1]) for key, x in choices.items())


def as_text(choice: Choice) -> str:
    return ", ".join(f"{key} {value}" for key, value in choice.items()) or "nothing"


def from_text(text: str, choices: Choices) -> Choice:
    parts = set(text.split(", "))
    return next(x for x in grid(choices) if set(as_text(x).split(", ")) == parts)
