"""Records MuML's tables, figures and weights, and a spot check of each model."""

from pathlib import Path

import pandas as pd

from replication.claims.record import keep
from replication.files import write_table

# Dropout masks differ between devices, so a spot check uses the conditions without them.
SPOT_CHECKED = ["zero_shot", "adapted_only"]


def write(
    outputs: list[str],
    checkpoints: dict[str, str],
    crossed: dict[str, str],
    output: str,
    *,
    root: str,
) -> None:
    first_batches = pd.DataFrame(
        {"model": name, **pd.read_csv(path).query("batch == 0")[SPOT_CHECKED].mean()}
        for name, path in crossed.items()
    )
    write_table(first_batches, Path(root, "tables/recorded/spot_check.csv"))
    places = {file: f"{root}/weights/{name}.safetensors" for name, file in checkpoints.items()}
    keep([*outputs, *places], output, places=places, root=root)
