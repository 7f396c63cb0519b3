"""Holds a run to our recorded one, within what another draw of seeds would explain."""

import numpy as np
import pandas as pd

from replication import command
from replication.claims import tables
from replication.claims.outputs import Outputs
from replication.muml.details import CELL
from replication.muml.names import TITLES
from replication.muml.windows import SETTINGS

# With spreads from a few seeds, this fails a sound run about once in a hundred for each model.
STANDARD_ERRORS = 4


def compared(ours: pd.DataFrame, recorded: pd.DataFrame) -> pd.DataFrame:
    """Each NLL and mean overlap. Only cells at the paper's scale on both sides are judged."""
    summary = {"value": ("value", "mean"), "sd": ("value", "std"), "seeds": ("seed", "size")}
    ours, recorded = (
        x[x["cell"].isin([*SETTINGS, "avg"])].groupby(CELL).agg(**summary, scale=("scale", "first"))
        for x in (ours, recorded)
    )
    # Three seeds can agree by luck, so no spread counts as under that of all models together.
    kinds = recorded["sd"].groupby(recorded.index.get_level_values("cell") == "avg")
    pooled = kinds.transform(lambda sd: np.sqrt((sd**2).mean()))
    spread = np.maximum(recorded["sd"], pooled).fillna(kinds.transform("max")).reindex(ours.index)
    recorded = recorded.reindex(ours.index)
    tolerance = STANDARD_ERRORS * spread * np.sqrt(1 / ours["seeds"] + 1 / recorded["seeds"])
    tolerance = tolerance.where((ours["scale"] == "paper") & (recorded["scale"] == "paper"))
    within = ((ours["value"] - recorded["value"]).abs() <= tolerance).astype("boolean")
    found = ours[["value", "seeds"]].assign(recorded=recorded["value"], tolerance=tolerance)
    found = found.assign(within=within.where(tolerance.notna()), scale=ours["scale"]).reset_index()
    names = [" ".join(TITLES[x] for x in row if x) for row in found[CELL[1:]].to_numpy()]
    return found.drop(columns=CELL[1:]).assign(cell=names).set_index(["item", "cell"]).reset_index()


def write(seeds: str, recorded: str, out: Outputs) -> None:
    frame = compared(*(pd.read_csv(x, keep_default_na=False) for x in (seeds, recorded)))
    numbers = frame[["value", "recorded", "tolerance"]].map(tables.number)
    shown = (
        frame[["cell"]].join(numbers).assign(within=frame["within"].map({True: "yes", False: "no"}))
    )
    tables.write(
        frame,
        shown.rename(columns=str.capitalize),
        out,
        title="This run against the recorded one",
        note=f"The tolerance is {STANDARD_ERRORS} standard errors of the difference, from the "
        "recorded run's spread over seeds. A cell has none unless both runs are at the paper's "
        "scale and the recorded one has several seeds of some model.",
    )


if __name__ == "__main__":
    command.main(write)
