"""A user's own music, as one folder per style. Each style is split by file."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from replication import command
from replication.corpora.songbook import Songbook
from replication.corpora.tokens import Corpus
from replication.files import digest
from replication.music.barring import plain_song
from replication.music.duplicates import duplicate_groups
from replication.music.encodings import faithful
from replication.music.encodings.parts import in_white_keys
from replication.music.folders import styled_files
from replication.music.pieces import Piece, read_usable, titled

log = logging.getLogger(__package__)
HELD_OUT = 0.15  # of a style's files, for testing and again for validation


def encode(output: str, collection: str, in_parts: bool = False) -> None:
    """As triples, or for the generator `in_parts`."""
    (_in_parts if in_parts else _in_triples)(*_split(collection)).save(output)


def _in_triples(songs: pd.DataFrame, pieces: list[Piece]) -> Corpus:
    distinct = dict(zip(songs["digest"], pieces, strict=True))
    encoded = ((key, x.notes, faithful.encode(x.notes)) for key, x in distinct.items())
    return Corpus.of("the collection", "faithful", songs, encoded)


def _in_parts(songs: pd.DataFrame, pieces: list[Piece]) -> Songbook:
    """Each piece is also kept in the plain form that `encore score` reads."""
    described = songs.rename(columns={"task": "style"}).assign(source="collection")
    rows = described[["source", "style", "split", "title"]].to_dict("records")
    return Songbook.of(
        (row | {"plain": plain}, in_white_keys(plain_song(x) if plain else x.source.barred()))
        for row, x in zip(rows, pieces, strict=True)
        for plain in (False, True)
    )


def _split(collection: str) -> tuple[pd.DataFrame, list[Piece]]:
    styles, rows, pitches = styled_files(collection), [], []
    pieces = list(read_usable(Path(collection), list(styles), Piece.read))
    for piece in pieces:
        path, triples = piece.source.path, faithful.encode(piece.notes)
        name = titled(path.relative_to(collection), piece.source.tune)
        key = digest(triples.tobytes())
        rows.append({"song": name, "task": styles[path], "title": name, "digest": key})
        pitches.append(triples[triples[:, 1] > 0, 0])
    songs, group = pd.DataFrame(rows), duplicate_groups(pitches)
    duplicated = (np.bincount(group)[group] > 1) | songs["digest"].duplicated(keep=False)
    songs["split"] = "train"
    for _, style in songs.groupby("task"):
        # In the order of their digests, so that names and dates make no difference.
        unique = style[~duplicated[style.index]].sort_values("digest").index
        count = min(max(round(HELD_OUT * len(style)), 1), len(unique) // 2, len(style) // 3)
        songs.loc[unique[:count], "split"] = "test"
        songs.loc[unique[count : 2 * count], "split"] = "validation"
    counts = ", ".join(f"{n} {split}" for split, n in songs["split"].value_counts().items())
    log.info("%s: %s; %d duplicates are kept to training", collection, counts, duplicated.sum())
    return songs, pieces


if __name__ == "__main__":
    command.main(encode)
