"""A plain preview of some notes as sound."""

import io
import wave

import numpy as np

from replication.music.notes import SECONDS_PER_BEAT, VELOCITY, Notes

RATE = 11_025


def preview_wav(notes: Notes, most_seconds: float, beat: float = SECONDS_PER_BEAT) -> bytes:
    """Decaying sine tones with one overtone, as a 16-bit mono WAV file. `beat` is in seconds."""
    seconds = min(notes.release.max(initial=0) * beat + 0.1, most_seconds)
    sound = np.zeros(int(seconds * RATE))
    columns = notes.pitch, notes.onset, notes.duration, notes.velocity / VELOCITY
    for pitch, onset, duration, loudness in zip(*columns, strict=True):
        start, held = int(onset * beat * RATE), duration * beat + 0.05
        stretch = sound[start : start + int(held * RATE)]
        time, hertz = np.arange(len(stretch)) / RATE, 440 * 2 ** ((pitch - 69) / 12)
        envelope = np.exp(-2 * time) * np.clip(np.minimum(time / 0.005, (held - time) / 0.05), 0, 1)
        for harmonic, level in ((1, loudness), (2, 0.3 * loudness)):
            if harmonic * hertz < RATE / 2:
                stretch += level * envelope * np.sin(2 * np.pi * harmonic * hertz * time)
    sound *= 30_000 / np.abs(sound).max(initial=1)
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(sound.astype(np.int16).tobytes())
    return buffer.getvalue()
