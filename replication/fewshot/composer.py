"""Carries out a plan in a style: from songs to the network's events, and back."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched

import numpy as np

from replication.fewshot.draft import Draft, Task
from replication.fewshot.endings import closed
from replication.fewshot.network import Network
from replication.fewshot.plans import Plan
from replication.fewshot.records import LOOK_AHEAD, RELATION, WIDTH, given_first, window
from replication.fewshot.rules import Habits
from replication.fewshot.style import Player, Style, shown
from replication.fewshot.tracker import NEVER, OTHER_PIECE, SAME_PIECE, UNTOLD, Brief
from replication.fewshot.writing import KEPT, SHOWN, write
from replication.learning.randomness import generator
from replication.music.bars import Bars
from replication.music.copying import Copies
from replication.music.encodings import parts
from replication.music.encodings.parts import PITCH, PITCHED_SLOTS, SLOT, TICK, TICKS
from replication.music.keys import Key
from replication.music.song import DRUMS, PEDAL, Song
from replication.music.tempo import Tempi

AT_ONCE = 16  # samples
LEADING_UP = 1000  # notes of the user's music that are followed, for their echoes
FOLLOWING = 96  # notes after a rewritten span that the network is shown
NEARBY = 16 * TICKS  # on each side of such a span: the user's music whose habits it takes


class Composer:
    """`own` is the user's song, if the plan has one. Without examples, `style` is made of it."""

    def __init__(self, network: Network, style: Style, plan: Plan, own: Song | None = None) -> None:
        self.network, self.plan = network, plan
        self.shift = plan.written_in.shift_to(Key())
        self.examples = style.encoded(plan.written_in, self.shift)
        self.is_own_style = style.lead is own
        self.players = [*plan.kept, *plan.added]
        self.slots = _slots(self.players, plan)
        self.parts = dict(zip(self.slots, self.players, strict=True))
        self.user = self._encoded(replace(own, signatures=plan.signatures)) if own else None
        self.task = self._task()
        pitched = [x.events[x.events[:, SLOT] < PITCHED_SLOTS, PITCH] for x in self.examples]
        self.copies = Copies(pitched)

    def compose(
        self, seed: int, samples: int = 1, temperature: float = 1.0, rules: bool = True
    ) -> Iterator[Song]:
        """The new notes of each sample. Their parts are `players`."""
        plan = self.plan
        habits = self._habits() if rules else None
        for numbers in batched(range(samples), AT_ONCE):
            drafts = [
                Draft(
                    self.task,
                    generator(seed, "generate", number),
                    temperature,
                    habits,
                    None if self.is_own_style else self.copies.fresh(),
                )
                for number in numbers
            ]
            relation = SAME_PIECE if self.is_own_style else UNTOLD if self.user else OTHER_PIECE
            write(self.network, drafts, lambda stretch: self._context(seed, stretch), relation)
            for draft in drafts:
                song = self.song(np.array(draft.events))
                yield (
                    closed(song, plan.key, plan.start, plan.stop) if rules and plan.closes else song
                )

    def longest_copy(self, song: Song) -> int:
        return int(self.copies.lengths(song.pitched.pitch).max(initial=0))

    def _habits(self) -> Habits:
        plan, bars, user = self.plan, self.task.brief.bars, self.user
        heights = {slot: self.parts[slot].height + self.shift for slot in self.task.free}
        bar = round(bars.signature(bars.number(plan.start)).bar * TICKS) if plan.signatures else 0
        if not (user and plan.is_inside):
            return Habits.of(self.examples, heights, bar, user)
        # A quiet verse must not get the drums of the chorus.
        ticks, slots = user.events[:, TICK], user.events[:, SLOT]
        near = (self.task.start - NEARBY <= ticks) & (ticks < self.task.stop + NEARBY)
        user = replace(user, events=user.events[near | ~np.isin(slots, slots[near])])
        return Habits.of([user] if self.is_own_style else self.examples, heights, bar, user)

    def _encoded(self, own: Song) -> parts.Encoded:
        slots = {x.number: slot for x, slot in zip(self.plan.kept, self.slots, strict=False)}
        drums = {n: parts.DRUM_SLOT for n, x in enumerate(own.parts) if x.program == DRUMS}
        return parts.encode(
            own, self.plan.key, self.shift, {k: x for k, x in (drums | slots).items() if x >= 0}
        )

    def _task(self) -> Task:
        plan, bars = self.plan, Bars(self.plan.signatures)
        start, stop = round(plan.start * TICKS), round(min(plan.stop * TICKS, NEVER))
        free = [
            slot
            for n, slot in enumerate(self.slots)
            if slot >= 0 and (n >= len(plan.kept) or self.players[n].number in plan.rewritten)
        ]
        before, given = [], []
        first_bar, last_bar = (
            plan.first_bar,
            bars.number((stop - 1) / TICKS) if plan.closes else None,
        )
        programs = {slot: self.parts[slot].part.program for slot in free}
        if self.user:
            events, first_bar = self.user.events, self.user.first_bar
            stays = ~np.isin(events[:, SLOT], free)
            past = events[:, TICK] < start
            before = given_first(events[past][-LEADING_UP:], stays[past][-LEADING_UP:])[0]
            ahead = ~past & (stays | (events[:, TICK] >= stop))
            given = given_first(events[ahead], stays[ahead])[0]
            inside = events[ahead & (events[:, TICK] < stop), SLOT]
            programs |= {slot: self.user.programs[slot] for slot in np.unique(inside).tolist()}
            if plan.loops:
                first = events[events[:, TICK] >= self.user.line(first_bar)][:LOOK_AHEAD]
                given = (first + np.array([stop - self.user.line(first_bar), 0, 0, 0, 0])).tolist()
            elif plan.is_inside:
                last_bar = self.user.last_bar
        key = plan.key
        tonic = (key.tonic - key.scale) % 12
        brief = Brief(
            bars, bool(plan.signatures), programs, tonic, key.is_minor, first_bar, last_bar, given
        )
        return Task(
            brief,
            free,
            start,
            stop,
            plan.notes or NEVER,
            before,
            not plan.is_inside,
            plan.loops and not self.user,
        )

    def _context(self, seed: int, stretch: int) -> np.ndarray:
        """Windows of the examples, and the user's music that the new notes must lead into."""
        after, user = [], self.user
        if user and (first := int(np.searchsorted(user.events[:, TICK], self.task.stop))) < len(
            user.events
        ):
            after = [window(user, first, min(first + FOLLOWING, len(user.events)))[:FOLLOWING]]
            after[0][:, RELATION] = SAME_PIECE if self.is_own_style else UNTOLD
        songs = self.examples
        if user and self.is_own_style:
            # The notes that are to go must not be shown, or they would come back.
            ticks = user.events[:, TICK]
            gone = (
                np.isin(user.events[:, SLOT], list(self.task.free))
                & (self.task.start <= ticks)
                & (ticks < self.task.stop)
            )
            songs = (
                [replace(user, events=user.events[~gone])]
                if len(user.events) - gone.sum() > KEPT
                else []
            )
        room = SHOWN - sum(map(len, after))
        windows = shown(songs, generator(seed, "examples", stretch), room) if songs else []
        return np.concatenate(windows + after) if windows + after else np.zeros((0, WIDTH), int)

    def song(self, events: np.ndarray) -> Song:
        plan = self.plan
        shift = plan.written_in.shift_to(plan.key) - self.shift
        notes = parts.decode(events, shift, {slot: x.velocity for slot, x in self.parts.items()})
        numbers = np.zeros(parts.REST_SLOT, np.int64)
        numbers[[slot for slot in self.slots if slot >= 0]] = [
            n for n, slot in enumerate(self.slots) if slot >= 0
        ]
        duration = np.minimum(notes.duration, max(plan.stop, self.task.stop / TICKS) - notes.onset)
        notes = replace(notes, duration=duration, track=numbers[notes.track])
        tempi = Tempi.steady(plan.seconds_per_quarter)
        return Song(
            notes, tuple(x.part for x in self.players), plan.signatures, tempi, plan.key.sharps
        )


def _slots(players: list[Player], plan: Plan) -> list[int]:
    """For each player. Of too many pitched ones, the user's that only play on get -1."""
    pitched = [n for n, x in enumerate(players) if x.part.program < DRUMS]
    pitched.sort(key=lambda n: n < len(plan.kept) and players[n].number not in plan.rewritten)
    in_order = sorted(pitched[:PITCHED_SLOTS], key=lambda n: -players[n].height)
    fixed = {DRUMS: parts.DRUM_SLOT, PEDAL: parts.PEDAL_SLOT}
    return [
        in_order.index(n) if n in in_order else fixed.get(x.part.program, -1)
        for n, x in enumerate(players)
    ]
