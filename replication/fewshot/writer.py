"""Has the network write one note at a time."""

from collections.abc import Callable

import torch
from torch import Tensor

from replication.fewshot.network import FIELDS, Network, Passages
from replication.learning.layers import Weights

# From a field's number, its log probabilities (row, token) and the note so far, to its tokens.
Choose = Callable[[int, Tensor, Tensor], Tensor]


class Writer:
    """Reads `passages`, then continues their last window, or with `anew` opens another.

    `onset` is that of each row's next note. It may have several entries for each row of
    `passages`, which is then read once and continued that many times.
    """

    def __init__(
        self, network: Network, weights: Weights, passages: Passages, onset: Tensor, anew: bool
    ) -> None:
        self.network, self.weights, self.onset, self.anew = network, weights, onset, anew
        copies = len(onset) // len(passages.first)
        self.memory = network.read(weights, passages, copies)
        self.recent = Passages(*(x.repeat_interleave(copies, 0) for x in passages.last(2)))

    def write(self, choose: Choose) -> Tensor:
        """The next note of each row, (row, 3)."""
        note = self.onset.new_zeros(len(self.onset), 1, FIELDS)
        first = torch.full_like(self.recent.first[:, :1], self.anew)
        recent = self.recent.last(2).followed_by(Passages(note, first, self.onset[:, None]))
        note, memory = recent.triples[:, -1], self.memory
        state = self.network.states(self.weights, recent, memory, count=1)
        for field in range(FIELDS):
            state, found = self.network.predict(self.weights, field, state, recent, memory)
            note[:, field] = choose(field, found[:, 0], note)
            self.network.note(field, note[:, field, None], memory)
        self.recent, self.anew, self.onset = recent, False, self.onset + note[:, 2]
        return note
