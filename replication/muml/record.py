"""Makes the present run the recorded one, which the repository keeps and the docs quote."""

from pathlib import Path

import pandas as pd

from replication.claims import quotes
from replication.files import atomic, write_table, write_text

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
    copies = {Path(root, path.parent, "recorded", path.name): path for path in map(Path, outputs)}
    copies |= {Path(root, "weights", f"{k}.safetensors"): Path(v) for k, v in checkpoints.items()}
    for copy, source in copies.items():
        with atomic(copy) as scratch:
            scratch.write_bytes(source.read_bytes())
    first_batches = pd.DataFrame(
        {"model": name, **pd.read_csv(path).query("batch == 0")[SPOT_CHECKED].mean()}
        for name, path in crossed.items()
    )
    write_table(first_batches, Path(root, "tables/recorded/spot_check.csv"))
    quotes.refresh_docs(Path(root))
    write_text(output, "".join(f"{copy}\n" for copy in copies))
