"""How near the paper a number must come.

These were fixed before any model was tested, and must never be changed to suit a result.
"""

DIFFERENCE, OVERLAP_AVERAGE, OVERLAP_CELL = 0.03, 0.05, 0.10  # either side of the paper's value
# The paper calls methods identical that differ by up to its own "±".
EQUAL_NLL = 0.10
# A task is coherent if distances within it are, on average, under this fraction of those between.
COHERENT = 0.90
ABOVE_ZERO = 1e-6


def overlap_margin(column: str) -> float:
    return OVERLAP_AVERAGE if column == "avg" else OVERLAP_CELL
