"""Music with its parts and signatures, as a score or a sequencer holds it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from replication.music.bars import COMMON_TIME, Bars, Signature
from replication.music.notes import Notes
from replication.music.tempo import Tempi

# These follow General MIDI's 128 programs. Each press of the sustain pedal is a note of pitch 0.
DRUMS, PEDAL = 128, 129
KEYBOARDS = 8  # the first programs, which have such a pedal
OWN_NOTES = 0.1  # the least share that a part has to itself, if it is more than a double
FAMILIES = (
    *("Piano", "Mallets", "Organ", "Guitar", "Bass", "Strings", "Ensemble", "Brass", "Reed"),
    *("Pipe", "Lead", "Pad", "Synth", "Folk", "Percussion", "Effects", "Drums"),
)


class Part(NamedTuple):
    program: int
    name: str = ""


@dataclass(frozen=True)
class Song:
    notes: Notes  # a note's track is its part's place in `parts`
    parts: tuple[Part, ...]
    signatures: tuple[Signature, ...]  # none, if they are unknown or the music has no beat
    tempi: Tempi
    sharps: int | None = None  # of the key signature; flats count below 0

    @cached_property
    def bars(self) -> Bars:
        return Bars(self.signatures)

    @cached_property
    def programs(self) -> np.ndarray:
        """For each note."""
        return np.array([part.program for part in self.parts])[self.notes.track]

    @cached_property
    def pitched(self) -> Notes:
        return self.notes[self.programs < DRUMS]

    @cached_property
    def struck(self) -> Notes:
        """The pitched notes and the drums."""
        return self.notes[self.programs != PEDAL]

    @cached_property
    def signature(self) -> Signature:
        """The one that most notes are in."""
        which = np.searchsorted(self.bars.starts, self.notes.onset, side="right") - 1
        counts = Counter[tuple[int, ...]]()
        for signature, count in zip(self.signatures, np.bincount(which.clip(0)), strict=False):
            counts[signature[1:]] += int(count)
        return Signature(0, *max(counts, key=counts.__getitem__)) if counts else COMMON_TIME

    def retimed(self, onset: np.ndarray, release: np.ndarray) -> Self:
        return replace(self, notes=replace(self.notes, onset=onset, duration=release - onset))

    def without_doubles(self) -> Self:
        """Without the parts that only play along with an earlier one of the same instrument."""
        notes = self.notes
        order = np.argsort(notes.track, kind="stable")
        sounds = (notes.onset + 1j * (notes.pitch + 128 * self.programs))[order]
        first = order[np.unique(sounds, return_index=True)[1]]
        counts = np.bincount(notes.track)
        own = np.bincount(notes.track[first], minlength=len(counts))
        return replace(self, notes=notes[(own > OWN_NOTES * counts)[notes.track]])

    def transposed(self, semitones: int) -> Self:
        """Drums stay as they are."""
        pitch = in_range(self.notes.pitch + semitones * (self.programs < DRUMS))
        return replace(self, notes=replace(self.notes, pitch=pitch))


def in_range(pitch: np.ndarray) -> np.ndarray:
    """A pitch that has left MIDI's range moves back by an octave."""
    return pitch + 12 * (pitch < 0) - 12 * (pitch > 127)


def named(parts: Sequence[Part]) -> list[Part]:
    """A part with no name gets that of its family, and parts of one name are numbered."""
    names = [x.name or ("Pedal" if x.program == PEDAL else FAMILIES[x.program // 8]) for x in parts]
    return [
        part._replace(
            name=f"{name} {names[: n + 1].count(name)}" if names.count(name) > 1 else name
        )
        for n, (part, name) in enumerate(zip(parts, names, strict=True))
    ]
