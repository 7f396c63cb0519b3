"""Follows playing whose tempo drifts, and gives the times that it would have had at one tempo.

It listens as a player does: each chord near the expected pulse corrects the pulse a little. A wrong
beat is worse than none, so it gives up as soon as many chords are in doubt.
"""

from dataclasses import replace

import numpy as np

from replication.music.grid import starts_chord
from replication.music.notes import Notes

LEAST_CHORDS = 32
# In pulses: how near a chord must be to count as on the pulse, as surely on it, or on a part of it.
ON_PULSE, SURELY, ON_PART = 0.21, 0.16, 0.06
PARTS = np.array([0, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1])
ADAPTATION = 0.3  # the share of a change in the pulse that is taken up at once
FEW, MOST_DOUBTFUL = 4, 0.08  # chords, and a share of them


def steadied(notes: Notes, section: np.ndarray) -> Notes | None:
    """For sorted notes in seconds. None unless nearly every chord keeps to the drifting pulse."""
    chords = starts_chord(notes.onset)
    times = notes.onset[chords]
    if len(times) < LEAST_CHORDS or not (followed := _follow(times, section[chords])):
        return None
    played, counted = np.array(followed).T
    pulses = np.diff(played) / np.diff(counted)
    # After the last chord, the last tempo holds.
    end = notes.release.max() + 1
    counted = np.append(counted, counted[-1] + (end - played[-1]) / pulses[-1])
    together = times[np.cumsum(chords) - 1]
    places = np.interp([together, notes.release], np.append(played, end), counted)
    nearest = np.floor(places) + PARTS[np.searchsorted((PARTS[1:] + PARTS[:-1]) / 2, places % 1)]
    near = np.abs(places - nearest) < ON_PART
    if np.mean(~near[0, chords]) > MOST_DOUBTFUL / 2:
        return None
    onset, release = np.where(near, nearest, places) * np.median(pulses)
    return replace(notes, onset=onset, duration=np.maximum(release - onset, 0))


def _follow(times: np.ndarray, section: np.ndarray) -> list[tuple[float, int]] | None:
    """The time and the count of pulses at each chord that is on the pulse. None if it is lost."""
    gaps = np.diff(times[:LEAST_CHORDS])
    alike = np.abs(np.log(gaps[:, None] / gaps)) < SURELY
    # The first pulse is the shortest gap that is common.
    pulse = float(gaps[alike[np.argmax(alike.sum(axis=1) / np.sqrt(gaps))]].mean())
    followed, doubtful = [(float(times[0]), 0)], 0
    rows = zip(times[1:].tolist(), np.diff(section).tolist(), strict=True)
    for number, (time, after_pause) in enumerate(rows):
        last, count = followed[-1]
        whole = max(round(pulses := (time - last) / pulse), 1)
        error = 0 if after_pause else (pulses - whole) / whole**0.5
        if abs(error) < ON_PULSE:
            pulse *= 1 + ADAPTATION * error / whole**0.5
            followed.append((time, count + whole))
        doubtful += abs(error) > SURELY and (abs(error) < ON_PULSE or pulses > 1)
        if doubtful > FEW + MOST_DOUBTFUL * number:
            return None
    return followed if len(followed) > 1 else None
