"""Keys, and the scales that notes keep to. A scale is named by the tonic of its major key."""

import re
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from replication.errors import EncoreError
from replication.music.notes import Notes
from replication.music.song import in_range

MAJOR = np.isin(np.arange(12), [0, 2, 4, 5, 7, 9, 11])
NEARLY, WITH_A_SIGNATURE = 0.02, 0.15  # how far below the best a scale's share of notes may be
SHIFTS = sorted(range(-6, 6), key=abs)  # semitones
FIFTHS = "FCGDAEB"
# Each mode's tonic, in fifths above that of the major key with its signature, and how rare it is.
MODES = {"major": 0, "mixolydian": 1, "dorian": 2, "minor": 3, "phrygian": 4, "lydian": -1}
RARITY = {"mixolydian": 0.05, "dorian": 0.05, "phrygian": 0.12, "lydian": 0.15}


class Key(NamedTuple):
    sharps: int = 0  # flats count below 0
    mode: str = "major"

    @classmethod
    def parse(cls, text: str) -> Self:
        """From a name such as `G`, `Bb major`, `f#m`, `E flat minor` or `A dorian`."""
        plain = re.sub(r"[\s_-]", "", text.lower()).replace("sharp", "#").replace("flat", "b")
        found = re.fullmatch(r"([a-g])([#♯b♭]?)(m?|[a-z]{3,})", plain)
        mode = found and (found[3] or "major")
        if found and mode == "m":
            mode = "major" if text.strip().endswith("M") else "minor"
        mode = next((name for name in MODES if mode and name.startswith(mode)), None)
        if not (found and mode):
            raise EncoreError(f"key must be like G, Bb, F# minor or A dorian, not {text!r}")
        raised = {"": 0, "#": 7, "♯": 7}.get(found[2], -7)
        sharps = FIFTHS.index(found[1].upper()) - 1 + raised - MODES[mode]
        return cls(sharps if abs(sharps) <= 7 else _fewest(sharps), mode)

    @property
    def scale(self) -> int:
        return 7 * self.sharps % 12

    @property
    def tonic(self) -> int:
        return 7 * (self.sharps + MODES[self.mode]) % 12

    @property
    def is_minor(self) -> bool:
        """Whether its third is."""
        return MODES[self.mode] > 1

    def shift_to(self, other: "Key") -> int:
        """The fewest semitones from this key's scale to the other's."""
        return (other.scale - self.scale + 6) % 12 - 6

    def __str__(self) -> str:
        raised, letter = divmod(self.sharps + MODES[self.mode] + 1, 7)
        return f"{FIFTHS[letter]}{'#' * raised}{'b' * -raised} {self.mode}"


def find_key(notes: Notes, sharps: int | None = None, ends: bool = True) -> Key:
    """The key whose scale and tonic triad sound most. A key signature counts too, and so does the
    last bass note, if the music `ends` there."""
    if not len(notes):
        return Key()
    weights = np.bincount(notes.pitch % 12, np.sqrt(notes.duration.clip(0, 4)), 12)
    shares = weights / weights.sum()
    bass = notes.pitch[notes.release > notes.onset.max()].min() % 12

    def fit(key: Key) -> float:
        degrees, scale = np.roll(shares, -key.tonic), np.roll(MAJOR, key.scale - key.tonic)
        inside = degrees @ scale + (key.mode == "minor") * (0.8 * degrees[11] + 0.4 * degrees[9])
        triad = 1.5 * degrees[0] + degrees[4 if scale[4] else 3] + degrees[7]
        # Many programs write a signature of no sharps whatever the music is.
        signed = (key.sharps == sharps) * (0.3 if sharps else 0.05)
        closing = (key.tonic == bass) * (0.2 if ends else 0.02)
        return float(2 * inside + 0.5 * triad + signed + closing - RARITY.get(key.mode, 0))

    signed = [sharps] if sharps is not None and abs(sharps) <= 7 else []
    signatures = [*signed, *sorted(range(-5, 7), key=abs)]
    return max((Key(count, mode) for count in signatures for mode in MODES), key=fit)


def _fewest(sharps: int) -> int:
    return (sharps + 5) % 12 - 5


def scales(notes: Notes, sharps: int | None = None) -> set[int]:
    """The tonics of the scales that fit best. `sharps`, a key signature, decides if it fits too."""
    counts = np.bincount(notes.pitch % 12, minlength=12) / len(notes)
    inside = np.array([counts @ np.roll(MAJOR, tonic) for tonic in range(12)])
    shortfall = inside.max() - inside
    # Many programs write a signature of no sharps whatever the music is.
    if sharps is not None and shortfall[7 * sharps % 12] <= (WITH_A_SIGNATURE if sharps else 0):
        return {7 * sharps % 12}
    return set(np.flatnonzero(shortfall <= NEARLY).tolist())


def shift_to(notes: Notes, tonics: set[int]) -> int:
    """The fewest semitones that take the notes to one of those scales."""
    own = scales(notes)
    return next(shift for shift in SHIFTS if any((x + shift) % 12 in tonics for x in own))


def moved_to(notes: Notes, tonics: set[int]) -> Notes:
    return replace(notes, pitch=in_range(notes.pitch + shift_to(notes, tonics)))
