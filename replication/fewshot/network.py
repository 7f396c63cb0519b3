"""A Transformer that learns a style by reading examples of it, with no gradient step.

It takes one position per note, a third of MuML's length, and predicts the note's pitch, duration
and advance in turn. Each prediction mixes a softmax with a pointer to the notes read so far.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding, rms_norm

from replication.learning.layers import Weights, one_hot
from replication.learning.product import product

VOCABULARY = 128
FIELDS = 3  # pitch, duration, advance
HEAD, POINTER = 48, 32  # widths
LARGEST = 40  # score, so that its exponential is finite
QUERIES_AT_ONCE = 136
PHASES = 24  # the steps in a beat of the `faithful` encoding
# A third of each head turns with the count of notes, a third with time, and a third not at all.
NOTES_PER_RADIAN = [2.4**k for k in range(HEAD // 6)]
STEPS_PER_TURN = [PHASES / 2 * 2**k for k in range(HEAD // 6)]


class Passages(NamedTuple):
    """Rows of notes. A row is several windows of music, one after another."""

    triples: Tensor  # (row, note, 3)
    first: Tensor  # (row, note): whether the note opens a window
    onsets: Tensor  # (row, note), in steps

    def last(self, count: int) -> "Passages":
        return Passages(*(part[:, -count:] for part in self))

    def followed_by(self, more: "Passages") -> "Passages":
        return Passages(*(torch.cat(pair, 1) for pair in zip(self, more, strict=True)))


# The keys and values of the notes read so far, so that a new note costs one position.
Memory = dict[str, Tensor]


@dataclass(frozen=True)
class Network:
    heads: int
    depth: int

    @property
    def width(self) -> int:
        return HEAD * self.heads

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        """Matrices are (out, in). Each residual branch starts as 0."""
        source, width = torch.Generator().manual_seed(seed), self.width

        def normal(rows: int, deviation: float = width**-0.5) -> Tensor:
            return torch.randn(rows, width, generator=source) * deviation

        weights = {"cues.table": normal(6 * VOCABULARY + 1, 0.05)}
        for block in (f"block{n}" for n in range(self.depth)):
            weights |= {f"{block}.{part}.hidden": normal(width) for part in "qkv"}
            weights[f"{block}.smear"] = torch.linspace(-3, 3, self.heads)
            weights[f"{block}.mix.hidden"] = torch.zeros(width, width)
            weights[f"{block}.up.hidden"] = normal(4 * width)
            weights[f"{block}.down.hidden"] = torch.zeros(width, 4 * width)
        for number, field in enumerate(f"field{n}" for n in range(FIELDS)):
            if number:
                weights[f"{field}.table"] = normal((3 - number) * VOCABULARY, 0.05)
                weights[f"{field}.up.hidden"] = normal(2 * width)
                weights[f"{field}.down.hidden"] = torch.zeros(width, 2 * width)
            weights[f"{field}.logits"] = torch.zeros(VOCABULARY, width)
            # Queries and keys start alike, so that the pointer first finds similar moments.
            weights[f"{field}.pointer"] = normal(POINTER).repeat(2, 1)
            weights[f"{field}.sentinel"] = torch.zeros(1, width)
        return weights

    def log_probabilities(
        self,
        weights: Weights,
        passages: Passages,
        dtype: torch.dtype = torch.float32,
        memory: Memory | None = None,
    ) -> Tensor:
        """(row, note, field, token), each given all before it. New rows must open a window."""
        memory = {} if memory is None else memory
        state, fields = self.states(weights, passages, memory, dtype), []
        for field in range(FIELDS):
            state, found = self.predict(weights, field, state, passages, memory)
            fields.append(found)
            self.note(field, passages.triples[..., field], memory)
        return torch.stack(fields, 2)

    def read(self, weights: Weights, passages: Passages, copies: int) -> Memory:
        """The memory of each row, `copies` times over."""
        memory: Memory = {}
        if passages.first.numel():
            self.log_probabilities(weights, passages, memory=memory)
        return {name: kept.repeat_interleave(copies, 0) for name, kept in memory.items()}

    def states(
        self,
        weights: Weights,
        passages: Passages,
        memory: Memory,
        dtype: torch.dtype = torch.float32,
        count: int | None = None,
    ) -> Tensor:
        """What is known before each of the last `count` notes. Earlier ones are in `memory`."""
        count = count or passages.first.shape[1]
        x = _look_up(_cues(passages)[:, -count:], weights["cues.table"])
        read = memory["block0.keys"].shape[2] if memory else 0
        turn = _rotation(read, passages.onsets[:, -count:])
        for block in (f"block{n}" for n in range(self.depth)):
            x = x + self._attend(weights, block, _normed(x, dtype), turn, memory)
            x = x + _feed(weights, block, _normed(x, dtype))
        return _normed(x, dtype)

    def predict(
        self, weights: Weights, field: int, state: Tensor, passages: Passages, memory: Memory
    ) -> tuple[Tensor, Tensor]:
        """The state once the notes' earlier fields are known, and this field's log probabilities.

        Call `note` with the field's tokens before the next notes.
        """
        name, count, dtype = f"field{field}", state.shape[1], state.dtype
        if field:
            told = [passages.triples[..., field - 1]]
            told += [VOCABULARY + _intervals(passages)] if field == 1 else []
            x = state + _look_up(torch.stack(told, -1)[:, -count:], weights[f"{name}.table"])
            state = _normed(x + _feed(weights, name, _normed(x, dtype)), dtype)

        queries, keys = _linear(state, weights[f"{name}.pointer"]).chunk(2, -1)
        keys = _remember(memory, f"{name}.keys", keys)
        tokens = passages.triples[:, -count:, field]
        tokens = (
            torch.cat([memory[f"{name}.tokens"], tokens], 1) if keys.shape[1] > count else tokens
        )
        options = one_hot(tokens, VOCABULARY, dtype)
        pointed, _ = _gathered(queries * POINTER**-0.5, keys, options, least_age=1)
        # The sentinel's share of the pointer goes to the softmax (Merity et al. 2017).
        sentinel = (state * weights[f"{name}.sentinel"]).sum(-1, keepdim=True) + 7
        own = _linear(state, weights[f"{name}.logits"]).float().softmax(-1)
        mixed = pointed.float() + sentinel.clamp(-LARGEST, LARGEST).exp() * (own + 1e-12)
        return state, mixed.log() - mixed.sum(-1, keepdim=True).log()

    def note(self, field: int, tokens: Tensor, memory: Memory) -> None:
        """Gives the pointer the tokens, (row, note), that followed its newest keys."""
        _remember(memory, f"field{field}.tokens", tokens, axis=1)

    def _attend(
        self, weights: Weights, block: str, x: Tensor, turn: Tensor, memory: Memory
    ) -> Tensor:
        matrix = torch.cat([weights[f"{block}.{part}.hidden"] for part in "qkv"])
        query, key, value = _linear(x, matrix).unflatten(-1, (3, self.heads, HEAD)).unbind(2)
        # A key that partly describes the note before lets one layer ask what came next last time.
        start = memory.get(f"{block}.last", torch.zeros_like(key[:, :1]))
        memory[f"{block}.last"] = key[:, -1:]
        share = weights[f"{block}.smear"].sigmoid()[:, None]
        key = (1 - share) * key + share * torch.cat([start, key[:, :-1]], 1)

        query, key = (_turned(_normed(part, torch.float32), turn) for part in (query, key))
        query, key, value = (part.to(x.dtype).transpose(1, 2) for part in (query, key, value))
        keys = _remember(memory, f"{block}.keys", key)
        values = _remember(memory, f"{block}.values", value)
        mixed, total = _gathered(query * (1.5 * HEAD**-0.5), keys, values, least_age=0)
        mixed = (mixed / total).to(x.dtype)
        return _linear(mixed.transpose(1, 2).flatten(2), weights[f"{block}.mix.hidden"])


def token_nll(log_probabilities: Tensor, triples: Tensor) -> Tensor:
    """(row, note, field)."""
    return -(log_probabilities * one_hot(triples, VOCABULARY, log_probabilities.dtype)).sum(-1)


def _cues(passages: Passages) -> Tensor:
    """Rows of the input table, (row, note, cue): the note before, and the place in the beat."""
    triples, first, onsets = passages
    before = [*triples.unbind(-1), triples[..., 0] % 12, _intervals(passages)]
    offsets = VOCABULARY * torch.arange(len(before), device=first.device)
    cues = (torch.stack(before, -1) + offsets).roll(1, 1)
    cues = cues.masked_fill(first[..., None], 6 * VOCABULARY)
    return torch.cat([cues, 5 * VOCABULARY + onsets[..., None] % PHASES], -1)


def _intervals(passages: Passages) -> Tensor:
    """From the pitch before, shifted to lie above 0, which stands for none."""
    pitch = passages.triples[..., 0]
    return ((pitch - pitch.roll(1, 1)).clamp(-63, 63) + 64).masked_fill(passages.first, 0)


def _rotation(read: int, onsets: Tensor) -> Tensor:
    """Cosines and sines, (2, row, note, 1, HEAD / 2), for notes that follow `read` others."""
    device = onsets.device
    places = read + torch.arange(onsets.shape[1], device=device).expand_as(onsets)
    by_count = [places / notes for notes in NOTES_PER_RADIAN]
    by_time = [onsets % int(steps) * (2 * math.pi / steps) for steps in STEPS_PER_TURN]
    angles = torch.stack(by_count + by_time, -1)
    angles = torch.nn.functional.pad(angles, (0, HEAD // 6))[:, :, None]
    return torch.stack([angles.cos(), angles.sin()])


def _turned(x: Tensor, turn: Tensor) -> Tensor:
    (a, b), (cos, sin) = x.chunk(2, -1), turn
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def _gathered(
    queries: Tensor, keys: Tensor, values: Tensor, least_age: int
) -> tuple[Tensor, Tensor]:
    """Causal attention before its division: the weighted sum of values, and the sum of weights.

    The queries belong to the last notes. In blocks, this skips most of the future, and on a CPU
    it trains four times as fast as the fused kernel.
    """
    sums, totals, stop = [], [], keys.shape[-2] - queries.shape[-2]
    for block in queries.split(QUERIES_AT_ONCE, -2):
        stop += block.shape[-2]
        shares = (block @ keys[..., :stop, :].mT).float().clamp(max=LARGEST).exp()
        places = torch.arange(stop, device=keys.device)
        too_new = places[-block.shape[-2] :, None] - places < least_age
        shares = shares.masked_fill(too_new, 0).to(values.dtype)
        sums.append(shares @ values[..., :stop, :])
        totals.append(shares.float().sum(-1, keepdim=True))
    return torch.cat(sums, -2), torch.cat(totals, -2)


def _remember(memory: Memory, name: str, new: Tensor, axis: int = -2) -> Tensor:
    memory[name] = torch.cat([memory[name], new], axis) if name in memory else new
    return memory[name]


def _normed(x: Tensor, dtype: torch.dtype) -> Tensor:
    return rms_norm(x.float(), x.shape[-1:], eps=1e-6).to(dtype)


def _look_up(rows: Tensor, table: Tensor) -> Tensor:
    """Tables are stored small and scaled up, which makes them learn faster at the same rate."""
    return 8 * embedding(rows, table).sum(2)


def _linear(x: Tensor, matrix: Tensor) -> Tensor:
    rows = x.reshape(1, -1, x.shape[-1])
    return product(rows, matrix.to(x.dtype).mT[None]).view(*x.shape[:-1], -1)


def _feed(weights: Weights, name: str, x: Tensor) -> Tensor:
    hidden = _linear(x, weights[f"{name}.up.hidden"]).relu()
    return _linear(hidden * hidden, weights[f"{name}.down.hidden"])
