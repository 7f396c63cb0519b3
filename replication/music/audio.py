"""Music as sound: played by FluidSynth where that is installed, or in plain tones."""

import io
import shutil
import subprocess
import tempfile
import wave
from subprocess import DEVNULL, PIPE

import numpy as np

from replication.music.notes import SECONDS_PER_BEAT, VELOCITY, Notes

RATE, PLAYED_RATE = 11_025, 44_100
RINGING = 1  # seconds after the last note


def played_wav(midi: bytes, seconds: float) -> bytes | None:
    """A stereo WAV file, in FluidSynth's default sound font. None if there is no such sound."""
    if not shutil.which("fluidsynth"):
        return None
    command = ["fluidsynth", "-niq", f"-r{PLAYED_RATE}", "-Traw", "-Ofloat", "-F-"]
    with tempfile.NamedTemporaryFile(suffix=".mid") as source:
        source.write(midi)
        source.flush()
        with subprocess.Popen([*command, source.name], stdout=PIPE, stderr=DEVNULL) as player:
            # It would play on through any silence at the end, or for ever if a note is stuck.
            data = player.stdout.read(8 * int((seconds + RINGING) * PLAYED_RATE))  # type: ignore[union-attr]
            player.kill()
    sound = np.frombuffer(data, np.float32, len(data) // 8 * 2).copy()
    return _wav(sound, 2, PLAYED_RATE) if np.abs(sound).max(initial=0) > 1e-4 else None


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
    return _wav(sound, 1, RATE)


def _wav(sound: np.ndarray, channels: int, rate: int) -> bytes:
    sound *= 30_000 / np.abs(sound).max(initial=1e-9)
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes(sound.astype(np.int16).tobytes())
    return buffer.getvalue()
