"""`encore score`: how surprising music is to the network, with or without examples of a style."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from replication.errors import FileError
from replication.fewshot import weights as stored
from replication.fewshot.examples import as_row, encoded, example_windows, first_note, read_examples
from replication.fewshot.network import Network, Passages
from replication.learning.cache import KeyValueCache
from replication.learning.randomness import generator
from replication.music.duplicates import Phrases
from replication.music.encodings.triples import Triples
from replication.music.folders import music_files, style_folders
from replication.music.pieces import Paths, Piece, read_pieces

log = logging.getLogger(__name__)
# As in MuML, a piece is scored in short windows. Given more of itself, it would need no examples.
WINDOW, WINDOWS_AT_ONCE = 40, 8
SHOWN, MOST_SETS = 448, 4  # notes of the examples at a time, and different sets of them


@dataclass(frozen=True)
class Score:
    file: Path
    notes: int
    nll: float  # nats per token, given the examples if there are any
    zero_shot_nll: float  # given none
    tune: int | None = None  # its place in an ABC file of several
    style: str | None = None  # the name of the examples' folder, when styles are ranked

    @property
    def gain(self) -> float:
        return self.zero_shot_nll - self.nll


def score(files: Paths, like: Paths = (), *, weights: str | Path | None = None) -> list[Score]:
    """A score for each of the files, or each file in a folder. Lower is less surprising.

    Examples that are copies of a file are left out of that file's score.
    """
    network = stored.load(weights)
    styles = [Style(network, examples)] if (examples := read_examples(like)) else []
    return [scores[0] for scores in _scores(network, files, styles)]


def rank_styles(
    files: Paths, styles: str | Path, *, weights: str | Path | None = None
) -> list[list[Score]]:
    """For each of the files, its score under each folder in `styles`, the highest gain first."""
    if not Path(styles).is_dir():
        raise FileError(styles, "no such folder")
    folders = [folder for folder in style_folders(styles) if music_files(folder)]
    if not folders:
        raise FileError(styles, "has no styles; it needs one folder of music for each")
    network = stored.load(weights)
    return _scores(network, files, [Style(network, read_examples(x), x.name) for x in folders])


def _scores(network: Network, files: Paths, styles: list["Style"]) -> list[list[Score]]:
    alone, rankings = Scorer(network, []), []
    for piece in read_pieces(files):
        source, triples = piece.source, encoded(piece)
        unguided = alone.nll(triples)
        found = [(x.nll(triples), style.name) for style in styles if (x := style.scorer_for(piece))]
        if styles and not found:
            raise FileError(str(source), "every example is this piece or a copy of it; give others")
        rankings.append(
            [
                Score(source.path, len(piece.notes), nll, unguided, source.tune, name)
                for nll, name in sorted(found) or [(unguided, None)]
            ]
        )
    return rankings


class Style:
    """Some examples, of which no piece is ever shown its own copies."""

    def __init__(self, network: Network, examples: list[Piece], name: str | None = None) -> None:
        self.network, self.name = network, name
        self.sources = [piece.source for piece in examples]
        self.songs = [encoded(piece) for piece in examples]
        self.phrases = Phrases([piece.notes.pitch for piece in examples])

    @cached_property
    def scorer(self) -> "Scorer":
        return Scorer(self.network, self.songs)

    def scorer_for(self, piece: Piece) -> "Scorer | None":
        """None if there is no other example."""
        copies = self.phrases.copies(piece.notes.pitch)
        if not copies.any():
            return self.scorer
        # A file that is scored with the rest of its own folder needs no message.
        others = [str(x) for x in compress(self.sources, copies) if x != piece.source]
        if others:
            log.warning("%s is scored without its copies: %s", piece.source, ", ".join(others))
        if copies.all():
            if self.name:
                log.warning("%s is not ranked: it has no example but %s", self.name, piece.source)
            return None
        return Scorer(self.network, list(compress(self.songs, ~copies)))


class Scorer:
    """Reads the examples once, for any number of pieces. Their order makes no difference."""

    @torch.inference_mode()
    def __init__(self, network: Network, examples: Sequence[Triples]) -> None:
        self.network = network
        examples, rng = sorted(examples, key=np.ndarray.tobytes), generator(0, "score")
        sets = min(-(-sum(map(len, examples)) // SHOWN), MOST_SETS)
        rows = [as_row(example_windows(examples, rng, SHOWN)) for _ in range(sets)]
        self.caches = [network.read(row, WINDOW) for row in rows] or [KeyValueCache(WINDOW)]

    @torch.inference_mode()
    def nll(self, triples: Triples) -> float:
        """Nats per token, over every token from the first note on."""
        advance, start = triples[:, 2].astype(np.int64), first_note(triples)
        tokens = torch.from_numpy(triples[start:].astype(np.int64))
        onsets = torch.from_numpy((np.cumsum(advance) - advance)[start:])
        padding = -len(tokens) % WINDOW
        windows = torch.nn.functional.pad(tokens, (0, 0, 0, padding)).view(-1, WINDOW, 3)
        onsets = torch.nn.functional.pad(onsets, (0, padding)).view(-1, WINDOW)
        first = torch.arange(WINDOW).expand_as(onsets) == 0

        nll = torch.empty(windows.shape)
        for number, cache in enumerate(self.caches):
            own = torch.arange(len(windows))[number :: len(self.caches)]
            for rows in filter(len, own.split(WINDOWS_AT_ONCE)):
                passages = Passages(windows[rows], first[rows], onsets[rows])
                nll[rows] = self.network.nll(passages, cache=cache.repeated(len(rows)))
        return nll.flatten(0, 1)[: len(tokens)].double().mean().item()
