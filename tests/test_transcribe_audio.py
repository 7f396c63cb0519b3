"""Reading the audio files that people bring to `encore transcribe`."""

import os
from itertools import product

import numpy as np
import pytest
import soundfile

from replication.errors import FileError
from replication.musicnet import audio_files
from replication.musicnet.audio_files import check_audio, mono_blocks

TIME = np.arange(3 * 44100) / 44100
SOUND = 0.2 * np.sin(2 * np.pi * 440 * TIME) + 0.1 * np.sin(2 * np.pi * 300 * TIME**2)
OTHER = 0.05 * np.sin(2 * np.pi * 700 * TIME)


def read(path):
    check_audio(path)
    return np.concatenate(list(mono_blocks(path)))


def written(path, sound=SOUND, **options):
    soundfile.write(path, sound, 44100, **options)
    return path


@pytest.mark.parametrize("kind", ["mp3", "ogg", "aiff", "caf", "au", "w64", "rf64", "flac"])
def test_a_format_gives_its_sound_at_the_right_time(tmp_path, kind):
    found = read(written(tmp_path / f"a.{kind}"))
    assert np.std(found - SOUND) < 0.01 < np.std(np.roll(found, 10) - SOUND)


def test_an_mp3_has_no_gaps_between_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(audio_files, "BLOCK_SECONDS", 1)
    path = written(tmp_path / "a.mp3")
    assert np.abs(read(path) - soundfile.read(path)[0]).max() < 1e-3


@pytest.mark.parametrize("name", ["a.mp3", "no ending", os.fsdecode(b"\xe9t\xe9.wav")])
def test_the_name_does_not_decide_the_format(tmp_path, name):
    assert read(written(tmp_path / "a.wav").rename(tmp_path / name)) == pytest.approx(
        SOUND, abs=1e-3
    )


@pytest.mark.parametrize(
    ("left", "right", "mixed"),
    [
        (SOUND, OTHER + SOUND / 2, 0.75 * SOUND + OTHER / 2),
        (SOUND, -OTHER - SOUND / 2, 0.75 * SOUND + OTHER / 2),
        (SOUND, -SOUND, SOUND),
        (SOUND + 0.5, 0.4 - SOUND, SOUND),
        (SOUND + 0.5, SOUND - 0.3, SOUND),
    ],
)
def test_channels_are_mixed_in_phase_and_without_their_offsets(tmp_path, left, right, mixed):
    found = read(written(tmp_path / "a.wav", np.c_[left, right], subtype="FLOAT"))
    assert np.abs(found - mixed).max() < 1e-3


@pytest.mark.parametrize(
    ("kind", "kept"),
    [*product(["wav", "wavex", "rf64", "w64", "aiff", "au", "flac"], [0.7, 0.999]), ("ogg", 0.7)],
)
def test_a_file_that_was_cut_short_is_named(tmp_path, kind, kept):
    path = written(tmp_path / f"a.{kind}")
    assert len(read(path)) == len(SOUND)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(FileError, match=rf"a\.{kind}: .*cut short"):
        read(path)


def test_an_mp3_that_seems_cut_short_is_read_with_a_warning(tmp_path, caplog):
    path = written(tmp_path / "a.mp3")
    assert len(read(path)) == len(SOUND) and not caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 44100 < len(read(path)) < 2 * 44100
    assert "a.mp3: may be cut short" in caplog.text


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000])
def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path, size):
    whole, unknown = written(tmp_path / "a.wav").read_bytes(), size.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(whole[:4] + unknown + whole[8:40] + unknown + whole[44:])
    assert len(read(tmp_path / "a.wav")) == len(SOUND)
