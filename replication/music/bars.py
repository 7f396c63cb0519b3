"""Time signatures, and the bar lines that follow from them. Times are in quarter notes."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

LONGEST_BAR = 12
ROUNDING = 1e-6


class Signature(NamedTuple):
    start: float  # a bar line. That of a pickup bar lies before 0
    beats: int  # the upper number
    unit: int

    @property
    def bar(self) -> float:
        return 4 * self.beats / self.unit

    @property
    def beat(self) -> float:
        """What a player counts, which in 6/8 is a dotted quarter note."""
        compound = self.beats % 3 == 0 and (self.beats > 3 or self.unit > 4)
        return (12 if compound else 4) / self.unit

    @property
    def is_usable(self) -> bool:
        return self.unit in (1, 2, 4, 8, 16, 32) and 0 < self.bar <= LONGEST_BAR

    def __str__(self) -> str:
        return f"{self.beats}/{self.unit}"


COMMON_TIME = Signature(0, 4, 4)


class Bars:
    """Bars count from 0. Each change of signature starts one, even if it cuts another short."""

    def __init__(self, signatures: Iterable[Signature]) -> None:
        self.signatures = list(signatures) or [COMMON_TIME]
        self.starts = [x.start for x in self.signatures]
        counts = ((b.start - a.start) / a.bar for a, b in pairwise(self.signatures))
        self.firsts = list(accumulate((math.ceil(x - ROUNDING) for x in counts), initial=0))

    def number(self, time: float) -> int:
        """Of the bar that holds that time."""
        which = max(bisect_right(self.starts, time + ROUNDING) - 1, 0)
        signature = self.signatures[which]
        return self.firsts[which] + math.floor((time - signature.start) / signature.bar + ROUNDING)

    def start(self, number: int) -> float:
        which = self._which(number)
        return self.starts[which] + (number - self.firsts[which]) * self.signatures[which].bar

    def signature(self, number: int) -> Signature:
        return self.signatures[self._which(number)]

    def next_line(self, time: float) -> float:
        """The first bar line at or after that time."""
        return self.start(self.number(time - 3 * ROUNDING * LONGEST_BAR) + 1)

    def _which(self, number: int) -> int:
        return max(bisect_right(self.firsts, number) - 1, 0)


def changes(signatures: Iterable[Signature]) -> tuple[Signature, ...]:
    """In order, without the unusable ones and those that restate the one before. A short first bar
    with a signature of its own, which is how notation programs save a pickup, joins the next."""
    kept: list[Signature] = []
    for signature in sorted({x.start: x for x in signatures if x.is_usable}.values()):
        if not kept or kept[-1][1:] != signature[1:]:
            kept.append(signature)
    if kept and kept[0].start > 0:
        first = kept[0]
        kept[0] = first._replace(start=first.start - first.bar * math.ceil(first.start / first.bar))
    if kept[1:] and kept[0].bar == kept[1].start < kept[1].bar:
        kept[:2] = [kept[1]._replace(start=kept[1].start - kept[1].bar)]
    return tuple(kept)
