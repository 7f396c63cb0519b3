"""One piece while it is written: which tokens may come next, and the notes so far."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from replication.fewshot.records import LOOK_AHEAD, REST, Record, follow
from replication.fewshot.rules import LEAST_ODDS, Habits, Rules
from replication.fewshot.texture import TOKENS
from replication.fewshot.tracker import FIELDS, LONGEST_ADVANCE, NEVER, Brief, Event, Tracker
from replication.music.copying import Copies
from replication.music.encodings.parts import PEDAL_SLOT, REST_SLOT, TICK, TICKS

LONG_WAIT = 4 * TICKS  # the advance that leads to a rest


@dataclass(frozen=True)
class Task:
    """New notes for the `free` slots, from the tick `start` until `stop`."""

    brief: Brief
    free: Collection[int]
    start: int
    stop: int = NEVER
    notes: int = NEVER  # the most to write
    before: list[Event] = field(default_factory=list)  # the notes that lead up to the start
    at_once: bool = False  # whether a note must fall on the start
    loops: bool = False  # whether its own first notes come again at the stop


class Draft:
    """The order of notes and those that are given always hold. `habits` turns the rules on."""

    def __init__(
        self,
        task: Task,
        rng: np.random.Generator,
        temperature: float,
        habits: Habits | None,
        copies: Copies | None,
    ) -> None:
        self.task, self.rng, self.temperature = task, rng, temperature
        self.given, bars = list(task.brief.given), task.brief.bars
        first = task.before[0][TICK] if task.before else task.start
        line = min(round(bars.start(bars.number(first / TICKS)) * TICKS), first)
        self.tracker = Tracker(replace(task.brief, given=self.given), line)
        self.records: list[Record] = follow(self.tracker, task.before)
        self.known: Event | None = task.before[-1][2:] if task.before else REST
        self.rules = habits and Rules(
            habits, copies, self.tracker, range(task.start, task.stop + 1)
        )
        self.free = np.isin(np.arange(FIELDS[-1]), list(task.free))
        self.events: list[list[int]] = []
        self.count, self.done, self.tokens = 0, False, list[int]()

    def choose(self, log_probs: np.ndarray) -> int:
        """The next token, which the tracker is then told."""
        tracker, field = self.tracker, len(self.tokens)
        if self.known and field < len(self.known):
            token = self.known[field]
        else:
            allowed, scores = self._options(field)
            logits = np.where(allowed, log_probs + scores, -np.inf).astype(np.float64)
            token = draw(logits, self.rng, self.temperature, LEAST_ODDS if self.rules else 0)
        self.tokens.append(token)
        if field == 2:
            self._sound()
        elif field == 4:
            tracker.move(*self.tokens[3:])
            given = tracker.next_given
            self.known = given[2:] if given and tracker.is_given else None
            self.known = REST if tracker.slot == REST_SLOT else self.known
            self.done = tracker.tick >= self.task.stop or self.count >= self.task.notes
            self.tokens = []
        return token

    def _sound(self) -> None:
        tracker, task = self.tracker, self.task
        if not self.known:
            self.events.append([tracker.tick, tracker.slot, *self.tokens])
            self.count += tracker.slot != PEDAL_SLOT
            if self.rules:
                self.rules.follow(self.tokens[0])
            if task.loops and len(self.given) < LOOK_AHEAD:
                self.given.append([tracker.tick + task.stop - task.start, *self.events[-1][1:]])
        self.guesses = tracker.sound(*self.tokens)
        if self.rules:
            self.leanings = self.rules.leanings(after_given=bool(self.known))

    def _options(self, field: int) -> tuple[np.ndarray, np.ndarray | int]:
        """A mask over the field's tokens, and what the rules add to them."""
        tracker, rules, tokens = self.tracker, self.rules, TOKENS[: FIELDS[field]]
        if field == 0:
            voice = tracker.voices[tracker.slot]
            lowest = voice.pitch + 1 if voice.tick == tracker.tick else 0
            allowed = tokens == 0 if tracker.slot == PEDAL_SLOT else tokens >= lowest
            return allowed, rules.pitch() if rules else 0
        if field == 1:
            return tokens > 0, rules.duration() if rules else 0
        if field == 2:
            return tokens >= 0, rules.habits.velocities if rules else 0
        if field == 3:
            slots = self._on_this_tick()
            scores = rules.advance(slots, self.leanings) if rules else 0
            return self._advances(bool(slots.any())), scores
        advance = self.tokens[3]
        return self._slots(advance), rules.slot(advance, self.leanings) if rules else 0

    def _advances(self, can_stay: bool) -> np.ndarray:
        tick, given, task = self.tracker.tick, self.tracker.next_given, self.task
        least = max(task.start - tick, int(not can_stay))
        if least > LONGEST_ADVANCE:
            return TOKENS == LONG_WAIT
        most = min(given[TICK] - tick, LONGEST_ADVANCE) if given else LONGEST_ADVANCE
        most = min(least, most) if task.at_once and not self.events else most
        return (min(least, most) <= TOKENS) & (most >= TOKENS)

    def _slots(self, advance: int) -> np.ndarray:
        slots, given = TOKENS[: FIELDS[-1]], self.tracker.next_given
        tick = self.tracker.tick + advance
        if given and given[TICK] == tick:
            return slots == given[1]
        if not self.task.start <= tick < self.task.stop:
            return slots == REST_SLOT
        if not advance:
            return self._on_this_tick()
        return self.free | (slots == REST_SLOT) & (advance == LONG_WAIT)

    def _on_this_tick(self) -> np.ndarray:
        """The slots that could follow at once: given notes come first, then slots in order."""
        if self.known:
            return self.free
        slot = self.tracker.slot
        is_full = slot == PEDAL_SLOT or self.tokens[0] == TOKENS[-1]
        return self.free & (TOKENS[: FIELDS[-1]] >= slot + is_full)


def draw(
    logits: np.ndarray, rng: np.random.Generator, temperature: float, least_odds: float
) -> int:
    """Never a token whose odds against the likeliest are under `least_odds`."""
    odds = np.exp((logits - logits.max()) / temperature)
    bounds = np.cumsum(odds * (odds >= least_odds))
    return int(bounds.searchsorted(rng.random() * bounds[-1], side="right"))
