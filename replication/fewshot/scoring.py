"""`encore score`: how surprising music is to the network, with or without examples of a style."""

import logging
import os
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

from replication.errors import FileError
from replication.fewshot import weights as stored
from replication.fewshot.network import Network
from replication.fewshot.scorer import Scorer, encoded
from replication.fewshot.triples.examples import read_examples
from replication.music.duplicates import Phrases
from replication.music.folders import music_files, style_folders
from replication.music.pieces import Paths, Piece, read_pieces

log = logging.getLogger(__name__)
THREADS = min(os.cpu_count() or 1, 8)  # each takes about 100 MB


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
    alone, rankings = Scorer(network, [], THREADS), []
    for piece in read_pieces(files):
        source, tokens = piece.source, encoded(network, piece)
        unguided = alone.nll(tokens)
        found = [(x.nll(tokens), style.name) for style in styles if (x := style.scorer_for(piece))]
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
        self.songs = [encoded(network, piece) for piece in examples]
        self.phrases = Phrases([piece.notes.pitch for piece in examples])

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.network, self.songs, THREADS)

    def scorer_for(self, piece: Piece) -> Scorer | None:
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
        return Scorer(self.network, list(compress(self.songs, ~copies)), THREADS)
