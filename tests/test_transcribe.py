"""`encore transcribe`, with weights made by hand that hear pure tones."""

import numpy as np
import pretty_midi
import pytest
import soundfile

from replication import transcribe
from replication.cli import main
from replication.errors import EncoreError
from replication.musicnet import frames, published, transcribing

TONES = [(69, 0.5, 1.5), (76, 1.0, 2.0), (69, 3.8, 4.6)]  # the last lies across two blocks


def hertz(pitch):
    return 440 * 2 ** ((pitch - 69) / 12)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository") / published.WEIGHTS_FOLDERS[4]
    w, beta = np.zeros((1, 2048, 1, 500), np.float32), np.zeros((500, 128), np.float32)
    for unit, pitch in enumerate(range(60, 84)):
        w[0, :, 0, unit] = np.hanning(2048) * np.sin(
            np.arange(2048) * hertz(pitch) * 2 * np.pi / 44100
        )
        beta[unit, pitch] = 0.6 * (pitch in (62, 69, 76, 83))
    folder.mkdir()
    np.save(folder / "w.npy", w)
    np.save(folder / "beta.npy", beta)
    return folder


def recording(path, rate=44100, channels=1, subtype=None):
    time = np.arange(5 * rate) / rate
    sound = sum(
        0.3 * np.sin(2 * np.pi * hertz(p) * time) * ((a < time) & (time < b)) for p, a, b in TONES
    )
    # Only the last channel has sound.
    soundfile.write(path, np.outer(sound, np.arange(channels) == channels - 1), rate, subtype)
    return path


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("a.wav", 44100, 1, "FLOAT"),
        ("été 1.WAV", 8000, 2, "PCM_U8"),
        ("a.flac", 96000, 6, "PCM_24"),
    ],
)
def test_any_rate_and_channels_give_the_same_notes(
    weights, tmp_path, name, rate, channels, subtype
):
    audio = recording(tmp_path / name, rate, channels, subtype)
    main(["transcribe", str(audio), "-o", str(tmp_path / "a.mid"), "--weights", str(weights)])
    (piano,) = pretty_midi.PrettyMIDI(str(tmp_path / "a.mid")).instruments
    heard = sorted(((x.pitch, x.start, x.end) for x in piano.notes), key=lambda x: x[1])
    assert np.array(heard) == pytest.approx(np.array(TONES), abs=0.04)


def test_the_size_of_a_block_makes_no_difference(weights, tmp_path, monkeypatch):
    audio, trained = recording(tmp_path / "a.wav", 48000), published.read(weights)
    whole = np.concatenate(list(frames.frame_scores(audio, trained)))
    monkeypatch.setattr(frames, "BLOCK_SECONDS", 1)
    pieces = list(frames.frame_scores(audio, trained))
    assert len(pieces) > 5 and len(whole) == -(-5 * 44100 // 512)
    assert np.allclose(np.concatenate(pieces), whole, atol=1e-3)


def test_the_published_weights_are_fetched_once_and_checked(weights, tmp_path, monkeypatch):
    audio = recording(tmp_path / "a.wav")
    monkeypatch.setattr(transcribing.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(published, "URL", weights.parent.as_uri())
    with pytest.raises(EncoreError, match="lacks the published SHA256"):
        transcribe(audio, tmp_path / "a.mid")
    monkeypatch.setattr(published, "CHECKSUMS", {})
    assert len(transcribe(audio, tmp_path / "a.mid")) == 3
    monkeypatch.setattr(published, "URL", "file:///nowhere")
    assert len(transcribe(audio, tmp_path / "b.mid")) == 3
    with pytest.raises(EncoreError, match=r"a\.mid: exists"):
        transcribe(audio, tmp_path / "a.mid")


def test_anything_else_is_named(weights, tmp_path):
    flac = recording(tmp_path / "cut short.flac")
    flac.write_bytes(flac.read_bytes()[:9000])
    recording(tmp_path / "is OGG.ogg")
    (tmp_path / "not a WAV.wav").write_text("hello")
    soundfile.write(tmp_path / "no sound.wav", [], 44100)
    soundfile.write(tmp_path / "no notes.wav", np.zeros(9999), 44100)
    soundfile.write(tmp_path / "not numbers.wav", [np.nan] * 9, 44100, "FLOAT")
    soundfile.write(tmp_path / "outside the limits.wav", np.zeros(9), 10)
    for path in [*tmp_path.iterdir(), tmp_path / "no such file.wav"]:
        with pytest.raises(EncoreError, match=f"{path.name}: .*{path.stem}"):
            transcribe(path, tmp_path / "a.mid", weights=weights)
    assert not (tmp_path / "a.mid").exists()
