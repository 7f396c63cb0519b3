"""Percentile bootstrap intervals that resample whole clusters, such as songs, and a jackknife."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats


@dataclass(frozen=True)
class Estimate:
    """A statistic, and its value on each resample."""

    value: float
    resampled: np.ndarray

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value / other.value, self.resampled / other.resampled)

    def times(self, factor: float) -> "Estimate":
        return Estimate(factor * self.value, factor * self.resampled)

    def row(self, name: str = "value") -> dict[str, float]:
        """The value and its 95% interval."""
        low, high = np.quantile(self.resampled, [0.025, 0.975])
        return {name: self.value, "ci_low": float(low), "ci_high": float(high)}


def mean(
    values: ArrayLike,
    resamples: int,
    clusters: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """The mean of `values`. Clusters are resampled within strata, which keep their weights.

    The same clusters, strata and seed give the same resamples, so that the difference or ratio of
    two such estimates is paired. Use different seeds for independent samples.
    """
    frame = pd.DataFrame({"value": np.asarray(values, dtype=float)})
    frame["cluster"] = frame.index if clusters is None else np.asarray(clusters)
    frame["stratum"] = 0 if strata is None else np.asarray(strata)
    if frame["value"].isna().any():
        return Estimate(np.nan, np.full(resamples, np.nan))
    rng, resampled = np.random.default_rng(seed), np.zeros(resamples)
    for _, stratum in frame.groupby("stratum"):
        by_cluster = stratum.groupby("cluster")["value"]
        total, count = by_cluster.sum().to_numpy(), by_cluster.size().to_numpy()
        drawn = rng.integers(len(total), size=(resamples, len(total)))
        resampled += len(stratum) / len(frame) * total[drawn].sum(1) / count[drawn].sum(1)
    return Estimate(float(frame["value"].mean()), resampled)


def jackknife_margin(without: np.ndarray) -> np.ndarray:
    """Half a 95% interval. `without` has a statistic with each of some equal groups left out."""
    groups = len(without)
    return stats.t.ppf(0.975, groups - 1) * np.sqrt(groups - 1) * without.std(axis=0)
