"""A plain preview of some notes as sound."""

import io
import wave

import numpy as np

from replication.music.notes import SECONDS_PER_BEAT, Notes

RATE = 11_025


def preview_wav(notes: Notes, most_seconds: float) -> bytes:
    """Decaying sine tones with one overtone, as a 16-bit mono WAV file."""
    seconds = min(notes.release.max(initial=0) * SECONDS_PER_BEAT + 0.1, most_seconds)
    sound = np.zeros(int(seconds * RATE))
    for pitch, onset, duration in zip(notes.pitch, notes.onset, notes.duration, strict=True):
        start, held = int(onset * SECONDS_PER_BEAT * RATE), duration * SECONDS_PER_BEAT + 0.05
        stretch = sound[start : start + int(held * RATE)]
        time, hertz = np.arange(len(stretch)) / RATE, 440 * 2 ** ((pitch - 69) / 12)
        envelope = np.exp(-2 * time) * np.clip(np.minimum(time / 0.005, (held - time) / 0.05), 0, 1)
        for harmonic, level in ((1, 1.0), (2, 0.3)):
            if harmonic * hertz < RATE / 2:
                stretch += level * envelope * np.sin(2 * np.pi * harmonic * hertz * time)
    sound *= 30_000 / np.abs(sound).max(initial=1)
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(sound.astype(np.int16).tobytes())
    return buffer.getvalue()
