"""Section 5.2 and appendix E.1, steps 1 and 2: filtered pieces, as REMI tokens."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from replication import command
from replication.corpora.published import DataPlace
from replication.errors import EncoreError, FileError
from replication.files import load_described, save_described
from replication.music import remi
from replication.progress import label_of

if TYPE_CHECKING:
    from replication.corpora.styles import Styled

FORMAT = 1
PIANOS = range(16)  # General MIDI programs, as the paper counts them
MOST_NOTES_PER_SECOND = 100
COLUMNS = ["source", "family", "style", "title", "work", "length"]


@dataclass(frozen=True)
class Pieces:
    table: pd.DataFrame  # a row of `COLUMNS` for each piece
    tokens: np.ndarray  # of all pieces, in that order
    outcomes: dict[str, dict[str, int]]  # by source: how many files were kept, or dropped and why

    @cached_property
    def starts(self) -> np.ndarray:
        return np.append(0, self.table["length"].cumsum())

    def __getitem__(self, row: int) -> np.ndarray:
        return self.tokens[self.starts[row] : self.starts[row + 1]]

    def excerpts(self, rows: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
        """From a random place in each of those pieces."""
        first = rng.integers(self.starts[rows], self.starts[rows + 1] - length + 1)
        return self.tokens[first[..., None] + np.arange(length)]

    def save(self, path: str | Path) -> None:
        header = {"table": self.table.to_dict("list"), "outcomes": self.outcomes}
        save_described(path, FORMAT, header, tokens=self.tokens)

    @classmethod
    def load(cls, path: str | Path) -> "Pieces":
        header, arrays = load_described(path, FORMAT)
        return cls(pd.DataFrame(header["table"]), arrays["tokens"], header["outcomes"])


def encode(
    output: str,
    name: str,
    least_tokens: int,
    most_tokens: int,
    place: DataPlace,
    index: str | None = None,
) -> None:
    """One source: a published one by `name`, or else the bundled corpus at `index`."""
    from replication.corpora import styles

    rows, kept, outcomes = [], [], Counter[str]()
    for piece in (
        styles.from_index(index, name) if index else styles.SOURCES[name](place.data, place.sources)
    ):
        outcome, tokens = filtered(piece, least_tokens, most_tokens)
        outcomes[outcome] += 1
        if tokens is not None:
            rows.append((name, piece.family, piece.style, piece.title, piece.work, len(tokens)))
            kept.append(tokens)
    if not kept:
        raise EncoreError(f"{label_of(output)}: no piece passes the filters: {dict(outcomes)}")
    Pieces(pd.DataFrame(rows, columns=COLUMNS), np.concatenate(kept), {name: outcomes}).save(output)


def filtered(piece: "Styled", least: int, most: int) -> tuple[str, np.ndarray | None]:
    """What became of a piece, and its tokens if it was kept."""
    # Counting notes spares most of the parsing and tokenising. A note takes 3 to 5 tokens,
    # unless whole bars are silent.
    if 5 * piece.most_notes < least:
        return "too short", None
    try:
        played = piece.read()
    except FileError:
        return "invalid", None
    notes = played.notes
    if not len(notes) or played.programs.isdisjoint(PIANOS):
        return "no piano", None
    if len(notes) >= MOST_NOTES_PER_SECOND * played.seconds:
        return "too dense", None
    notes = notes[np.isin(notes.pitch, remi.PITCHES)]
    struck = np.unique(128 * np.floor(notes.onset * remi.STEPS_PER_BEAT / 2) + notes.pitch)
    if 3 * len(struck) > most:  # doubled notes count once
        return "too long", None
    tokens = remi.encode(notes)
    if not least <= len(tokens) <= most:
        return "too short" if len(tokens) < least else "too long", None
    return "kept", tokens


def merge(parts: list[str], output: str) -> None:
    """All sources in the order of their styles. `work` becomes a number that versions share."""
    from replication.music.duplicates import duplicate_groups, joined, performance_groups

    sources = [Pieces.load(part) for part in parts]
    tokens = [source[row] for source in sources for row in source.table.index]
    table = pd.concat([source.table for source in sources], ignore_index=True)
    pitches = [remi.VALUES[piece[remi.is_kind(piece, "Pitch")]] for piece in tokens]
    named = pd.factorize(table["work"])[0]
    table["work"] = joined(named, duplicate_groups(pitches), performance_groups(pitches))
    table = table.sort_values(["family", "style"], kind="stable")
    outcomes = {name: counts for source in sources for name, counts in source.outcomes.items()}
    in_order = np.concatenate([tokens[row] for row in table.index])
    Pieces(table.reset_index(drop=True), in_order, outcomes).save(output)


if __name__ == "__main__":
    command.main(encode, merge)
