"""A Transformer that learns a style by reading examples of it, with no gradient step.

It takes one position per note, a third of MuML's length, and predicts the note's pitch, duration
and advance in turn. Each prediction mixes a softmax with a pointer to the notes read so far.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, rms_norm

from replication.learning.cache import KeyValueCache
from replication.learning.fast.linear import linear
from replication.learning.maml import token_nll
from replication.learning.params import one_hot

VOCABULARY = 128
FIELDS = 3  # pitch, duration, advance
HEAD, POINTER = 48, 32  # widths
LARGEST_SCORE = 40  # so that its exponential is finite
QUERIES_AT_ONCE = 136
PHASES = 24  # the steps in a beat of the `faithful` encoding
# Rotary embedding: a third of each head rotates by note, a third by time, and a third not at all.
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


def _normal(rows: int, width: int, deviation: float | None = None) -> nn.Parameter:
    return nn.Parameter(
        torch.randn(rows, width) * (width**-0.5 if deviation is None else deviation)
    )


class Hidden(nn.Module):
    """A linear map with no bias. The optimiser trains parameters called `hidden` with Muon."""

    def __init__(self, inputs: int, outputs: int, zero: bool = False) -> None:
        super().__init__()
        self.hidden = (
            nn.Parameter(torch.zeros(outputs, inputs)) if zero else _normal(outputs, inputs)
        )

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.hidden)


class Block(nn.Module):
    """Each residual branch starts as 0."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        width = HEAD * heads
        self.q, self.k, self.v = (Hidden(width, width) for _ in range(3))
        self.smear = nn.Parameter(torch.linspace(-3, 3, heads))
        self.mix = Hidden(width, width, zero=True)
        self.up, self.down = Hidden(width, 4 * width), Hidden(4 * width, width, zero=True)

    def forward(
        self,
        x: Tensor,
        rotation: Tensor,
        dtype: torch.dtype,
        cache: KeyValueCache | None,
        name: str,
    ) -> Tensor:
        qkv = linear(_normed(x, dtype), torch.cat([self.q.hidden, self.k.hidden, self.v.hidden]))
        query, key, value = qkv.unflatten(-1, (3, -1, HEAD)).unbind(2)  # (row, note, head, HEAD)
        # A key that partly describes the note before lets one layer ask what came next last time.
        before = torch.zeros_like(key[:, :1])
        if cache:
            before, cache.entries[name] = cache.entries.get(name, before), key[:, -1:]
        blend = self.smear.sigmoid()[:, None]
        key = (1 - blend) * key + blend * torch.cat([before, key[:, :-1]], 1)

        query, key = (_rotated(_normed(part, torch.float32), rotation) for part in (query, key))
        query, key, value = (part.to(dtype).transpose(1, 2) for part in (query, key, value))
        if cache:
            key, value = cache.extend((name, "keys"), key), cache.extend((name, "values"), value)
        mixed, total = unnormalised_attention(query * (1.5 * HEAD**-0.5), key, value, least_age=0)
        x = x + self.mix((mixed / total).to(dtype).transpose(1, 2).flatten(2))
        return x + self.down(self.up(_normed(x, dtype)).relu().square())


class FieldHead(nn.Module):
    """Predicts one of a note's three tokens, given those of its tokens that come before."""

    def __init__(self, field: int, width: int) -> None:
        super().__init__()
        self.field = field
        if field:
            self.table = _normal((FIELDS - field) * VOCABULARY, width, 0.05)
            self.up, self.down = Hidden(width, 2 * width), Hidden(2 * width, width, zero=True)
        self.logits = nn.Parameter(torch.zeros(VOCABULARY, width))
        # Queries and keys start alike, so that the pointer first finds similar moments.
        self.pointer = nn.Parameter(_normal(POINTER, width).repeat(2, 1))
        self.sentinel = nn.Parameter(torch.zeros(1, width))

    def forward(
        self, state: Tensor, passages: Passages, cache: KeyValueCache | None
    ) -> tuple[Tensor, Tensor]:
        """The state for the next field, and this field's log probabilities."""
        count, dtype = state.shape[1], state.dtype
        if self.field:
            known = [passages.triples[..., self.field - 1]]
            known += [VOCABULARY + _intervals(passages)] if self.field == 1 else []
            x = state + _look_up(torch.stack(known, -1)[:, -count:], self.table)
            state = _normed(x + self.down(self.up(_normed(x, dtype)).relu().square()), dtype)

        queries, keys = linear(state, self.pointer).chunk(2, -1)
        keys = cache.extend((self.field, "keys"), keys) if cache else keys
        tokens = self.tokens_so_far(passages.triples[:, -count:, self.field], cache, dtype)
        pointed, _ = unnormalised_attention(queries * POINTER**-0.5, keys, tokens, least_age=1)
        # The sentinel's attention weight goes to the softmax (Merity et al. 2017).
        sentinel = (state * self.sentinel).sum(-1, keepdim=True) + 7
        own = linear(state, self.logits).float().softmax(-1)
        mixed = pointed.float() + sentinel.clamp(-LARGEST_SCORE, LARGEST_SCORE).exp() * (
            own + 1e-12
        )
        return state, mixed.log() - mixed.sum(-1, keepdim=True).log()

    def tokens_so_far(
        self, newest: Tensor, cache: KeyValueCache | None, dtype: torch.dtype
    ) -> Tensor:
        """The pointer's values. A sampler calls this again once it has drawn the newest token."""
        values = one_hot(newest, VOCABULARY, dtype)
        return cache.extend((self.field, "values"), values) if cache else values


class Network(nn.Module):
    def __init__(self, heads: int, depth: int) -> None:
        super().__init__()
        self.heads, self.depth = heads, depth
        self.cues: Any = nn.Module()
        self.cues.table = _normal(6 * VOCABULARY + 1, HEAD * heads, 0.05)
        for number in range(depth):
            self.add_module(f"block{number}", Block(heads))
        for field in range(FIELDS):
            self.add_module(f"field{field}", FieldHead(field, HEAD * heads))

    def head(self, field: int) -> FieldHead:
        return getattr(self, f"field{field}")

    def forward(
        self,
        passages: Passages,
        dtype: torch.dtype = torch.float32,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        """Log probabilities, (row, note, field, token). Each row must start with a new window."""
        state, fields = self.states(passages, passages.first.shape[1], dtype, cache), []
        for field in range(FIELDS):
            state, log_probs = self.head(field)(state, passages, cache)
            fields.append(log_probs)
        if cache:
            cache.length += passages.first.shape[1]
        return torch.stack(fields, 2)

    def nll(
        self,
        passages: Passages,
        dtype: torch.dtype = torch.float32,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        """(row, note, field)."""
        return token_nll(self(passages, dtype, cache), passages.triples)

    def read(self, passages: Passages, room: int) -> KeyValueCache:
        """A cache that holds these rows, with room for so many more notes."""
        cache = KeyValueCache(passages.first.shape[1] + room)
        if passages.first.numel():
            self(passages, cache=cache)
        return cache

    def states(
        self, passages: Passages, count: int, dtype: torch.dtype, cache: KeyValueCache | None
    ) -> Tensor:
        """What is known before each of the last `count` notes. Earlier ones are in the cache."""
        x = _look_up(_cues(passages)[:, -count:], self.cues.table)
        rotation = _rotation(cache.length if cache else 0, passages.onsets[:, -count:])
        for name in (f"block{number}" for number in range(self.depth)):
            x = getattr(self, name)(x, rotation, dtype, cache, name)
        return _normed(x, dtype)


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


def _rotated(x: Tensor, rotation: Tensor) -> Tensor:
    (a, b), (cos, sin) = x.chunk(2, -1), rotation
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def unnormalised_attention(
    queries: Tensor, keys: Tensor, values: Tensor, least_age: int
) -> tuple[Tensor, Tensor]:
    """Causal attention before its division: the weighted sum of values, and the sum of weights.

    The queries belong to the last notes. Taking them in blocks skips most of the masked scores,
    and on a CPU trains four times as fast as the fused kernel.
    """
    sums, totals, stop = [], [], keys.shape[-2] - queries.shape[-2]
    for block in queries.split(QUERIES_AT_ONCE, -2):
        stop += block.shape[-2]
        weights = (block @ keys[..., :stop, :].mT).float().clamp(max=LARGEST_SCORE).exp()
        places = torch.arange(stop, device=keys.device)
        too_new = places[-block.shape[-2] :, None] - places < least_age
        weights = weights.masked_fill(too_new, 0).to(values.dtype)
        sums.append(weights @ values[..., :stop, :])
        totals.append(weights.float().sum(-1, keepdim=True))
    return torch.cat(sums, -2), torch.cat(totals, -2)


def _normed(x: Tensor, dtype: torch.dtype) -> Tensor:
    return rms_norm(x.float(), x.shape[-1:], eps=1e-6).to(dtype)


def _look_up(rows: Tensor, table: Tensor) -> Tensor:
    """Tables are stored small and scaled up, which makes them learn faster at the same rate."""
    return 8 * embedding(rows, table).sum(2)
