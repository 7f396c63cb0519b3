"""Finds the steady grid that notes start on, from their times in seconds alone.

The strength of a pulse of frequency f is |mean exp(2 pi i f t)| over the onsets t. It is 1 if all
fall on the pulse, and near 0 if they ignore it.
"""

from dataclasses import dataclass

import numpy as np

TOGETHER = 0.033  # seconds, within which notes make one chord
SLOWEST = 8  # seconds
RATE, FASTEST = 100, 30  # in hertz: of the sampled onsets, and of a pulse
SAMPLES, SECTIONS = 2**13, 8  # the most that are searched for the pulse
PASSAGE = 24  # chords
WEAKEST, EXACT = 0.3, 0.7  # strengths: of a pulse at all, and of a fine grid in every passage
BY_CHANCE = 3  # n onsets fit some pulse with a strength of up to this over the root of n
STEADY = 0.8  # the share of the notes whose passage must show the pulse
RECALL = 2.1  # a chord off the steps counts so many times as much as a step with no chord
PULSES_PER_GAP = 0.4, 4.7  # the range searched, against the usual gap between chords
NEAR = 0.15  # of a step


@dataclass(frozen=True)
class Grid:
    """After a pause the music may start at any moment, so each section has its own origin."""

    step: float  # seconds
    origins: np.ndarray
    exact: bool = False  # whether all notes start on a fine division of the step

    def places(self, times: np.ndarray, section: np.ndarray) -> np.ndarray:
        """In steps from the origin."""
        return (times - self.origins[section]) / self.step


def firsts(section: np.ndarray) -> np.ndarray:
    """The place of each section's first note."""
    return np.flatnonzero(np.diff(section, prepend=-1))


def starts_chord(times: np.ndarray) -> np.ndarray:
    """A mask over sorted onsets."""
    return np.append(True, np.diff(times) > TOGETHER)


def usual_gap(times: np.ndarray) -> float:
    """The median time from one chord to the next, up to `SLOWEST`."""
    gaps = np.diff(times[starts_chord(times)])
    return min(float(np.median(gaps)), SLOWEST) if len(gaps) else 1.0


def find_grid(times: np.ndarray, section: np.ndarray) -> Grid | None:
    """The grid of the shortest common note value, for sorted onsets. None if there is none."""
    chords = starts_chord(times)
    if chords.sum() < 3:
        return None
    period, strength = _strongest_pulse(times, section)
    if strength < WEAKEST / 2:
        return None
    pulse, passage = _fitted(period, times, section), (np.cumsum(chords) - 1) // PASSAGE
    fit = _fit(pulse, times, section, passage)
    needed = np.clip(BY_CHANCE / np.sqrt(chords.sum()), WEAKEST, 0.95)
    if fit.mean() < needed or np.mean(fit > WEAKEST / 2) < STEADY:
        return None
    grid = _commonest_multiple(pulse, times[chords], section[chords])
    # Even loose playing is often stored on a fine grid, which then gives the step exactly.
    distinct = np.diff(times, prepend=-np.inf) > 0
    times, section, passage = times[distinct], section[distinct], passage[distinct]
    for parts in (6, 12, 8):
        fine = _fitted(grid.step / parts, times, section)
        if _fit(fine, times, section, passage).min() > EXACT:
            nearest = np.rint((grid.origins - fine.origins) / fine.step)
            return Grid(fine.step * parts, fine.origins + nearest * fine.step, exact=True)
    return grid


def _fit(grid: Grid, times: np.ndarray, section: np.ndarray, passage: np.ndarray) -> np.ndarray:
    """For each onset, the strength in its passage of the grid's pulse, at the grid's phase."""
    cos = np.cos(_angles(grid.places(times, section)))
    return (np.bincount(passage, cos) / np.bincount(passage))[passage]


def _angles(turns: np.ndarray) -> np.ndarray:
    # Sines are ten times quicker in float32, which is precise enough within one turn.
    return (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)


def _strongest_pulse(times: np.ndarray, section: np.ndarray) -> tuple[float, float]:
    """Its period and rough strength, from the spectrum of the onsets of the fullest sections."""
    from scipy import fft  # slow to import, and a file that keeps to its own beats needs none

    gap = usual_gap(times)
    rate = min(RATE, RATE / 2 / gap)
    fullest = np.argsort(-np.bincount(section), kind="stable")[:SECTIONS]
    parts = [(x - x[0]) * rate for x in (times[section == n] for n in fullest)]
    parts = [x[x < SAMPLES - 2] for x in parts]
    size = fft.next_fast_len(3 * int(max(x[-1] for x in parts) + RATE), real=True)
    spectrum = np.zeros(size // 2 + 1, np.float32)
    for places in parts:
        below, above = places.astype(np.int64), places % 1
        sampled = np.bincount(np.append(below, below + 1), np.append(1 - above, above))
        spectrum += np.abs(fft.rfft(sampled.astype(np.float32), size))
    low, high = (int(size / rate * min(x / gap, FASTEST)) for x in PULSES_PER_GAP)
    peak = low + 1 + int(spectrum[low + 1 : high + 2].argmax())
    return size / (peak * rate), spectrum[peak] / sum(map(len, parts))


def _fitted(period: float, times: np.ndarray, section: np.ndarray) -> Grid:
    """The pulse of about that period that the onsets fit best, by Newton's method."""
    first = times[firsts(section)]
    since, span = times - first[section], SAMPLES / RATE
    # The period has to be known from the start of a long piece before the end can refine it.
    while span < 3 * max(since.max(), SAMPLES / RATE):
        time, part = (x[since < span] for x in (since, section))
        angle = _angles(time / period)
        error = angle - _mean_angle(angle, part)[part]
        weight = np.maximum(np.cos(error), 1e-9)
        centred = time - (np.bincount(part, weight * time) / np.bincount(part, weight))[part]
        slope = (weight * np.sin(error)) @ centred / (np.square(weight * centred).sum() + 1e-9)
        period, span = period / (1 - np.clip(period * slope / (2 * np.pi), -0.1, 0.1)), 2.5 * span
    phase = _mean_angle(_angles(since / period), section) / (2 * np.pi)
    return Grid(float(period), first + phase * period)


def _mean_angle(angle: np.ndarray, section: np.ndarray) -> np.ndarray:
    sin, cos = (np.bincount(section, x) for x in (np.sin(angle), np.cos(angle)))
    return np.arctan2(sin, cos).astype(np.float32)


def _commonest_multiple(pulse: Grid, times: np.ndarray, section: np.ndarray) -> Grid:
    """The multiple of the pulse whose steps and the chords coincide best, by the F-measure."""
    places = np.rint(pulse.places(times, section)).astype(np.int64)
    gaps = np.diff(places)[np.diff(section) == 0]
    sizes, counts = np.unique(np.append(gaps[gaps > 0], 1), return_counts=True)
    common = sizes[np.argsort(-counts, kind="stable")[:4]]
    best, found = -1.0, pulse
    for size in np.unique([*common, np.gcd.reduce(common[:2])]):
        counted = np.bincount(section * size + places % size, minlength=len(pulse.origins) * size)
        hits = counted.reshape(-1, size)
        reach = int(NEAR * size)
        near = np.sum([np.roll(hits, n, axis=1) for n in range(-reach, reach + 1)], axis=0)
        phase = (near + hits).argmax(axis=1)
        steps = np.minimum(gaps / size, 4).sum() + len(hits)
        score = near[np.arange(len(hits)), phase].sum() / (RECALL * len(times) + steps)
        if score > best:
            best, found = score, Grid(int(size) * pulse.step, pulse.origins + phase * pulse.step)
    return found
