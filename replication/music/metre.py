"""How the steps of a grid group into beats and bars, told from the notes alone.

Times here are in steps. Music resembles itself a whole number of beats or bars later, and its long
notes and full chords tend to start on the beat. The thresholds were chosen on O'Neill's and Aird's
tunes and on Lakh songs.
"""

from dataclasses import dataclass

import numpy as np

from replication.music.notes import Notes

LONGEST = 4  # steps: a longer note is no stronger an accent
LEAST_STEPS = 36  # in which to tell a metre: twice the longest lag
SHORT_PICKUP = 20  # worth so much accent
# Lags, in steps, at which the one grouping repeats itself and the other does not.
BARS_OF_SIX, BARS_OF_EIGHT = (6, 12, 18), (4, 8, 16)
BEATS_OF_THREE, BEATS_OF_TWO = (3, 9, 15), (2, 4, 8, 10, 14, 16)


@dataclass(frozen=True)
class Metre:
    steps_per_beat: int
    beats_per_bar: int

    @property
    def bar(self) -> int:
        return self.steps_per_beat * self.beats_per_bar


DUPLE, TRIPLE, COMPOUND = Metre(2, 4), Metre(2, 3), Metre(3, 2)


def find_metre(notes: Notes) -> Metre:
    """Duple, unless the notes speak for threes. They start at step 0 or later."""
    step, accent = steps_of(notes.onset), accents(notes)
    if len(accent) < LEAST_STEPS:
        return DUPLE
    top = np.zeros(len(accent), np.int64)
    np.maximum.at(top, step, notes.pitch)
    contour = np.sign(np.diff(top, prepend=0))
    sixes = sum(_returns(top, lag) for lag in (6, 12)) - sum(_returns(top, lag) for lag in (8, 16))
    sixes += sum(_lead(x, BARS_OF_SIX, BARS_OF_EIGHT) for x in (accent, contour))
    threes, contour_threes = (_lead(x, BEATS_OF_THREE, BEATS_OF_TWO) for x in (accent, contour))
    if sixes + threes > 0.1 and threes + contour_threes > -0.3:
        return COMPOUND
    return TRIPLE if sixes > 0.15 else DUPLE


def accents(notes: Notes) -> np.ndarray:
    """For each step, the weight of what starts on it: how much sounds, and how long until more."""
    step = steps_of(notes.onset)
    lengths = np.floor(2 * notes.duration + 0.7).clip(1, 2 * LONGEST) / 2
    accent = np.sqrt(np.bincount(step, lengths))
    struck = np.flatnonzero(accent)
    accent[struck] += np.sqrt(np.diff(struck, append=struck[-1] + LONGEST).clip(1, LONGEST))
    return accent


def bar_profile(accent: np.ndarray, metre: Metre) -> np.ndarray:
    """The accent on each step of the bar, summed over the bars, less the mean of all steps."""
    return np.bincount(np.arange(len(accent)) % metre.bar, accent - accent.mean(), metre.bar)


def first_downbeat(profile: np.ndarray, metre: Metre) -> int:
    """The step that starts the first whole bar, in music that starts at step 0."""
    beats = profile.reshape(metre.beats_per_bar, metre.steps_per_beat)
    step = int(beats.sum(axis=0).round(6).argmax())
    # A short tune has few accents to go by, but its pickup is rarely longer than a beat.
    likely = SHORT_PICKUP * 0.5 ** np.arange(metre.beats_per_bar)
    return step + metre.steps_per_beat * int((beats[:, step] + likely).round(6).argmax())


def steps_of(times: np.ndarray) -> np.ndarray:
    """A note a little early belongs to the coming step, and one halfway to the step before."""
    return np.floor(times + 0.29).astype(np.int64)


def _returns(top: np.ndarray, lag: int) -> float:
    """The share of the top notes that were also the top note so many steps before."""
    struck = top[lag:] > 0
    return float(np.sum(struck & (top[lag:] == top[:-lag])) / max(struck.sum(), 1))


def _lead(signal: np.ndarray, lags: tuple[int, ...], others: tuple[int, ...]) -> float:
    """By how much the mean autocorrelation at `lags` exceeds that at `others`."""
    x = signal - signal.mean()
    if np.ptp(x) < 1e-9:
        return 0.0
    ours, theirs = (
        sum(x[lag:] @ x[:-lag] / (len(x) - lag) for lag in group) / len(group)
        for group in (lags, others)
    )
    return float((ours - theirs) / x.var())
