"""A trigram model with interpolated absolute discounting (Ney et al. 1994)."""

import numpy as np

DISCOUNT = 0.75


class Trigrams:
    """Sequences lie end to end in `symbols`, and `places` counts from 0 within each."""

    def __init__(self, symbols: np.ndarray, places: np.ndarray, size: int) -> None:
        counts = np.bincount(symbols, minlength=size) + 1.0
        self.tables = [counts / counts.sum()]
        for known in (1, 2):
            at = np.flatnonzero(places >= known)
            shape = (size,) * (known + 1)
            codes = np.ravel_multi_index([symbols[at - n] for n in range(known, -1, -1)], shape)
            seen = np.bincount(codes, minlength=size ** (known + 1)).reshape(shape)
            kept, totals = (seen - DISCOUNT).clip(0), seen.sum(-1, keepdims=True).clip(1)
            spare = 1 - kept.sum(-1, keepdims=True) / totals
            self.tables.append(kept / totals + spare * self.tables[-1])

    def probabilities(self, symbols: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(position, symbol), each given at most two symbols before it."""
        last, earlier = np.roll(symbols, 1), np.roll(symbols, 2)
        found = self.tables[2][earlier, last]
        found[places == 1], found[places == 0] = self.tables[1][last[places == 1]], self.tables[0]
        return found

    def nll(self, symbols: np.ndarray, places: np.ndarray) -> np.ndarray:
        return -np.log(self.probabilities(symbols, places)[np.arange(len(symbols)), symbols])
