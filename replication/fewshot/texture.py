"""Where in the bar each part of the examples plays, how high, how long and how much.

The network attends most to what it has just written, so a piece drifts: a bass falls silent, or
both hands climb. These counts are a second, much simpler model, which draws it back.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from replication.fewshot.tracker import FIELDS, Tracker
from replication.music.encodings.parts import (
    DURATION,
    LENGTHS,
    PITCH,
    PITCHED_SLOTS,
    SLOT,
    TICK,
    TICKS,
    Encoded,
)

# What each count weighs beside the network's log probabilities. No test music had a say in these.
REGISTER, RHYTHM, DENSITY = 1.0, 0.5, 2.0
MEMORY, SLACK = 16 * TICKS, 4  # density is judged over so many ticks, give or take so many notes
SPREAD = 2.5  # tokens, so that the counts say how high a note is and not which
PRIOR = 4  # notes: how much the whole part counts for at each place
USUAL = 0.5  # tokens at least this likely beside the likeliest are left to the network
RAREST = 0.003  # the least probability, which keeps everything possible
LARGEST_CHORD = 8  # larger ones are counted as this
TOKENS, SLOTS = np.arange(128), FIELDS[-1]
NEARBY = np.exp(-0.5 * ((TOKENS[:, None] - TOKENS) / SPREAD) ** 2)


class Placed(NamedTuple):
    """The notes of one part of one song."""

    events: np.ndarray
    places: np.ndarray  # in ticks from the bar line, or -1 in a bar of another length
    bars: np.ndarray  # the lengths of the bars that count, in ticks

    @property
    def depths(self) -> np.ndarray:
        """For each note, how many of its chord are lower."""
        ticks = self.events[:, TICK]
        return np.arange(len(ticks)) - np.searchsorted(ticks, ticks)


def placed_parts(song: Encoded, bar: int, while_playing: bool) -> dict[int, Placed]:
    """By slot, for a piece whose bars last so many ticks. In free time, that is 0.

    Silent bars do not count, and with `while_playing` nor do those in which that part is silent.
    """
    ticks, slots = song.events[:, TICK], song.events[:, SLOT]
    distinct, which = np.unique(ticks, return_inverse=True)
    numbers = np.array([song.bars.number(tick / TICKS) for tick in distinct.tolist()])
    played, which = np.unique(numbers[which], return_inverse=True)
    lines, ends = np.array([[song.line(n), song.line(n + 1)] for n in played.tolist()]).T
    fits = (ends - lines == bar) & bool(song.signatures)
    places = np.where(fits[which], (ticks - lines[which]).clip(0, bar - 1), -1)
    parts, lengths = {}, ends - lines
    for slot in np.unique(slots).tolist():
        own = slots == slot
        counted = lengths[np.unique(which[own])] if while_playing else lengths
        parts[slot] = Placed(song.events[own], places[own], counted)
    return parts


class Texture:
    """`parts` has, for each slot that is written, the examples' parts that stand for it."""

    def __init__(self, parts: Mapping[int, Sequence[Placed]], bar: int) -> None:
        self.bar = bar
        self.registers, self.durations = dict[int, np.ndarray](), dict[int, np.ndarray]()
        # The chance that a part plays at a place, and that a chord of each size there grows.
        self.starts = np.zeros((bar, SLOTS))
        self.grows = np.zeros((bar, SLOTS, LARGEST_CHORD))
        self.rates = np.zeros(SLOTS)  # notes to a tick
        for slot, own in parts.items():
            self.rates[slot] = np.mean([len(x.events) / x.bars.sum() for x in own])
            pitch, duration = np.concatenate([x.events for x in own]).T[[PITCH, DURATION]]
            lengths = np.bincount(duration, minlength=len(TOKENS)) @ NEARBY
            self.durations[slot] = _log_odds(lengths[: len(LENGTHS)])
            place = np.concatenate([x.places for x in own])
            depth = np.concatenate([x.depths for x in own]).clip(max=LARGEST_CHORD)
            self.registers[slot] = _registers(pitch, place, depth, bar, slot < PITCHED_SLOTS)
            counts = _counts((place, depth), (bar + 1, LARGEST_CHORD + 1))
            self.starts[:, slot] = counts[:-1, 0] / max(sum(np.sum(x.bars == bar) for x in own), 1)
            smoothed = counts[:-1] + counts.sum(0) / counts[:, 0].sum()
            self.grows[:, slot] = smoothed[:, 1:] / smoothed[:, :-1].clip(1e-9)

    def pitch(self, tracker: Tracker) -> np.ndarray:
        place = tracker.tick - tracker.line if self._fits(tracker) else -1
        in_chord = tracker.voices[tracker.slot].tick == tracker.tick
        return REGISTER * self.registers[tracker.slot][place, int(in_chord)]

    def next_note(self, tracker: Tracker, after_given: bool) -> np.ndarray:
        """Scores for (advance, slot), as if each part in turn tossed a coin at each tick."""
        # A last bar is like no other.
        if not (self._fits(tracker) and self.starts.any()) or tracker.bar == tracker.brief.last_bar:
            return np.zeros((len(TOKENS), SLOTS))
        place, slot = tracker.tick - tracker.line, tracker.slot
        chances = self.starts[(place + TOKENS) % self.bar]
        if not after_given:
            size = min(tracker.voices[slot].chord, LARGEST_CHORD)
            chances[0, :slot], chances[0, slot] = 0, self.grows[place, slot, size - 1]
        passes = np.log1p(-chances.clip(max=1 - RAREST))
        reached = passes.cumsum().reshape(passes.shape) - passes
        scores = reached + np.log(chances + RAREST)
        # A given note comes for certain, if no other does before it.
        if (given := tracker.next_given) and (wait := given[TICK] - tracker.tick) < len(TOKENS):
            scores[wait] = reached[wait, 0]
        return RHYTHM * scores

    def _fits(self, tracker: Tracker) -> bool:
        return tracker.next_line - tracker.line == self.bar


class Density:
    """Follows one piece from the tick `start`, and compares its recent notes with `rates`."""

    def __init__(self, rates: np.ndarray, start: int) -> None:
        self.rates, self.tick = rates, start
        self.written, self.expected = np.zeros(SLOTS), np.zeros(SLOTS)

    def next_note(self, tick: int) -> np.ndarray:
        """For (advance, slot). Too many notes favour long waits, and too few favour that part."""
        kept, self.tick = np.exp(min(self.tick - tick, 0) / MEMORY), max(self.tick, tick)
        self.written *= kept
        self.expected = kept * self.expected + (1 - kept) * MEMORY * self.rates
        surplus = np.log((self.written + SLACK) / (self.expected + SLACK))
        overall = np.log((self.written.sum() + 4 * SLACK) / (self.expected.sum() + 4 * SLACK))
        return DENSITY * (overall * np.log1p(TOKENS)[:, None] + overall - surplus)


def _registers(
    pitch: np.ndarray, place: np.ndarray, depth: np.ndarray, bar: int, pitched: bool
) -> np.ndarray:
    """Log odds, (place, in a chord, pitch). Place -1 is anywhere."""
    counts = _counts((place, depth.clip(max=1), pitch), (bar + 1, 2, len(TOKENS)))
    counts[-1] = counts.sum(0)
    counts += PRIOR * counts[-1].sum(0) / len(pitch)
    return _log_odds(counts @ NEARBY if pitched else counts)


def _log_odds(counts: np.ndarray) -> np.ndarray:
    """Of each token against a usual one."""
    return np.log((counts / counts.max(-1, keepdims=True) / USUAL).clip(RAREST, 1))


def _counts(indices: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> np.ndarray:
    counts = np.zeros(shape)
    np.add.at(counts, indices, 1)
    return counts
