"""Files with each query window's NLL: pairing them, and means with intervals."""

import pandas as pd

from replication.claims import bootstrap
from replication.errors import FileError
from replication.files import read_table

SETTINGS = ["standard", "zero_shot"]
WINDOW = ["batch", "task", "digest", "offset"]


def read_windows(files: list[str]) -> list[pd.DataFrame]:
    """Measurements that are to be paired, row for row."""
    frames = [read_table(file, dtype={"digest": str}) for file in files]
    for file, frame in zip(files, frames, strict=True):
        if not frame[WINDOW].equals(frames[0][WINDOW]):
            raise FileError(file, f"was measured on other test windows than {files[0]}")
    return frames


def over_songs(
    values: pd.Series, windows: pd.DataFrame, resamples: int, seed: int = 0
) -> bootstrap.Estimate:
    """Resamples whole files. Genres are given, not sampled, so songs are resampled within them."""
    tasks_are_genres = windows["task"].nunique() < windows["song"].nunique()
    strata = windows["task"] if tasks_are_genres else None
    return bootstrap.mean(values, resamples, windows["digest"], strata, seed)


def seed_mean(seeds: list[pd.DataFrame], setting: str) -> pd.Series:
    return pd.concat([frame[setting] for frame in seeds], axis=1).mean(axis=1)
