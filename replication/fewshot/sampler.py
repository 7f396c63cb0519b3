"""Has the network continue rows of notes, one token at a time."""

import torch
from torch import Tensor

from replication.fewshot.network import FIELDS, Network, Passages


class Sampler:
    """Reads `passages`, then continues their last window, or with `anew` opens another.

    `onset` is that of each row's next note. It may have several entries for each row of
    `passages`, which is then read once and continued that many times, for up to `notes` notes.
    """

    def __init__(
        self, network: Network, passages: Passages, onset: Tensor, anew: bool, notes: int
    ) -> None:
        copies = len(onset) // len(passages.first)
        self.network, self.cache = network, network.read(passages, notes).repeated(copies)
        self.recent = Passages(*(x.repeat_interleave(copies, 0) for x in passages.last(2)))
        self._open_note(onset, anew)

    def log_probs(self) -> Tensor:
        """Of each row's next token, (row, token). Call `append` before calling this again."""
        if not self.field:
            self.state = self.network.states(self.recent, 1, torch.float32, self.cache)
        self.state, log_probs = self.network.head(self.field)(self.state, self.recent, self.cache)
        return log_probs[:, 0]

    def append(self, tokens: Tensor) -> None:
        self.recent.triples[:, -1, self.field] = tokens
        self.network.head(self.field).tokens_so_far(tokens[:, None], self.cache, torch.float32)
        self.field += 1
        if self.field == FIELDS:
            self.cache.length += 1
            self._open_note(self.recent.onsets[:, -1] + tokens, anew=False)

    def _open_note(self, onset: Tensor, anew: bool) -> None:
        first = torch.full_like(onset[:, None], anew, dtype=torch.bool)
        note = Passages(onset.new_zeros(len(onset), 1, FIELDS), first, onset[:, None])
        self.recent, self.field = self.recent.last(2).followed_by(note), 0
