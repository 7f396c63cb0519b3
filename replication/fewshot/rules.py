"""Rules that writing keeps to, on top of what the network has learnt. docs/generator.md lists them.

Each adds to the log probabilities of a token: nothing, a bonus, or so much less that the token is
drawn only if all others are as bad.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from replication.fewshot.texture import TOKENS, Density, Placed, Texture, placed_parts
from replication.fewshot.tracker import FIELDS, LONGEST_ADVANCE, Tracker
from replication.music.copying import Copies, Loops
from replication.music.encodings.parts import (
    DRUM_SLOT,
    DURATION,
    LENGTHS,
    PEDAL_SLOT,
    PITCH,
    PITCHED_SLOTS,
    REST_SLOT,
    SLOT,
    TICK,
    TICKS,
    VELOCITY,
    Encoded,
)

AGAINST = -60.0
LEANING = AGAINST / 4  # the most that the texture takes away, so that it overrules no other rule
LEAST_ODDS = 0.02  # a token this much less likely than the likeliest is nearly always a wrong note
LONGEST_COPY = 16  # notes, after which the next chord must begin differently
PERIODS = 16  # notes: the longest figure that may not go round for longer than in the examples
RANGE_MARGIN = 3  # semitones
IN_PARALLEL = 0.15  # of their moves: outer voices with more fifths and octaves do so on purpose
UNBROKEN = 0.9  # of its time: a voice that sounds for more never rests in the new music
# A part that has not yet played gets a bonus, which is whole after so many ticks or at the end.
WAITING, PATIENCE = 12, 32 * TICKS


@dataclass(frozen=True)
class Habits:
    """What the examples do. Arrays are over the tokens of a field, and dictionaries over slots."""

    pitches: dict[int, np.ndarray]
    durations: dict[int, np.ndarray]
    velocities: np.ndarray
    onsets: np.ndarray  # over the ticks of a quarter note
    chords: dict[int, int]  # the most notes that a part starts together
    loops: dict[int, np.ndarray]  # see `_longest_loops`
    rests: bool  # whether all parts are ever silent for more than the longest advance
    in_voices: bool  # whether there are several parts, and each is one line
    unbroken: bool  # whether such voices hardly ever rest
    independent: bool  # whether the outer ones avoid parallel fifths and octaves
    texture: Texture

    @classmethod
    def of(
        cls,
        songs: Sequence[Encoded],
        heights: Mapping[int, float],
        bar: int,
        user: Encoded | None = None,
    ) -> "Habits":
        """A slot takes its range and chords from the part of each song that lies nearest to it, and
        from what it plays in the `user`'s music. The new bars last `bar` ticks."""
        everything = [*songs, user] if user else songs
        events = np.concatenate([song.events for song in everything])
        classes = np.isin(TOKENS % 12, events[events[:, SLOT] < PITCHED_SLOTS, PITCH] % 12)
        # In a user's music, the parts that are written were asked for, and so should not rest.
        parts = [placed_parts(song, bar, while_playing=bool(user)) for song in songs]
        users = placed_parts(user, bar, while_playing=True) if user else {}
        pitches, durations, chords, loops, models = {}, {}, {}, {}, {}
        for slot, height in heights.items():
            models[slot] = [x for own in parts if (x := _nearest(own, slot, height))]
            models[slot] += [users[slot]] if slot in users else []
            alike = [x.events for x in models[slot]]
            played = np.concatenate(alike)
            low, high = played[:, PITCH].min() - RANGE_MARGIN, played[:, PITCH].max() + RANGE_MARGIN
            in_range = classes & (low <= TOKENS) & (high >= TOKENS)
            pitches[slot] = _only(
                in_range if slot < PITCHED_SLOTS else np.isin(TOKENS, played[:, PITCH])
            )
            kind = events[events[:, SLOT].clip(PITCHED_SLOTS - 1) == max(slot, PITCHED_SLOTS - 1)]
            durations[slot] = _only(np.isin(TOKENS[: len(LENGTHS)], kind[:, DURATION]))
            sizes = np.concatenate([np.unique(x[:, TICK], return_counts=True)[1] for x in alike])
            chords[slot] = int(np.quantile(sizes, 0.98, method="higher"))
            loops[slot] = _longest_loops([x[:, PITCH] for x in alike])
        ticks = np.concatenate([x.events[:, TICK] - x.line(0) for x in everything])
        # An eighth later is as good, since a dotted beat starts there.
        onsets = np.isin(np.arange(TICKS) % (TICKS // 2), ticks % (TICKS // 2))
        several = all(len(x.programs) > 1 and max(x.programs) < DRUM_SLOT for x in songs)
        in_voices = several and max(chords.values()) == 1
        return cls(
            pitches,
            durations,
            _only(np.isin(np.arange(FIELDS[2]), events[:, VELOCITY])),
            _only(onsets),
            chords,
            loops,
            any(np.diff(x.events[:, TICK]).max(initial=0) > LONGEST_ADVANCE for x in songs),
            in_voices,
            in_voices
            and all(_sounding(x.events) > UNBROKEN for own in parts for x in own.values()),
            in_voices and np.concatenate([[False], *map(_parallels, songs)]).mean() < IN_PARALLEL,
            Texture(models, bar),
        )


class Rules:
    """Follows one piece as it is written, over the ticks of `span`."""

    def __init__(
        self, habits: Habits, copies: Copies | None, tracker: Tracker, span: range
    ) -> None:
        self.habits, self.copies, self.tracker = habits, copies, tracker
        self.span, self.struck, self.heard = span[:PATIENCE], -1, {PEDAL_SLOT}
        self.loops = {slot: Loops() for slot in habits.loops}
        self.density = Density(habits.texture.rates, span.start)
        self.outer = max((x for x in tracker.brief.programs if x < PITCHED_SLOTS), default=0)

    def pitch(self) -> np.ndarray:
        scores = self.habits.pitches[self.tracker.slot] + self.habits.texture.pitch(self.tracker)
        if self.tracker.slot < PITCHED_SLOTS:
            banned = np.array([*self._copying(), *self._looping(), *self._in_parallel()], np.int64)
            scores[banned[(banned >= 0) & (banned < len(TOKENS))]] += AGAINST
        return scores

    def duration(self) -> np.ndarray:
        slot = self.tracker.slot
        return self.habits.durations[slot] + self.habits.texture.durations[slot]

    def leanings(self, after_given: bool) -> np.ndarray:
        """What the examples' texture says of the next note's (advance, slot)."""
        rhythm = self.habits.texture.next_note(self.tracker, after_given)
        return rhythm + self.density.next_note(self.tracker.tick)

    def advance(self, slots: np.ndarray, leanings: np.ndarray) -> np.ndarray:
        """`slots` is a mask of those that could follow on this tick."""
        scores = self.habits.onsets[(self.tracker.tick - self.tracker.line + TOKENS) % TICKS]
        scores[0] = 0 if (self._slots(0)[slots] > AGAINST / 2).any() else AGAINST
        if self.habits.in_voices:
            tick, given = self.tracker.tick, self.tracker.next_given
            due = max(min(self._due().values()) - tick, 0)
            # Until a voice's note ends, only a given note can come.
            scores[1 : max(min(due, given[TICK] - tick) if given else due, 1)] = AGAINST
            if self.habits.unbroken:
                scores[due + 1 :] = AGAINST
        return scores + leanings[:, [*self.habits.chords]].max(1).clip(LEANING)

    def slot(self, advance: int, leanings: np.ndarray) -> np.ndarray:
        scores = leanings[advance]
        return self._slots(advance) + (scores - scores.max()).clip(LEANING)

    def _slots(self, advance: int) -> np.ndarray:
        tracker, scores = self.tracker, np.zeros(FIELDS[-1])
        tick = tracker.tick + advance
        for slot, most in self.habits.chords.items():
            voice = tracker.voices[slot]
            if (voice.tick == tick and voice.chord >= most) or (
                voice.release > tick and (self.habits.in_voices or slot == PEDAL_SLOT)
            ):
                scores[slot] = AGAINST
            elif slot not in self.heard:
                scores[slot] = WAITING * min((tick - self.span.start) / len(self.span), 1)
        # Parts follow in order, so none may go before a higher one that is due.
        if self.habits.unbroken and (due := [x for x, end in self._due().items() if end <= tick]):
            scores[min(due) + 1 :] = AGAINST
        scores[REST_SLOT] = 0 if self.habits.rests else AGAINST
        return scores

    def follow(self, pitch: int) -> None:
        self.heard.add(self.tracker.slot)
        self.density.written[self.tracker.slot] += 1
        if self.tracker.slot < PITCHED_SLOTS:
            self.loops[self.tracker.slot].follow(pitch)
            self.struck = self.tracker.tick
            if self.copies:
                self.copies.follow(pitch)

    def _due(self) -> dict[int, int]:
        """When each part that is being written needs its next note."""
        return {slot: self.tracker.voices[slot].release for slot in self.habits.chords}

    def _copying(self) -> Iterable[int]:
        # Inside a chord, a forced change would be a wrong note.
        if not self.copies or self.copies.last is None or self.struck == self.tracker.tick:
            return ()
        return self.copies.last + self.copies.next_intervals(LONGEST_COPY)

    def _looping(self) -> Iterable[int]:
        slot = self.tracker.slot
        if self.tracker.voices[slot].tick == self.tracker.tick:
            return ()
        loops = self.loops[slot]
        return loops.recent[:PERIODS][loops.runs[:PERIODS] >= self.habits.loops[slot]]

    def _in_parallel(self) -> Iterable[int]:
        """The bass notes that would make fifths or octaves with the top voice."""
        tracker = self.tracker
        top, bass = tracker.voices[0], tracker.voices[tracker.slot]
        if not (
            self.habits.independent and tracker.slot == self.outer and top.tick == tracker.tick
        ):
            return ()
        perfect = bass.pitch >= 0 and (top.pitch - top.step - bass.pitch) % 12 in (0, 7)
        return range((bass.pitch + top.step) % 12, len(TOKENS), 12) if perfect and top.step else ()


def _sounding(part: np.ndarray) -> float:
    """The share of its time in which a part of one line sounds."""
    lengths = LENGTHS[part[:, DURATION]]
    return float(lengths.sum() / (np.ptp(part[:, TICK]) + lengths[-1]))


def _parallels(song: Encoded) -> np.ndarray:
    """For each move that the outer voices make together, whether it is in fifths or octaves."""
    top, bass = (song.played_by(slot) for slot in (0, max(song.programs)))
    _, high, low = np.intersect1d(top[:, TICK], bass[:, TICK], return_indices=True)
    interval = (top[high, PITCH] - bass[low, PITCH]) % 12
    return (
        (np.diff(interval) == 0) & np.isin(interval[1:], (0, 7)) & (np.diff(top[high, PITCH]) != 0)
    )


def _longest_loops(lines: list[np.ndarray]) -> np.ndarray:
    """For each period, the most notes in a row that have the pitch of so many notes before."""
    longest = np.arange(1, PERIODS + 1) + 2
    for pitch in lines:
        for period in range(1, min(PERIODS + 1, len(pitch))):
            breaks = np.flatnonzero(np.r_[True, pitch[period:] != pitch[:-period], True])
            longest[period - 1] = max(longest[period - 1], np.diff(breaks).max())
    return longest


def _nearest(parts: Mapping[int, Placed], slot: int, height: float) -> Placed | None:
    kind = max(slot, PITCHED_SLOTS - 1)
    alike = [part for own, part in parts.items() if max(own, PITCHED_SLOTS - 1) == kind]
    return min(alike, key=lambda x: abs(x.events[:, PITCH].mean() - height), default=None)


def _only(allowed: np.ndarray) -> np.ndarray:
    return np.where(allowed, 0, AGAINST)
