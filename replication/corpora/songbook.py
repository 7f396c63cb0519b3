"""Songs in the generator's encoding, all in one file."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from replication.files import digest, json_digest, load_described, save_described
from replication.music.bars import Signature
from replication.music.encodings.parts import TICK, Encoded

FORMAT = 1


@dataclass(frozen=True)
class Songbook:
    """`songs` has `source`, `style`, `split` and `title`, and what locates each in `events`."""

    songs: pd.DataFrame
    events: np.ndarray

    @classmethod
    def of(cls, songs: Iterable[tuple[dict[str, Any], Encoded]]) -> Self:
        rows, events, start = [], [], 0
        for row, song in songs:
            more = {"programs": [*song.programs.items()], "signatures": song.signatures}
            more |= {"tonic": song.tonic, "minor": song.minor}  # type: ignore[dict-item]
            rows.append(row | more | {"start": start, "notes": len(song.events)})
            events.append(song.events)
            start += len(song.events)
        return cls(pd.DataFrame(rows), np.concatenate(events))

    @cached_property
    def rows(self) -> list[dict[Any, Any]]:
        return self.songs.to_dict("records")

    @cached_property
    def digest(self) -> str:
        return digest(json_digest(self.rows).encode(), self.events.tobytes())

    def song(self, number: int) -> Encoded:
        row = self.rows[number]
        events = self.events[row["start"] : row["start"] + row["notes"]]
        signatures = tuple(Signature(*x) for x in row["signatures"])
        return Encoded(events, dict(row["programs"]), signatures, row["tonic"], row["minor"])

    def save(self, path: str | Path) -> None:
        # Waits and single columns compress several times better than ticks and rows.
        waits = np.diff(self.events[:, TICK], prepend=0).astype(np.int32)
        columns = np.ascontiguousarray(self.events[:, 1:].T, np.uint8)
        save_described(
            path, FORMAT, {"songs": self.songs.to_dict("list")}, waits=waits, columns=columns
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        header, arrays = load_described(path, FORMAT)
        ticks = np.cumsum(arrays["waits"], dtype=np.int32)
        return cls(pd.DataFrame(header["songs"]), np.column_stack([ticks, *arrays["columns"]]))
