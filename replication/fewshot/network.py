"""A Transformer that learns a style by reading examples of it, with no gradient step.

It takes one position per note, and predicts the note's tokens in turn. Each prediction mixes a
softmax with a pointer to the notes read so far. It runs on NumPy or PyTorch; see `arrays.py`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from replication.fewshot.arrays import NUMPY, Operations
from replication.learning.cache import Array, KeyValueCache

PITCHES = 128
HEAD, POINTER = 48, 32  # widths
LARGEST_SCORE = 40  # so that its exponential is finite
QUERIES_AT_ONCE = 136
# Rotary embedding: a third of each head rotates by note, a third by time, and a third not at all.
RATES = HEAD // 6
SLOWING_BY_NOTE, SHORTEST_TURN = 2.4, 12


@dataclass(frozen=True)
class Size:
    """A checkpoint's `network`. The defaults suit notes as triples."""

    heads: int
    depth: int
    fields: Sequence[int] = (PITCHES,) * 3  # how many values each of a note's tokens has
    cues: int = 6 * PITCHES + 1  # rows of the input table
    echoes: int = 0  # suggestions for each token

    @property
    def width(self) -> int:
        return HEAD * self.heads

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the weights. The optimiser trains those called `hidden` with Muon."""
        width, matches = self.width, self.echoes and 2**self.echoes
        shapes: dict[str, tuple[int, ...]] = {"cues.table": (self.cues, width)}
        for block in (f"block{number}" for number in range(self.depth)):
            shapes |= {f"{block}.{x}.hidden": (width, width) for x in ("q", "k", "v", "mix")}
            shapes |= {f"{block}.up.hidden": (4 * width, width), f"{block}.smear": (self.heads,)}
            shapes |= {f"{block}.down.hidden": (width, 4 * width)}
            shapes |= {f"{block}.bonus": (self.heads, width)} if self.echoes else {}
        for number, values in enumerate(self.fields):
            rows = {"logits": values, "pointer": 2 * POINTER, "sentinel": 1, "gates": self.echoes}
            rows["bonus"] = min(self.echoes, 1)
            if number:
                rows["table"] = self.fields[number - 1] + PITCHES * (number == 1) + matches
                rows["up.hidden"] = 2 * width
                shapes[f"field{number}.down.hidden"] = width, 2 * width
            elif self.echoes:
                rows["intervals"] = PITCHES
            shapes |= {f"field{number}.{x}": (count, width) for x, count in rows.items() if count}
        return shapes


class Passages(NamedTuple):
    """Rows of notes. A row is several windows of music, one after another."""

    tokens: Array  # (row, note, field); the first is the pitch
    cues: Array  # (row, note, cue): what is known before the note, as rows of the input table
    times: Array  # (row, note)
    anchors: Array  # (row, note): the pitch that intervals count from, or -1
    echoes: Array = None  # (row, note, field, echo): tokens that are likely here, or -1
    depths: Array = None  # (row, note): how many notes of its own window come before it


# For each query: a bonus for the scores of keys in other windows, and the age past which they are.
# Learnt, it lets a head look only at the examples, or not at all.
type Others = tuple[Array, Array] | None


class Network:
    def __init__(self, size: Size, weights: Mapping[str, Array], ops: Operations = NUMPY) -> None:
        self.size, self.weights, self.ops, self.xp = size, weights, ops, ops.xp

    def __call__(self, passages: Passages, cache: KeyValueCache | None = None) -> list[Array]:
        """For each field, log probabilities (row, note, token). Earlier notes are in the cache."""
        state, fields = self.states(passages, cache), []
        for field in range(len(self.size.fields)):
            state, log_probs = self.predict(field, state, passages, cache)
            fields.append(log_probs)
        if cache:
            cache.length += passages.times.shape[1]
        return fields

    def read(self, passages: Passages, room: int) -> KeyValueCache:
        """A cache that holds these rows, with room for so many more notes."""
        cache = KeyValueCache(passages.times.shape[1] + room)
        if passages.times.shape[1]:
            self.read_into(cache, passages)
        return cache

    def read_into(self, cache: KeyValueCache, passages: Passages) -> None:
        state = self.states(passages, cache)
        for field in range(len(self.size.fields)):
            state = self._pointer(field, state, passages, cache)[0]
        cache.length += passages.times.shape[1]

    def states(self, passages: Passages, cache: KeyValueCache | None) -> Array:
        """What is known before each note, (row, note, width)."""
        x = self._look_up(passages.cues, "cues.table")
        rotation = self._rotation(cache.length if cache else 0, passages.times)
        for block in (f"block{number}" for number in range(self.size.depth)):
            x = x + self._attention(block, self._normed(x), rotation, passages.depths, cache)
            x = x + self._feed_forward(block, x)
        return self._normed(x)

    def predict(
        self, field: int, state: Array, passages: Passages, cache: KeyValueCache | None
    ) -> tuple[Array, Array]:
        """The state for the next field, and this field's log probabilities."""
        ops, xp, name = self.ops, self.xp, f"field{field}"
        state, queries, keys, tokens = self._pointer(field, state, passages, cache)
        logits = ops.float32(self._linear(state, f"{name}.logits"))
        if self.size.echoes:
            gates = self._linear(state, f"{name}.gates")[..., None]
            logits = logits + (gates * self._one_hot(passages.echoes[:, :, field], field)).sum(-2)
        if self.size.echoes and not field:
            every = intervals(self._count(PITCHES, state), passages.anchors[..., None])
            logits = logits + ops.gather(self._linear(state, f"{name}.intervals"), every)
        others = None
        if self.size.echoes:
            others = self._linear(state, f"{name}.bonus"), passages.depths[..., None]
        pointed, _ = self.unnormalised_attention(queries * POINTER**-0.5, keys, tokens, 1, others)
        # The sentinel's attention weight goes to the softmax (Merity et al. 2017).
        sentinel = (state * self.weights[f"{name}.sentinel"]).sum(-1)[..., None] + 7
        weight = xp.exp(sentinel.clip(-LARGEST_SCORE, LARGEST_SCORE))
        mixed = ops.float32(pointed) + weight * (ops.softmax(logits) + 1e-12)
        return state, xp.log(mixed) - xp.log(mixed.sum(-1))[..., None]

    def remember(self, field: int, tokens: Array, cache: KeyValueCache | None) -> Array:
        """The pointer's values. A sampler calls this again once it has drawn the newest token."""
        values = self._one_hot(tokens, field)
        return cache.extend((field, "values"), values) if cache else values

    def unnormalised_attention(
        self, queries: Array, keys: Array, values: Array, least_age: int, others: Others = None
    ) -> tuple[Array, Array]:
        """Causal attention before its division: the weighted sum of values, and the sum of weights.

        The queries belong to the last notes. Taking them in blocks skips most of the masked scores,
        and on a CPU trains four times as fast as the fused kernel.
        """
        ops, xp, count = self.ops, self.xp, queries.shape[-2]
        sums, totals = [], []
        for start in range(0, count, QUERIES_AT_ONCE):
            own = slice(start, start + QUERIES_AT_ONCE)
            first, last = (keys.shape[-2] - count + x for x in own.indices(count)[:2])
            # A single query needs no mask.
            stop = last - least_age * (count == 1)
            scores = ops.float32(queries[..., own, :] @ keys[..., :stop, :].mT)
            places = self._count(last, keys)
            ages = places[first:, None] - places[:stop]
            if others:
                scores = scores + others[0][..., own, :] * (ages > others[1][..., own, :])
            weights = xp.exp(scores.clip(max=LARGEST_SCORE))
            weights = ops.lowered(xp.where(ages < least_age, 0, weights) if count > 1 else weights)
            sums.append(weights @ values[..., :stop, :])
            totals.append(ops.float32(weights).sum(-1)[..., None])
        return (xp.concat(sums, -2), xp.concat(totals, -2)) if sums[1:] else (sums[0], totals[0])

    def _attention(
        self, name: str, x: Array, rotation: Array, depths: Array, cache: KeyValueCache | None
    ) -> Array:
        ops, xp, heads = self.ops, self.xp, (*x.shape[:2], -1, HEAD)
        query, key, value = (self._linear(x, f"{name}.{n}.hidden").reshape(heads) for n in "qkv")
        # A key that partly describes the note before lets one layer ask what came next last time.
        before = cache.entries.get(name) if cache else None
        before = xp.zeros_like(key[:, :1]) if before is None else before
        if cache:
            cache.entries[name] = key[:, -1:]
        own = 1 / (1 + xp.exp(self.weights[f"{name}.smear"][:, None]))
        key = own * key + (1 - own) * xp.concat([before, key[:, :-1]], 1)

        query, key = (self._rotated(ops.rms_norm(part), *rotation) for part in (query, key))
        query, key, value = (ops.lowered(part).swapaxes(1, 2) for part in (query, key, value))
        if cache:
            key, value = cache.extend((name, "keys"), key), cache.extend((name, "values"), value)
        others = None
        if self.size.echoes:
            others = self._linear(x, f"{name}.bonus").mT[..., None], depths[:, None, :, None]
        mixed, total = self.unnormalised_attention(
            query * (1.5 * HEAD**-0.5), key, value, 0, others
        )
        mixed = ops.lowered(mixed / total).swapaxes(1, 2).reshape(x.shape)
        return self._linear(mixed, f"{name}.mix.hidden")

    def _feed_forward(self, name: str, x: Array) -> Array:
        hidden = self._linear(self._normed(x), f"{name}.up.hidden")
        return self._linear(hidden * hidden * (hidden > 0), f"{name}.down.hidden")

    def _pointer(
        self, field: int, state: Array, passages: Passages, cache: KeyValueCache | None
    ) -> tuple[Array, Array, Array, Array]:
        """The state once the field before is known, and the pointer's queries, keys and values."""
        name = f"field{field}"
        if field:
            x = state + self._look_up(self._known(field - 1, passages), f"{name}.table")
            state = self._normed(x + self._feed_forward(name, x))
        both = self._linear(state, f"{name}.pointer")
        queries, keys = both[..., :POINTER], both[..., POINTER:]
        keys = cache.extend((field, "keys"), keys) if cache else keys
        return state, queries, keys, self.remember(field, passages.tokens[..., field], cache)

    def _known(self, field: int, passages: Passages) -> Array:
        """Rows of a table: that field's token, a pitch's interval, and which echoes came true."""
        token, rows = passages.tokens[..., field], self.size.fields[field]
        known = [token]
        if not field:
            known.append(rows + intervals(token, passages.anchors))
            rows += PITCHES
        if self.size.echoes:
            bits = 2 ** self._count(self.size.echoes, token)
            known.append(rows + ((passages.echoes[:, :, field] == token[..., None]) * bits).sum(-1))
        return self.xp.stack(known, -1)

    def _rotation(self, read: int, times: Array) -> tuple[Array, Array]:
        """Cosines and signed sines, (row, note, 1, HEAD), for notes that follow `read` others."""
        xp, rates = self.xp, self._count(RATES, times)
        places = read + self._count(times.shape[1], times) + 0 * times
        turns = SHORTEST_TURN * 2**rates
        by_note = places[..., None] / SLOWING_BY_NOTE**rates
        by_time = times[..., None] % turns * (2 * math.pi / turns)
        angles = self.ops.float32(xp.concat([by_note, by_time, 0 * by_time], -1))[:, :, None]
        cos, sin = xp.cos(angles), xp.sin(angles)
        return xp.concat([cos, cos], -1), xp.concat([-sin, sin], -1)

    def _rotated(self, x: Array, cos: Array, sin: Array) -> Array:
        return x * cos + self.xp.concat([x[..., HEAD // 2 :], x[..., : HEAD // 2]], -1) * sin

    def _one_hot(self, tokens: Array, field: int) -> Array:
        return self.ops.lowered(tokens[..., None] == self._count(self.size.fields[field], tokens))

    def _count(self, stop: int, beside: Array) -> Array:
        return self.xp.arange(stop, device=beside.device)

    def _linear(self, x: Array, name: str) -> Array:
        return self.ops.linear(x, self.weights[name])

    def _normed(self, x: Array) -> Array:
        return self.ops.lowered(self.ops.rms_norm(x))

    def _look_up(self, rows: Array, name: str) -> Array:
        """Tables are stored small and scaled up, which makes them learn faster at the same rate."""
        return 8 * self.ops.embedding(rows, self.weights[name]).sum(2)


def intervals(pitches: Array, anchors: Array) -> Array:
    """Shifted to lie above 0, which stands for none."""
    return ((pitches - anchors).clip(-63, 63) + 64) * (anchors >= 0)
