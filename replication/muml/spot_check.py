"""Each model's NLL on one test batch, to which the tests hold the recorded weights."""

import pandas as pd

from replication import command
from replication.files import read_table, write_table

# Dropout masks differ between devices, so the check uses the conditions without them.
CONDITIONS = ["zero_shot", "adapted_only"]


def write(crossed: dict[str, str], output: str) -> None:
    first = {name: read_table(path).query("batch == 0") for name, path in crossed.items()}
    write_table(
        pd.DataFrame({"model": k, **x[CONDITIONS].mean()} for k, x in first.items()), output
    )


if __name__ == "__main__":
    command.main(write)
