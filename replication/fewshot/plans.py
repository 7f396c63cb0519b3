"""From what the user asks for to a plan: which parts are to play when, around which given notes."""

import math
from dataclasses import dataclass

import numpy as np

from replication.errors import EncoreError, FileError
from replication.fewshot.own_music import RECENT_NOTES, RECENT_QUARTERS, OwnMusic
from replication.fewshot.style import Player, Style, players
from replication.music.barring import TELLING
from replication.music.bars import Bars, Signature
from replication.music.keys import Key, find_key
from replication.music.notes import SECONDS_PER_BEAT
from replication.music.song import DRUMS, PEDAL, Song

MAX_BARS = 2000
SHORTEST_SPAN = 1 / 8  # quarter notes
NEAR_THE_TOP = 5  # semitones: how much more readily a user's part stands for the examples' top one


@dataclass(frozen=True)
class Wishes:
    """The options of `generate` that shape the piece."""

    notes: int | None = None
    bars: int | None = None
    seconds: float | None = None
    key: Key | None = None
    tempo: float | None = None
    loop: bool = False


@dataclass(frozen=True)
class Plan:
    """Times are in quarter notes, and with a file of the user's they are those of its `song`."""

    key: Key  # of the result
    written_in: Key  # the key whose register the network writes in
    signatures: tuple[Signature, ...]
    seconds_per_quarter: float
    kept: list[Player]  # the user's parts,
    rewritten: list[int]  # the numbers of those that get new notes,
    added: list[Player]  # and new parts
    start: float
    stop: float  # infinite, if so many notes are wanted
    notes: int | None = None
    first_bar: int = 0
    closes: bool = False  # whether the new music has to make an ending
    loops: bool = False

    @property
    def is_inside(self) -> bool:
        """Whether the new notes lie within the user's music, which then says where they end."""
        return not (self.closes or self.notes or self.loops)


def new_piece(style: Style, wishes: Wishes) -> Plan:
    bars = Bars(style.signatures)
    quarter = 60 / wishes.tempo if wishes.tempo else style.seconds_per_quarter
    # A piece of a given length fills its bars exactly, so it has no pickup.
    pickup = style.pickup * (not (wishes.loop or wishes.bars or wishes.seconds or wishes.notes))
    first = int(pickup > 0)
    return Plan(
        key=wishes.key or style.key,
        written_in=style.key,
        signatures=style.signatures,
        seconds_per_quarter=quarter,
        kept=[],
        rewritten=[],
        added=style.players(),
        start=bars.start(first) - pickup,
        stop=_stop(bars, first, quarter, style, wishes),
        notes=wishes.notes,
        first_bar=first,
        closes=not (wishes.loop or wishes.notes),
        loops=wishes.loop,
    )


def continuation(style: Style, own: OwnMusic, wishes: Wishes) -> Plan:
    """The parts of the opening's last bars go on. After a mere theme, the examples' join them."""
    song, start = own.song, own.next_beat()
    recent = song.pitched[np.argsort(song.pitched.onset)[-RECENT_NOTES:]]
    key = wishes.key or find_key(recent, song.sharps, ends=False)
    kept, quarter = players(song), 60 / wishes.tempo if wishes.tempo else own.closing_tempo()
    playing = song.notes.track[song.notes.release > song.struck.onset.max() - RECENT_QUARTERS]
    is_theme, signatures = len(np.unique(song.struck.onset)) < TELLING, song.signatures
    if is_theme and not own.saved.signatures:
        signatures = style.signatures or signatures
    bars = Bars(signatures)
    # The song's quarter notes need not be the file's.
    stretch = float(np.ptp(own.barred.in_file(start + np.arange(2))))
    heard = quarter * stretch if signatures else SECONDS_PER_BEAT
    return Plan(
        key=key,
        written_in=key,
        signatures=signatures,
        seconds_per_quarter=quarter,
        kept=kept,
        rewritten=[x.number for x in kept if x.number in playing] or [kept[0].number],
        added=_others(style, kept) if is_theme else [],
        start=start,
        stop=_stop(bars, bars.number(bars.next_line(start)), heard, style, wishes),
        notes=wishes.notes,
        closes=not (wishes.loop or wishes.notes),
        loops=wishes.loop,
    )


def accompaniment(style: Style, own: OwnMusic, wishes: Wishes) -> Plan:
    kept, notes = players(own.song, rare=0), own.song.struck
    added = _others(style, kept)
    if all(x.part.program == PEDAL for x in added):
        raise FileError(
            own.path, "already has every part that the examples have; give examples with more"
        )
    return _inside(own, wishes, kept, [], added, notes.onset.min(), notes.release.max())


def infill(own: OwnMusic, wishes: Wishes, span: str | None, part: str | None) -> Plan:
    if span is None and part is None:
        raise EncoreError("infill needs a span of bars, a part, or both")
    (start, stop), chosen = own.barred.in_song(np.array(own.span(span))), own.parts(part)
    song, notes = own.song, own.song.notes
    # A part that rests there goes on resting, unless all do.
    playing = set(notes.track[(start <= notes.onset) & (notes.onset < stop)].tolist())
    chosen = [n for n in chosen if n in playing] or chosen
    start, stop = max(start, song.struck.onset.min()), min(stop, song.struck.release.max())
    if stop - start < SHORTEST_SPAN:
        raise FileError(own.path, f"the span {span} lies outside its music; choose other bars")
    return _inside(own, wishes, players(song, 0, first=chosen), chosen, [], start, stop)


def _inside(
    own: OwnMusic,
    wishes: Wishes,
    kept: list[Player],
    rewritten: list[int],
    added: list[Player],
    start: float,
    stop: float,
) -> Plan:
    """New notes within the user's music, in the key that it has there."""
    song: Song = own.song
    pitched = song.pitched
    distance = np.maximum(start - pitched.onset, pitched.onset - stop)
    near = pitched[np.argsort(distance)[: max(RECENT_NOTES, np.sum(distance <= 0))]]
    key = wishes.key or find_key(near, song.sharps, ends=len(near) == len(pitched))
    quarter = own.saved.tempi.prevailing(own.saved.notes)
    if song.bars.number(stop) - song.bars.number(start) > MAX_BARS:
        raise FileError(own.path, f"has more than the limit of {MAX_BARS:,} bars to write")
    return Plan(key, key, song.signatures, quarter, kept, rewritten, added, start, stop)


def _stop(bars: Bars, first: int, quarter: float, style: Style, wishes: Wishes) -> float:
    if wishes.notes:
        return math.inf
    count = wishes.bars or style.bars
    if wishes.seconds:
        count = max(round(wishes.seconds / quarter / bars.signature(first).bar), 1)
    if count > MAX_BARS:
        raise EncoreError(f"that would be {count:,} bars, and the limit is {MAX_BARS:,}")
    return bars.start(first + count)


def _others(style: Style, kept: list[Player]) -> list[Player]:
    """The examples' parts that none of the user's stands for, as loud beside them as they were."""
    left, ratios = style.players(), []
    top = left[0]
    for own in kept:
        kind = max(own.part.program, DRUMS - 1)
        if alike := [x for x in left if max(x.part.program, DRUMS - 1) == kind]:
            match = min(alike, key=lambda x: abs(x.height - own.height) - NEAR_THE_TOP * (x == top))
            left.remove(match)
            ratios.append(own.velocity / match.velocity)
    ratio = float(np.median(ratios or [1]))
    return [x._replace(velocity=min(x.velocity * ratio, 127)) for x in left]
