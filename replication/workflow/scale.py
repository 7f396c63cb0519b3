"""Says whether a result was measured as the paper's was, and if not, how it differs."""

from typing import Any


def label(ours: dict[str, Any], paper: dict[str, Any], stand_in: str = "") -> str:
    """Compares the settings that both name. `stand_in` is any data that replace the paper's."""
    if stand_in:
        return f"stand-in {stand_in}, not the paper's numbers"
    changes = [(key, x, paper[key]) for key, x in ours.items() if x != paper.get(key, x)]
    if not changes:
        return "paper"
    fewer = all(isinstance(x, int) and x < theirs for _, x, theirs in changes)
    described = ", ".join("{} {} instead of {}".format(*change) for change in changes)
    return f"{'reduced' if fewer else 'altered'} run, {described}"
