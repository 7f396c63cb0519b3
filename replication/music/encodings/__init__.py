"""Notes to (pitch, duration, advance) triples and back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from replication.errors import EncoreError, FileError
from replication.music.encodings import as_released, faithful, sixteenth
from replication.music.encodings.triples import Triples, to_notes
from replication.music.notes import Notes


@dataclass(frozen=True)
class Encoding:
    encode: Callable[[Notes], Triples]
    decode: Callable[[Triples], Notes]


def _decode_released(triples: Triples) -> Notes:
    return to_notes(triples.astype(np.int64), as_released.STEPS_PER_BEAT)


ENCODINGS = {
    "sixteenth": Encoding(sixteenth.encode, sixteenth.decode),
    "muml-lakh": Encoding(as_released.encode_lakh, _decode_released),
    "muml-maestro": Encoding(as_released.encode_maestro, _decode_released),
    "faithful": Encoding(faithful.encode, faithful.decode),
}


def encode_file(path: str | Path, encoding: str = "sixteenth") -> Triples:
    """The triples of a MIDI file, as an array of shape (notes, 3)."""
    return read_and_encode(path, encoding)[1]


def read_and_encode(path: str | Path, encoding: str, mend: bool = True) -> tuple[Notes, Triples]:
    # Imported here because decoding must work on a machine with no MIDI library.
    from replication.music.midi import read_midi

    notes = read_midi(path, mend and not encoding.startswith("muml"))
    try:
        return notes, ENCODINGS[encoding].encode(notes)
    except EncoreError as error:
        raise FileError(path, str(error)) from error
