"""The onset network: its training, its scoring, and what the packaged one reaches."""

import shutil

import numpy as np
import pandas as pd
import pytest
import symusic
import torch

from replication.corpora.recordings import RATE
from replication.music.notes import Notes
from replication.musicnet import onsets_training, performances, published
from replication.musicnet.decoding import notes_in
from replication.musicnet.note_metrics import note_metrics
from replication.musicnet.onsets import KEYS, OnsetNetwork, inputs_of
from replication.musicnet.sec3_2_models import HOP, MODELS, Model

needs_fluidsynth = pytest.mark.skipif(not shutil.which("fluidsynth"), reason="no fluidsynth")


@pytest.fixture(scope="module")
def model(data):
    if not (folder := data / "musicnet/published_weights/mlp_small_avg").exists():
        pytest.skip("the data folder has no published weights")
    return Model.of(published.read(folder))


def score_of(pitches, apart, program=0):
    score, track = symusic.Score(480, "second"), symusic.Track(program=program, ttype="second")
    for place, pitch in enumerate(pitches):
        track.notes.append(symusic.Note(0.5 + place * apart, apart, pitch, 90, "second"))
    score.tracks.append(track)
    return score


def test_note_metrics_on_a_case_worked_by_hand():
    # The first true note began before the sound did.
    truth = np.array([[-RATE, 0, 50], [RATE, 2 * RATE, 60], [2 * RATE, 3 * RATE, 62]])
    # In seconds: one is right, one repeats it, one is 60 ms late, and one has the wrong pitch.
    notes = Notes.of([60, 60, 62, 63], 2 * np.array([0.98, 1.04, 2.06, 2]), 0.1)
    found = note_metrics(notes, truth, 3 * RATE)
    assert [found[f"note_{x}"] for x in ("precision", "recall", "f1")] == [1 / 4, 1 / 2, 1 / 3]
    assert found["frame_precision"] == pytest.approx(0.13 / 0.2, abs=0.05)
    assert found["frame_recall"] == pytest.approx(0.13 / 2, abs=0.01)


@needs_fluidsynth
@pytest.mark.parametrize(("pitch", "apart", "program"), [(60, 0.125, 0), (69, 0.5, 40)])
def test_eight_repeated_notes_are_eight(model, pitch, apart, program):
    sound, _ = performances.played(score_of([pitch] * 8, apart, program))
    notes = notes_in([sound], model, OnsetNetwork.load(), seconds_per_beat=1)
    assert notes.pitch.tolist() == [pitch] * 8
    assert notes.onset == pytest.approx(0.5 + apart * np.arange(8), abs=0.05)


@needs_fluidsynth
def test_piano_pieces_that_it_never_heard_are_right_unless_their_notes_are_moved(model, data):
    rng, found = np.random.default_rng(0), []
    for score in list(filter(performances.is_piano, performances.pieces(data, "test")))[::6]:
        sound, truth = performances.played(performances.passage(score, 4, rng))
        notes = notes_in([sound], model, OnsetNetwork.load())
        moved = truth + np.array([0, 0, 1])
        found.append([note_metrics(notes, x, len(sound))["note_f1"] for x in (truth, moved)])
    right, wrong = np.mean(found, 0)
    assert right >= 0.9 and wrong < 0.1


def test_no_work_is_in_two_splits_and_the_excerpts_are_in_none(model, data):
    listed = pd.read_csv(data / "musicnet/musicnet_metadata.csv", index_col="id")
    excerpts = pd.read_csv(data / "musicnet/audio_excerpts/excerpts.csv")["id"]
    ids = [excerpts, *(performances.ids_of(data, x) for x in ("train", "validation", "test"))]
    works = [set(listed.loc[x, "composer"] + listed.loc[x, "catalog_name"]) for x in ids]
    assert all(works) and sum(map(len, works)) == len(set.union(*works))


@needs_fluidsynth
@pytest.mark.parametrize("seed", range(3))
def test_a_varied_passage_sounds_at_the_times_and_pitches_of_its_labels(seed):
    rng = np.random.default_rng(seed)
    sound, labels = performances.played(performances.varied(score_of([60, 67, 64, 73], 0.5), rng))
    sound, (start, _, pitch) = performances.recorded(sound, rng), labels[labels[:, 0].argmin()]
    before, after = (np.abs(np.fft.rfft(sound[x : x + 8820], RATE)) for x in (start - 8820, start))
    hertz, beside = (round(440 * 2 ** ((x - 69) / 12)) for x in (pitch, pitch + 2))
    assert after[hertz] > 4 * max(before[hertz], after[beside])


def test_training_learns_where_a_tone_starts():
    time, model = np.arange(3 * RATE) / RATE, Model(MODELS[2])
    torch.nn.init.zeros_(model.beta)

    def example(start):
        sound = np.float32(np.sin(2 * np.pi * 440 * time) * (time >= start) * (time < start + 0.5))
        labels = np.array([[start * RATE, (start + 0.5) * RATE, 69]], int)
        return onsets_training.example(sound, labels, model)

    config = onsets_training.Config(steps=80, batch=8, learning_rate=0.01)
    network = onsets_training.fit([example(0.8), example(1.5)], config)
    onset = network(inputs_of(example(1.1).planes.float(), torch.tensor(KEYS)))[:, 0]
    key, frame = np.unravel_index(int(onset.argmax()), onset.shape)
    assert KEYS[key] == 69 and abs(frame - 1.1 * RATE / HOP) < 3
