"""Has the network write several drafts side by side, which costs little more than one."""

from collections.abc import Callable, Sequence

import numpy as np

from replication.fewshot.draft import Draft
from replication.fewshot.network import Network
from replication.fewshot.records import OPENS, RELATION, as_passages, record
from replication.fewshot.tracker import FIELDS
from replication.learning.cache import KeyValueCache

# The network was trained on rows of 640 notes: examples, the piece so far, and a new stretch.
ROW, SHOWN, KEPT = 640, 288, 128


def write(
    network: Network, drafts: Sequence[Draft], context: Callable[[int], np.ndarray], relation: int
) -> None:
    """`context(n)` gives the records shown before stretch `n`, so that all examples get used."""
    stretch = 0
    while drafts := [draft for draft in drafts if not draft.done]:
        cache = network.read(as_passages(context(stretch)[None]), ROW - SHOWN).repeated(len(drafts))
        shown = cache.length
        so_far = np.array([draft.records[-KEPT:] for draft in drafts])
        if so_far.size:
            so_far[..., RELATION], so_far[:, 0, OPENS] = relation, 1
            network.read_into(cache, as_passages(so_far))
        while cache.length < cache.capacity and not all(draft.done for draft in drafts):
            _write_note(network, drafts, cache, relation, cache.length - shown)
        stretch += 1


def _write_note(
    network: Network, drafts: Sequence[Draft], cache: KeyValueCache, relation: int, depth: int
) -> None:
    """A finished draft repeats its last record, to keep its row in step with the others."""
    active = [(row, draft) for row, draft in enumerate(drafts) if not draft.done]
    records = np.array([[x.records[-1] if x.done else _next_record(x)] for x in drafts])
    records[..., RELATION] = relation
    note = as_passages(records, depth)  # its tokens and echoes are views of the records
    state = network.states(note, cache)
    for field in range(len(FIELDS)):
        state, log_probs = network.predict(field, state, note, cache)
        for row, draft in active:
            note.tokens[row, 0, field] = draft.choose(log_probs[row, 0])
            if field == 2:
                note.echoes[row, 0, 3:, -1] = draft.guesses
        network.remember(field, note.tokens[..., field], cache)
    cache.length += 1
    for row, draft in active:
        draft.records.append(records[row, 0].tolist())
        del draft.records[:-KEPT]


def _next_record(draft: Draft) -> list[int]:
    tracker = draft.tracker
    found = record(tracker, tracker.cues(), [*tracker.guesses(), -1, -1], [0] * len(FIELDS))
    found[OPENS] = int(not draft.records)
    return found
