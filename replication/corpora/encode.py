"""From a data set to its token file."""

from pathlib import Path

import pandas as pd

from replication.corpora.lakh import LAKH
from replication.corpora.maestro import MAESTRO
from replication.corpora.tokens import Corpus

PUBLISHED = {"lakh": LAKH, "maestro": MAESTRO}


def published(output: str, *, name: str, encoding: str, data: str, sources: dict[str, str]) -> None:
    source = PUBLISHED[name]
    songs = source.obtain(data, sources[name])
    Corpus.encode(name, encoding, songs, Path(data, source.folder)).save(output)


def indexed(index: str, output: str, *, name: str, encoding: str) -> None:
    """Encodes the MIDI files that the CSV file `index` lists."""
    Corpus.encode(name, encoding, pd.read_csv(index, dtype=str), Path(index).parent).save(output)
