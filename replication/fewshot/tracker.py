"""Follows music note by note, and works out what the network is told before each note.

A small network learns slowly to count bars, or to look up what a part played four bars ago, so it
is told. Training and writing both go through this class, and so see the same.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from replication.music.bars import LONGEST_BAR, Bars
from replication.music.encodings.parts import (
    DRUM_SLOT,
    LENGTHS,
    PITCHED_SLOTS,
    REST_SLOT,
    TICK,
    TICKS,
    USUAL_VELOCITY,
    VELOCITIES,
)

# A note is five tokens: its pitch, duration and velocity, the ticks until the next note, and that
# note's slot. A longer wait than the longest advance goes through rests.
FIELDS = 128, len(LENGTHS), VELOCITIES, 128, 16
LONGEST_ADVANCE = 5 * TICKS
LAGS = 1, 2, 4, 8, 16  # bars
ECHOES = len(LAGS) + 1  # for each field: the token so many bars back, and one plain guess
TIME_PER_BAR = 48  # for the rotary embedding, whose slowest turn then takes 32 bars
UNTOLD, SAME_PIECE, OTHER_PIECE = range(3)  # how a window relates to those before it in its row
PLACES = LONGEST_BAR * TICKS + 1
# How many values each cue has, in the order of `Tracker.cues`.
CUES = {
    **{"opens a window": 2, "relation": 3, "key": 24, "metre": 80, "parts": 13},
    **{f"slots {n}": 16 for n in range(4)},
    **{"bar": 34, "bars left": 26, "in bar": PLACES, "to bar line": PLACES, "in beat": 97},
    **{"last pitch": 256, "last duration": 128, "last advance": 128, "last slot": 16},
    **{"slot": 16, "program": 131, "family": 18, "in chord": 8, "since release": 50},
    **{"own pitch": 129, "own step": 49, "own duration": 128, "own velocity": VELOCITIES},
    **{"top": 128, "bass": 128, "top step": 25, "below top": 13, "next release": 98},
    **{f"sounding {n}": 16 for n in range(3)},
    **{f"run {lag}": 16 for lag in LAGS},
    **{"echo": 129, "is given": 2, "to given": 114},
    **{f"given {n}": 129 for n in range(3)},
}
NONE = (-1,) * len(FIELDS)
NEVER = 2**40
_LENGTHS = LENGTHS.tolist()
_RUNS = [0, 1, 2, 3, 3, *[4] * 4, *[5] * 8, *[6] * 16, 7]  # from a run's length to its cue
Event = Sequence[int]  # a row of `Encoded.events`


@dataclass(frozen=True)
class Brief:
    """What is settled about a stretch of music before it is written."""

    bars: Bars
    metred: bool
    programs: Mapping[int, int]  # of each slot that plays
    tonic: int
    minor: bool
    first_bar: int
    last_bar: int | None  # None if no ending is in sight
    given: Sequence[Event] = ()  # notes that are known ahead, in the order in which they come


@dataclass(slots=True)
class Voice:
    """What one part did last."""

    runs: list[int]  # for each lag, how many notes in a row were the same that many bars before
    pitch: int = -1
    step: int = 0
    duration: int = 0
    velocity: int = USUAL_VELOCITY
    tick: int = -NEVER
    release: int = -NEVER
    chord: int = 0  # notes at that tick
    below_top: int = 12


class Tracker:
    """Starts with a rest at `tick`. For each note, call `cues`, `sound` and `move` in turn."""

    def __init__(self, brief: Brief, tick: int) -> None:
        self.brief, self.tick, self.slot = brief, tick, REST_SLOT
        self.voices = [Voice([0] * len(LAGS)) for _ in range(REST_SLOT + 1)]
        self.played: dict[tuple[int, int, int, int], list[int]] = {}
        self.sounding: list[tuple[int, int]] = []  # the pitch and release of pitched notes
        self.last, self.passed = [0, 0, 0, REST_SLOT], 0
        slots = sum(1 << slot for slot in brief.programs)
        self.line_up = [
            sum(slot < PITCHED_SLOTS for slot in brief.programs),
            *(slots >> shift & 15 for shift in range(0, 16, 4)),
        ]
        self._enter_bar()

    @property
    def time(self) -> int:
        within = (self.tick - self.line) * TIME_PER_BAR // (self.next_line - self.line)
        return self.bar * TIME_PER_BAR + within

    @property
    def next_given(self) -> Event | None:
        return self.brief.given[self.passed] if self.passed < len(self.brief.given) else None

    @property
    def is_given(self) -> bool:
        return bool((x := self.next_given) and x[0] == self.tick and x[1] == self.slot)

    def cues(self) -> list[int]:
        """The values of `CUES`. It also sets `echoes`, the tokens here in earlier bars."""
        tick, slot, voice, brief = self.tick, self.slot, self.voices[self.slot], self.brief
        place, chord = tick - self.line, voice.chord if voice.tick == tick else 0
        self.key = self.bar, place, slot, chord
        self.echoes = [self.played.get((self.bar - lag, place, slot, chord), NONE) for lag in LAGS]
        runs = [
            _RUNS[min(run, 33)] + 8 * (echo is not NONE)
            for run, echo in zip(voice.runs, self.echoes, strict=True)
        ]
        pitches = [pitch for pitch, _ in self.sounding] or [0]
        classes = sum({1 << pitch % 12 for pitch, _ in self.sounding})
        is_given, program = self.is_given, brief.programs.get(slot, 130)
        ahead = brief.given[self.passed + is_given : self.passed + is_given + 3]
        wait = ahead[0][TICK] - tick if ahead else NEVER
        return [
            *self.in_this_bar,
            *((place, self.next_line - tick, place % self.beat) if brief.metred else (0, 0, 96)),
            *self.last,
            *(slot, program, program // 8 + (program > 128), min(chord, 7)),
            _within(tick - voice.release, 24) + (voice.pitch < 0),
            *(voice.pitch + 1, _within(voice.step, 24), voice.duration, voice.velocity),
            *(max(pitches), min(pitches), _within(self.voices[0].step, 12), voice.below_top),
            min(self._due(slot)[0] - tick, 97),
            *(classes & 15, classes >> 4 & 15, classes >> 8),
            *runs,
            self.echoes[runs.index(max(runs))][0] + 1,
            is_given,
            wait if wait <= 96 else min(93 + wait // TICKS, 112) + (not ahead),
            *[*(1 + event[2] * (event[1] < DRUM_SLOT) for event in ahead), 0, 0, 0][:3],
        ]

    def guesses(self) -> list[int]:
        """For the pitch, duration and velocity: the part's last."""
        voice = self.voices[self.slot]
        return [voice.pitch, voice.duration, voice.velocity]

    def sound(self, pitch: int, duration: int, velocity: int) -> list[int]:
        """Takes the note. Gives guesses for the advance and the slot: where a part is next free."""
        tick, slot, voice = self.tick, self.slot, self.voices[self.slot]
        self.passed += self.is_given
        self.tokens = self.played[self.key] = [pitch, duration, velocity]
        voice.runs = [
            run + 1 if echo[0] == pitch else 0
            for run, echo in zip(voice.runs, self.echoes, strict=True)
        ]
        voice.step = pitch - voice.pitch if voice.pitch >= 0 else 0
        voice.pitch, voice.duration, voice.velocity = pitch, duration, velocity
        voice.tick, voice.release, voice.chord = tick, tick + _LENGTHS[duration], self.key[3] + 1
        if slot < PITCHED_SLOTS:
            self.sounding.append((pitch, voice.release))
            voice.below_top = (self.voices[0].pitch - pitch) % 12
        due, whose = self._due()
        if (given := self.next_given) and given[TICK] <= due:
            due, whose = given[:2]
        return [due - tick, whose] if due - tick <= LONGEST_ADVANCE else [-1, -1]

    def move(self, advance: int, slot: int) -> None:
        self.tokens += advance, slot
        pitch, duration = self.tokens[:2]
        self.last = [pitch + 128 * (self.slot >= DRUM_SLOT), duration, advance, self.slot]
        self.tick, self.slot = self.tick + advance, slot
        if advance:
            self.sounding = [note for note in self.sounding if note[1] > self.tick]
            if self.tick >= self.next_line:
                self._enter_bar()

    def _due(self, but: int = -1) -> tuple[int, int]:
        """The next tick at which a pitched part's note ends, and that part's slot."""
        tick, ends = self.tick, [(NEVER, REST_SLOT)]
        for slot in self.brief.programs:
            if slot < PITCHED_SLOTS and slot != but and self.voices[slot].release >= tick:
                ends.append((self.voices[slot].release, slot))
        return min(ends)

    def _enter_bar(self) -> None:
        brief, bars = self.brief, self.brief.bars
        self.bar = bars.number(self.tick / TICKS)
        self.line = min(round(bars.start(self.bar) * TICKS), self.tick)
        self.next_line = max(round(bars.start(self.bar + 1) * TICKS), self.tick + 1)
        signature = bars.signature(self.bar)
        self.beat = min(round(signature.beat * TICKS), 96)
        metre = min(signature.beats, 16) + 16 * min(signature.unit.bit_length() - 1, 3)
        number = max(self.bar - brief.first_bar + 1, 0)
        left = NEVER if brief.last_bar is None else max(brief.last_bar - self.bar, 0)
        self.in_this_bar = [
            *(0, UNTOLD, brief.tonic + 12 * brief.minor, metre * brief.metred),
            *self.line_up,
            number if number <= 16 else 17 + (number - 1) % 16 if brief.metred else 33,
            left if left <= 16 else 17 + left % 8 if left < 48 else 25,
        ]


def _within(value: int, most: int) -> int:
    """From `-most` to `most`, as a cue."""
    return most + (most if value > most else -most if value < -most else value)
