"""Files that release 0.3.0 wrote, from made-up music, open and give the numbers that it gave."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import CPU, tune

from replication.apml import sec5_4_baselines
from replication.apml.learner import Stage, StageConfig, StageFiles
from replication.apml.sec5_2_pieces import Pieces
from replication.apml.sec5_3_judges import Judge
from replication.corpora.tokens import Corpus
from replication.fewshot import weights
from replication.fewshot.scorer import Scorer
from replication.fewshot.triples.composing import Composer
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import ComputeConfig
from replication.learning.evaluation import Condition
from replication.muml.samples import Samples
from replication.muml.sec6_1_evaluation import Protocol, evaluate
from replication.muml.sec6_2_sampling import Sampling, sample
from replication.music.encodings import faithful

OLD = Path(__file__).with_name("release_0_3")
EXPECTED = json.loads((OLD / "expected.json").read_text())
FLOAT32, ADAPTED = ComputeConfig("float32"), Condition(False, 0.1, 1, 2)


def test_a_token_file_opens_whole(corpus):
    assert Corpus.load(OLD / "tokens.npz").digest == corpus.digest


@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_a_checkpoint_gives_its_measurements_again(model, config, tmp_path):
    protocol = Protocol(episode=config.episode, seed=0, compute=FLOAT32, batches=2, batch=2)
    files = OLD / "tokens.npz", OLD / f"{model}.safetensors", tmp_path / "nll.csv"
    evaluate(*files, {"adapted": ADAPTED, "zero_shot": Condition()}, protocol, CPU)
    pd.testing.assert_frame_equal(
        *map(pd.read_csv, (files[2], OLD / f"{model}.csv.gz")), atol=1e-5, rtol=0
    )


def test_a_checkpoint_gives_its_samples_again(config, tmp_path):
    how = Sampling(
        episode=config.episode,
        seed=0,
        compute=FLOAT32,
        condition=ADAPTED,
        primes="query",
        samples=6,
    )
    sample(OLD / "tokens.npz", OLD / "transformer.safetensors", tmp_path / "new.npz", how, CPU)
    np.testing.assert_equal(
        *(vars(Samples.load(x)) for x in (tmp_path / "new.npz", OLD / "samples.npz"))
    )


def test_the_generators_weights_score_and_write_as_they_did():
    songs = [faithful.encode(tune("high", n)) for n in range(3)]
    network = weights.load(OLD / "generator.safetensors")
    assert Scorer(network, songs[:2]).nll(songs[2]) == pytest.approx(
        EXPECTED["generator"]["nll"], abs=1e-5
    )
    written = Composer(network, songs).compose(30, np.random.default_rng(0))
    assert written.pitch.tolist() == EXPECTED["generator"]["pitches"]


@pytest.mark.parametrize("name", EXPECTED["apml"])
def test_an_apml_method_adapts_as_it_did(name):
    files = StageFiles(
        *(OLD / f"apml-{x}" for x in ("pieces.npz", "tasks.npz", "backbone.safetensors"))
    )
    stage = Stage.load(files, StageConfig(seed=0, compute=FLOAT32, tokens_at_once=9999), CPU)
    method = sec5_4_baselines.build(name, stage, EXPECTED["apml"][name]["settings"])
    path = OLD / f"apml-{name}.safetensors"
    nll = method.validation_nll(Checkpoint.load(path).weights if path.exists() else {})
    assert nll == pytest.approx(EXPECTED["apml"][name]["nll"], abs=1e-4)


def test_a_judge_embeds_as_it_did():
    piece = Pieces.load(OLD / "apml-pieces.npz")[0]
    found = Judge(OLD / "apml-embedder.safetensors").embeddings(piece[None])[0]
    assert found.tolist() == pytest.approx(EXPECTED["embedding"], abs=1e-5)
