"""The measurements of all seeds, as the tables, figures and verdicts look them up."""

from collections.abc import Iterable

import pandas as pd

from replication.apml.names import LOWER_IS_BETTER, MAIN
from replication.claims import bootstrap
from replication.claims.bootstrap import Estimate
from replication.files import read_table

RESAMPLES = 2000


class Measurements:
    def __init__(self, measured: Iterable[str]) -> None:
        self.frame = pd.concat(read_table(x, dtype={"style": str}) for x in measured)
        self._rows = dict(iter(self.frame.groupby(["method", "condition"])))

    def rows(self, method: str, condition: str = MAIN) -> pd.DataFrame:
        """One for each seed and style."""
        return self._rows[method, condition]

    def by_seed(self, metric: str, method: str, condition: str = MAIN) -> pd.Series:
        """The paper's runs: each is a mean over the styles."""
        return self.rows(method, condition).groupby("seed")[metric].mean()

    def estimate(self, metric: str, method: str, condition: str = MAIN) -> Estimate:
        """Resamples styles. Estimates on one split are paired."""
        by_style = self.rows(method, condition).groupby("style")[metric].mean()
        return bootstrap.mean(by_style, RESAMPLES)


def sign(metric: str) -> int:
    """Times this, more is better."""
    return -1 if metric in LOWER_IS_BETTER else 1
