import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import CPU, ROOT, copy_code, parsed, planned, rules_run, snakemake
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.io import wavfile
from sklearn import metrics as sklearn

from benchmarks import stock_musicnet
from replication.corpora import synthesised
from replication.corpora.layouts import METADATA, WEIGHTS_FOLDERS
from replication.corpora.recordings import RATE, Recordings, timeline
from replication.errors import FileError
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, ComputeConfig
from replication.learning.params import with_params
from replication.learning.seeding import seeded
from replication.music.midi import write_midi
from replication.music.notes import Notes
from replication.musicnet import excerpts, sec3_3_training, verdicts
from replication.musicnet import sec4_evaluation as evaluate
from replication.musicnet.sec3_2_models import MODELS, Model
from replication.musicnet.sec3_3_training import batch, split
from replication.musicnet.sec4_results import gains_of

needs_fluidsynth = pytest.mark.skipif(not shutil.which("fluidsynth"), reason="no fluidsynth")
REPORTED = ROOT / "tables/reported/musicnet"


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "musicnet"
    return folder, stock_musicnet.write_noise(folder, 6, seconds=3)


@pytest.fixture
def musicnet(data):
    if not (data / "musicnet/audio_excerpts").exists():
        pytest.skip("the data folder has no MusicNet excerpts")
    return data / "musicnet"


@given(st.lists(st.tuples(st.integers(-5, 40), st.integers(0, 20), st.sampled_from([0, 60, 127]))))
def test_the_look_up_is_the_naive_one(rows):
    notes = np.array([(start, start + length, pitch) for start, length, pitch in rows], int)
    changes, bits = timeline(notes.reshape(-1, 3), 30)
    table = pd.DataFrame({"samples": [30, 30]})
    twice = Recordings(None, table, np.append(changes, 30 + changes), np.tile(bits, (2, 1)))
    for place, labels in enumerate(twice.labels(np.arange(60) // 30, np.arange(60) % 30)):
        assert set(np.flatnonzero(labels)) == {p for a, b, p in notes if a <= place % 30 < b}


@pytest.mark.parametrize("number", MODELS)
def test_scores_and_gradients_are_those_of_a_plain_loop(noise, number):
    model, count = MODELS[number], 6 if number < 5 else 5  # for Model 5, two parts
    with seeded(0):
        weights = {name: 3e4 * weight for name, weight in Model(model).state_dict().items()}
    module = with_params(Model(model), weights)
    plain = stock_musicnet.PlainLoop(*noise, model, "cpu")
    starts = 20_000 * np.arange(count)
    windows, labels = batch(
        Recordings.index(noise[0]), np.arange(count), starts, model.window, Compute()
    )
    scaled, expected = map(torch.from_numpy, plain.batch(starts))
    assert torch.equal(labels.float(), expected) and expected.any()
    scores = stock_musicnet.scores(model, weights, scaled)
    assert torch.allclose(module(windows), scores, atol=1e-4)
    ours = module.gradient(windows, labels, torch.float32)[1]
    for a, b in zip(ours, plain.gradient(weights, starts), strict=True):
        assert (a - b).norm() < 2e-3 * b.norm()


def test_metrics_and_the_threshold_are_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.random((20, 16)) < 0.2
    scores = np.round(rng.normal(0.4 * labels, 0.2), 2)  # so that many lie on a threshold
    f1 = [sklearn.f1_score(labels.ravel(), scores.ravel() > x) for x in evaluate.THRESHOLDS[::5]]
    threshold = evaluate.best_threshold(scores, labels)
    assert threshold == evaluate.THRESHOLDS[::5][np.argmax(f1)]
    found, predicted = evaluate.metrics(scores, labels, threshold), scores.ravel() > threshold
    assert found["precision"] == sklearn.precision_score(labels.ravel(), predicted)
    assert found["recall"] == sklearn.recall_score(labels.ravel(), predicted)


def test_the_split_has_the_papers_sizes(musicnet):
    listed = pd.read_csv(musicnet / "musicnet_metadata.csv").eval("samples = seconds * 44100")
    tables = [split(Recordings(None, listed, None, None), seed) for seed in (0, 0, 1)]
    assert tables[0].equals(tables[1]) and not tables[0].equals(tables[2])
    expected = pd.read_csv(REPORTED / "table1.csv", index_col="composer")
    by_composer = tables[0].groupby("composer")["test"]
    assert by_composer.size()[expected.index].tolist() == expected["recordings"].tolist()
    assert by_composer.sum()[expected.index].tolist() == [3] * 5 + [2] * 2 + [1] * 3


def in_units_of(samples, decimals=6):
    def change(text):
        labels = pd.read_csv(io.BytesIO(text))
        times = (labels[["start_time", "end_time"]] / samples).round(decimals)
        return labels.assign(**times).to_csv(index=False).encode()

    return change


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("train_data/2.wav", lambda x: x[:-999], "not a whole WAV file"),
        ("train_data/2.wav", lambda x: b"", "not a whole WAV file"),
        ("train_labels/2.csv", lambda x: x.splitlines()[0], "lists no notes"),
        ("train_labels/2.csv", lambda x: x + b"5,9,200,1\n", "line 32 is not a start"),
        ("train_labels/2.csv", lambda x: x.replace(b",", b";"), "not a CSV file with start_time"),
        ("train_labels/2.csv", lambda x: x + b"\n5,inf,60,1\n", "line 33 is not a start"),
        ("train_labels/2.csv", in_units_of(RATE), "its notes end at .* must be in samples"),
        ("train_labels/2.csv", in_units_of(RATE, 0), "its notes end at .* must be in samples"),
        ("train_labels/2.csv", in_units_of(RATE / 1000), "its notes end at .* must be in samples"),
        ("train_labels/2.csv", in_units_of(RATE / 1e6), "its notes end at .* must be in samples"),
        (METADATA, lambda x: x + b"2,Bach\n", "line 8 lists recording 2 again"),
        (METADATA, lambda x: x + b"7, \n", "line 8 lacks a composer"),
        (METADATA, lambda x: x + b"seven,Bach\n", "line 8 lacks a composer, or a whole number"),
        (METADATA, lambda x: x.splitlines()[0], "lists no recordings"),
    ],
)
def test_a_faulty_recording_is_named(noise, tmp_path, file, change, cause):
    path = shutil.copytree(noise[0], tmp_path / "copy") / file
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(FileError, match=f"{file}: {cause}"):
        Recordings.index(tmp_path / "copy")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["Bach", "bach", "BACH", " Bach", "Bach ", "bach\xa0"], ["Bach"] * 6),
        (["Dvořák", "Fauré", "Bach."] * 2, ["Dvorak", "Faure", "Bach"] * 2),
        (["bach"] * 6, ["Bach"] * 6),
        (["De Falla", "de  Falla", "de Falla"] * 2, ["de Falla"] * 6),
        (["Bach", "Bache"] * 3, ["Bach", "Bache"] * 3),
    ],
)
def test_case_spaces_and_order_make_no_other_composer(noise, tmp_path, typed, meant):
    folder = shutil.copytree(noise[0], tmp_path / "copy")
    listed = pd.read_csv(folder / METADATA).assign(composer=typed)
    listed[::-1].rename(columns={"composer": "Composer "}).to_csv(folder / METADATA, index=False)
    assert Recordings.index(folder).table["composer"].tolist() == meant


def test_the_published_weights_reach_their_precision_on_real_audio(musicnet):
    found = excerpts.measure(musicnet.parent, "file:///nowhere")
    assert len(found) == 4
    for model in ("model2", "model4"):
        assert (found[f"ap_{model}"] - found[f"expected_ap_{model}"]).abs().max() < 0.02
    assert found["note_f1"].mean() >= 0.35
    recorded = pd.read_csv(ROOT / "tables/recorded/musicnet/excerpts.csv").drop(columns="id")
    assert (found[recorded.columns] - recorded).abs().max(axis=None) < 0.02


def test_the_papers_own_numbers_pass_its_claims_and_their_opposite_fails():
    minutes = pd.read_csv(REPORTED / "table1.csv", index_col="composer")["minutes"]
    theirs = gains_of(pd.read_csv(REPORTED / "results.csv"), minutes)

    def judged(ours, scale="paper"):
        claims = verdicts.claims(ours.assign(scale=scale), theirs, 100)
        return [claim.verdict for claim in claims if claim.item == "prose"]

    assert judged(theirs) == ["replicated"] * 5
    opposite = theirs.eval(
        "gain = 0.01 * (minutes < 42) - gain\nlead_over_reset = -lead_over_reset"
    )
    assert judged(opposite) == ["not_replicated"] * 5
    assert judged(theirs.query("model < 5"), "stand-in")[2:4] == ["not_comparable", "not_run"]


def test_a_control_has_as_many_windows_as_the_composer_but_from_all():
    table = pd.DataFrame({"composer": ["Haydn"] * 3 + ["Bach"] * 40, "test": [True] + [False] * 42})
    shared = {
        "seed": 0,
        "steps": 1,
        "compute": ComputeConfig(),
        "musicnet_model": 2,
        "method": "",
        "rate": 1,
    }

    def steps(**own):
        config = sec3_3_training.Config(**shared, windows_per_recording=1, test_seed=0, **own)
        return np.stack([*map(sec3_3_training.batches(table, config), range(200))])

    assert steps(composer="Haydn").tolist() == [[1, 2]] * 200
    control, equal = steps(matching="Haydn"), steps(composer="Haydn", windows=16)
    assert control.shape == (200, 2) and set(control.ravel()) == set(range(1, 43))
    assert equal.shape == (200, 16) and set(equal.ravel()) == {1, 2}


def test_a_gain_has_students_interval_and_a_run_that_did_not_learn_gives_none():
    blocks = np.random.default_rng(0).random((3, 10))
    frame = pd.DataFrame(blocks).add_prefix("block").assign(average_precision=blocks.mean(1))
    frame = frame.assign(composer="Bach", model=2, experiment=["reset", "original", "fine_tuned"])
    minutes = pd.Series({"Bach": 9}, name="minutes")
    found, stuck = (
        gains_of(frame.assign(learned=[x, True, True]), minutes).iloc[0] for x in (True, False)
    )
    low, high = stats.ttest_rel(blocks[2], blocks[1]).confidence_interval()
    assert found[["gain", "gain_margin"]].tolist() == pytest.approx(
        [(high + low) / 2, (high - low) / 2]
    )
    assert (
        pd.notna(found["lead_over_reset"])
        and pd.isna(stuck["lead_over_reset"])
        and stuck["gain"] == found["gain"]
    )


def test_model_5_can_start_from_the_filters_of_model_4(noise, tmp_path, monkeypatch):
    own = {"bases": ["own"], "run": [5], "models": {"model5": {"filters_from": "model4"}}}
    planned_files = " ".join(planned(tmp_path, "musicnet", musicnet=own))
    assert (
        "model5-base-all-from-model4" in planned_files
        and "model4-base-all-from-scratch" in planned_files
    )
    monkeypatch.setattr(sec3_3_training, "WATCHED_WINDOWS", 1)
    Checkpoint({"musicnet_model": 4}, dict((start := Model(MODELS[4])).state_dict())).save(
        tmp_path / "4"
    )
    Recordings.index(noise[0]).save(index := tmp_path / "official.npz")
    config = sec3_3_training.Config(
        seed=0,
        steps=1,
        compute=ComputeConfig(),
        musicnet_model=5,
        method="base",
        rate=0,
        windows_per_recording=1,
        test_seed=0,
        windows=1,
    )
    trained = sec3_3_training.train(
        index, tmp_path / "5", noise[0].parent, config, CPU, tmp_path / "4"
    )
    assert torch.equal(trained.weights["w"], start.w) and len(trained.weights["beta"]) == 223 * 500


def test_only_the_papers_settings_count_as_its_scale(tmp_path):
    def scale(**own):
        return parsed(tmp_path, musicnet=own).musicnet_labels()["scales"][""]

    assert scale() == scale(bases=["published"]) == "paper"
    assert "run [2] instead of" in scale(run=[2]) and "base own instead of" in scale(bases=["own"])
    assert "synthesised" in scale(audio="synthesised")


SMALL = "musicnet={composers: [Bach], bases: [published], run: [1], models: {model1: {steps: 2}}}"


@pytest.fixture(scope="module")
def recorded(noise, tmp_path_factory):
    """A copy of the code, in which a small run on data in the official layout is recorded."""
    root = copy_code(tmp_path_factory.mktemp("recorded"))
    data = shutil.copytree(noise[0].parent, root / "my data")
    folder = data / "musicnet/published_weights" / WEIGHTS_FOLDERS[1]
    folder.mkdir(parents=True)
    for name, weight in Model(MODELS[1]).state_dict().items():
        np.save(folder / f"{name}.npy", 1e4 * weight.numpy())
    shutil.rmtree(root / "tables/recorded/musicnet")
    (root / "README.md").touch()
    snakemake(root, "musicnet", "record_musicnet", config=[f"data={data}", SMALL], root=root)
    return root


def test_the_workflow_runs_on_a_folder_in_the_official_layout(recorded, tmp_path):
    table = pd.read_csv(recorded / "tables/musicnet/table2.csv", index_col="experiment")
    assert table["tested_in_base_training"].to_dict() == {
        "reset": 0,
        "original": 1,
        "fine_tuned": 1,
        "control": 1,
    }
    assert set(table["audio"]) == {"official"} and table["average_precision"].between(0, 0.2).all()
    assert (
        not table["learned"]["reset"]
        and "did not learn" in (recorded / "tables/musicnet/gains.md").read_text()
    )
    assert "not run" in (recorded / "tables/musicnet/table2.md").read_text()
    judged = pd.read_csv(recorded / "tables/musicnet/verdicts.csv")
    assert set(judged["verdict"]) == {"not_comparable", "not_run"}

    def pending(place):
        config = [f"data={place}", SMALL]
        return rules_run(snakemake(recorded, "musicnet", "-n", config=config, root=recorded))

    # The same recordings elsewhere change nothing. Other labels, audio or weights do.
    moved = shutil.copytree(recorded / "my data", tmp_path / "moved", copy_function=shutil.copy)
    assert not pending(moved)
    for file in (
        "train_labels/2.csv",
        "train_data/2.wav",
        f"published_weights/{WEIGHTS_FOLDERS[1]}/w.npy",
    ):
        original = (path := moved / "musicnet" / file).read_bytes()
        path.write_bytes(original[:-2] + b"0\n")
        assert {"musicnet_train", "musicnet_table2"} <= pending(moved)
        path.write_bytes(original)


def test_the_recorded_measurements_give_the_same_tables_with_no_data(recorded, tmp_path):
    printed = snakemake(tmp_path, "musicnet", config=["weights=recorded"], root=recorded)
    assert not rules_run(printed) & {"musicnet_index", "musicnet_train", "musicnet_evaluate"}
    ours, theirs = tmp_path / "tables/musicnet", recorded / "tables/recorded/musicnet"
    for name in ("table2.csv", "gains.csv", "gains.md", "verdicts.csv"):
        assert (ours / name).read_bytes() == (theirs / name).read_bytes()
    listed = json.loads((ours / "provenance.json").read_text())["results_from_other_code"]
    assert listed == ["model1-published.csv.gz", "recordings.csv"]


@pytest.mark.parametrize(
    ("setting", "named"),
    [("musicnet={models: {model1: {steps: 3}}}", "musicnet.models"), ("seeds=[1]", "seeds")],
)
def test_they_do_not_pass_for_a_run_with_other_settings(recorded, tmp_path, setting, named):
    options = {"config": ["weights=recorded", setting], "root": recorded, "succeeds": False}
    printed = snakemake(tmp_path, "musicnet", "-n", **options)
    assert named in printed.partition("the recorded run has another")[2]


@needs_fluidsynth
def test_synthesised_sound_lies_where_its_labels_say(tmp_path):
    write_midi(Notes.of([69, 57], [2, 60], 1), tmp_path / "a.mid")
    found = synthesised.render([(7, "Bach", (tmp_path / "a.mid").read_bytes())], tmp_path / "out")
    sound = wavfile.read(tmp_path / "out/train_data/7.wav")[1].astype(float)
    for second, pitch, hertz in ((1, 69, 440), (30, 57, 220)):
        start = second * RATE
        labels = found.labels(np.zeros(2, int), np.array([start - 1, start]))
        assert np.argwhere(labels).tolist() == [[1, pitch]]
        around = np.abs(sound[start - 4410 : start + 4410])
        assert abs(np.argmax(around > around.max() / 20) - 4410) < 441
        spectrum = np.abs(np.fft.rfft(sound[start : start + RATE // 2], RATE))
        assert abs(spectrum.argmax() - hertz) < 3
