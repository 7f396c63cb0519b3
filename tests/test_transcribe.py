"""`encore transcribe`, with weights made by hand that hear pure tones."""

import numpy as np
import pretty_midi
import pytest
import soundfile

from replication import transcribe
from replication.cli import main
from replication.errors import EncoreError
from replication.musicnet import audio_files, decoding, published, transcribing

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
        ("a.mp3", 48000, 2, None),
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
    audio = recording(tmp_path / "a.wav", 48000)
    whole = transcribe(audio, tmp_path / "a.mid", weights=weights)
    monkeypatch.setattr(audio_files, "BLOCK_SECONDS", 1)
    monkeypatch.setattr(decoding, "STRETCH", 90)  # so that an onset lies on a border
    transcribe(audio, tmp_path / "b.mid", weights=weights)
    assert len(whole) == 3
    assert (tmp_path / "a.mid").read_bytes() == (tmp_path / "b.mid").read_bytes()


def test_an_offset_and_a_channel_out_of_phase_change_nothing(weights, tmp_path):
    sound, rate = soundfile.read(recording(tmp_path / "a.wav", subtype="FLOAT"))
    soundfile.write(tmp_path / "b.wav", np.c_[sound + 0.3, 0.2 - sound], rate, "FLOAT")
    for name in "ab":
        transcribe(tmp_path / f"{name}.wav", tmp_path / f"{name}.mid", weights=weights)
    assert (tmp_path / "a.mid").read_bytes() == (tmp_path / "b.mid").read_bytes()


def test_the_tempo_moves_the_beats_and_not_the_notes(weights, tmp_path):
    audio, output = str(recording(tmp_path / "a.wav")), str(tmp_path / "a.mid")
    main(["transcribe", audio, "-o", output, "--weights", str(weights), "--tempo", "90"])
    midi = pretty_midi.PrettyMIDI(output)
    starts = sorted(x.start for x in midi.instruments[0].notes)
    assert starts == pytest.approx([0.5, 1, 3.8], abs=0.04)
    beats = [midi.time_to_tick(x) / midi.resolution for x in starts]
    assert beats == pytest.approx([0.75, 1.5, 5.7], abs=0.06)
    for tempo in (0, -90, np.nan, np.inf):
        with pytest.raises(EncoreError, match="tempo must be"):
            transcribe(audio, tmp_path / "b.mid", weights=weights, tempo=tempo)


def struck(path, levels, apart):
    """A4 with three overtones, struck anew every `apart` seconds from the very first sample."""
    time = np.arange(round(apart * 44100)) / 44100
    tone = sum(np.sin(2 * np.pi * 440 * n * time) / n for n in (1, 2, 3, 4)) * np.exp(-time / apart)
    soundfile.write(path, np.outer(levels, 0.3 * tone).ravel(), 44100)
    return path


@pytest.mark.parametrize(("count", "apart"), [(8, 0.25), (1, 2)])
def test_repeated_notes_are_heard_apart_and_a_held_note_is_not(weights, tmp_path, count, apart):
    audio = struck(tmp_path / "a.wav", [1] * count, apart)
    notes = transcribe(audio, tmp_path / "a.mid", weights=weights, tempo=60)
    assert notes.pitch.tolist() == [69] * count
    assert notes.onset == pytest.approx(apart * np.arange(count), abs=0.03)


@pytest.mark.parametrize("levels", [[1, 1, 1], [1 / 16, 1, 1 / 4], [1 / 160, 1 / 10, 1 / 40]])
def test_velocity_is_the_square_root_of_amplitude_beside_the_loudest(weights, tmp_path, levels):
    gaps = np.c_[levels, np.zeros(3)].ravel()
    transcribe(struck(tmp_path / "a.wav", gaps, 0.4), tmp_path / "a.mid", weights=weights)
    notes = pretty_midi.PrettyMIDI(str(tmp_path / "a.mid")).instruments[0].notes
    expected = 120 * np.sqrt(np.array(levels) / max(levels))
    assert [x.velocity for x in notes] == pytest.approx(expected, abs=2)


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
    for name in ("not audio.wav", "not audio.mp3", "not audio.m4a", "raw samples.raw"):
        (tmp_path / name).write_text("hello" * 99)
    soundfile.write(tmp_path / "no sound.wav", [], 44100)
    soundfile.write(tmp_path / "no notes.wav", np.zeros(9999), 44100)
    soundfile.write(tmp_path / "not numbers.wav", [np.nan] * 9, 44100, "FLOAT")
    soundfile.write(tmp_path / "outside the limits.wav", np.zeros(9), 10)
    for path in [*tmp_path.iterdir(), tmp_path / "no such file.wav"]:
        with pytest.raises(EncoreError, match=f"{path.name}: .*{path.stem}"):
            transcribe(path, tmp_path / "a.mid", weights=weights)
    assert not (tmp_path / "a.mid").exists()
