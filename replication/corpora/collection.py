"""A user's own music, as one folder per style. Each style is split by file."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from replication import command
from replication.corpora.tokens import Corpus
from replication.files import digest
from replication.music.duplicates import duplicate_groups
from replication.music.encodings import faithful
from replication.music.folders import styled_files
from replication.music.pieces import read_usable, titled

log = logging.getLogger(__name__)
HELD_OUT = 0.15  # of a style's files, for testing and again for validation


def encode(output: str, collection: str) -> None:
    styles, rows, encoded, pitches = styled_files(collection), [], {}, []
    for piece in read_usable(Path(collection), list(styles)):
        path, triples = piece.source.path, faithful.encode(piece.notes)
        name = titled(path.relative_to(collection), piece.source.tune)
        key = digest(triples.tobytes())
        encoded[key] = key, piece.notes, triples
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
    Corpus.of("the collection", "faithful", songs, encoded.values()).save(output)


if __name__ == "__main__":
    command.main(encode)
