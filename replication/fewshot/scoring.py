"""`encore score`: how surprising music is to the network, with or without examples of a style."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from replication.fewshot import weights as stored
from replication.fewshot.examples import as_row, encoded, example_windows, first_note, read_examples
from replication.fewshot.network import Network, Passages
from replication.learning.cache import KeyValueCache
from replication.learning.randomness import generator
from replication.music.encodings.triples import Triples
from replication.music.pieces import Paths, read_pieces

# As in MuML, a piece is scored in short windows. Given more of itself, it would need no examples.
WINDOW, WINDOWS_AT_ONCE = 40, 8
SHOWN, MOST_SETS = 448, 4  # notes of the examples at a time, and different sets of them


@dataclass(frozen=True)
class Score:
    file: Path
    notes: int
    nll: float  # nats per token, given the examples if there are any
    zero_shot_nll: float  # given none

    @property
    def gain(self) -> float:
        return self.zero_shot_nll - self.nll


def score(files: Paths, like: Paths = (), *, weights: str | Path | None = None) -> list[Score]:
    """A score for each of the files, or each file in a folder. Lower is less surprising."""
    examples = [encoded(piece) for piece in read_examples(like)]
    network = stored.load(weights)
    alone, guided = Scorer(network, []), Scorer(network, examples)
    scores = []
    for piece in read_pieces(files):
        triples = encoded(piece)
        unguided = alone.nll(triples)
        nll = guided.nll(triples) if examples else unguided
        scores.append(Score(piece.path, len(piece.notes), nll, unguided))
    return scores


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
