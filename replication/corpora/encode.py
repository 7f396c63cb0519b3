"""From a data set to its token file."""

from pathlib import Path

import pandas as pd

from replication import command
from replication.corpora.lakh import LAKH
from replication.corpora.maestro import MAESTRO
from replication.corpora.published import DataPlace
from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.music.encodings import read_and_encode

PUBLISHED = {"lakh": LAKH, "maestro": MAESTRO}


def encode_songs(name: str, encoding: str, songs: pd.DataFrame, folder: Path) -> Corpus:
    """Encodes the `file` of each row under `folder`. Identical files are stored once."""
    files = songs.groupby("digest", sort=False)["file"].first()
    encoded = (
        (key, *read_and_encode(folder / x, encoding, mend=False)) for key, x in files.items()
    )
    return Corpus.of(name, encoding, songs, encoded)


def published(output: str, name: str, encoding: str, pinned: str, place: DataPlace) -> None:
    """Results are named after the `pinned` digest of these tokens, so any others are refused."""
    songs = PUBLISHED[name].obtain(place.data, place.sources[name])
    corpus = encode_songs(name, encoding, songs, Path(place.data, PUBLISHED[name].folder))
    if corpus.digest != pinned:
        raise EncoreError(
            f"{name}.{encoding} now encodes to other tokens. If that is meant, give it the digest "
            f"{corpus.digest} in config/tokens.yaml, and its models will train again"
        )
    corpus.save(output)


def indexed(index: str, output: str, name: str, encoding: str) -> None:
    """Encodes the MIDI files that the CSV file `index` lists."""
    encode_songs(name, encoding, pd.read_csv(index, dtype=str), Path(index).parent).save(output)


if __name__ == "__main__":
    command.main(published, indexed)
