import contextlib
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from filelock import FileLock
from helpers import Copy, encode_published, snakemake
from hypothesis import settings
from pretend_gpu import pretend_gpu

from replication import progress
from replication.apml.sec5_2_pieces import COLUMNS, Pieces
from replication.configs import from_plain
from replication.corpora.tokens import Corpus
from replication.learning.fast.workers import keep_autograd_forkable
from replication.muml.sec5_3_training import Config
from replication.music import remi

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")
torch.set_num_threads(1)
keep_autograd_forkable()


def folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def data():
    return folder_from("ENCORE_DATA")


@pytest.fixture(scope="session")
def reference():
    return folder_from("ENCORE_REFERENCE")


@pytest.fixture(scope="session")
def real_tokens(data, tmp_path_factory):
    paths = {name: tmp_path_factory.mktemp(name) / "tokens.npz" for name in ("lakh", "maestro")}
    for name, path in paths.items():
        encode_published(path, name, data)
    return paths


@pytest.fixture(scope="session")
def corpus():
    """Two genres of eight songs per split. A song's duration token is its row plus one."""
    rng, rows, parts = np.random.default_rng(0), [], []
    for split in ("train", "validation", "test"):
        for number in range(16):
            notes, row = int(rng.integers(40, 100)), len(rows)
            start, name = sum(map(len, parts)), f"song{row}"
            rows.append((name, f"{split}{number // 8}", split, name, f"d{row}", start, notes))
            parts.append(np.stack([1 + np.arange(notes), [row + 1] * notes, [2] * notes], axis=1))
    columns = ["song", "task", "split", "title", "digest", "start", "notes"]
    triples = np.concatenate(parts).astype(np.uint8)
    return Corpus("toy", "sixteenth", pd.DataFrame(rows, columns=columns), triples)


@pytest.fixture(scope="session")
def tokens(corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("toy") / "tokens.npz"
    corpus.save(path)
    return str(path)


@pytest.fixture(scope="session")
def styled_pieces():
    """Nine made-up styles of six pieces. Each has its own register, loudness and pace."""
    rng, rows, parts = np.random.default_rng(0), [], []
    for style, number in np.ndindex(9, 6):
        step, pitch = 2 << style % 3, 30 + 7 * style + rng.integers(8, size=110)
        parts.append(remi.spell(step * np.arange(110), pitch, 31 + 8 * style, step))
        rows.append(("toy", "toy", f"style{style}", f"piece{number}", len(rows), len(parts[-1])))
    return Pieces(pd.DataFrame(rows, columns=COLUMNS), np.concatenate(parts), {"toy": {"kept": 54}})


@pytest.fixture
def config():
    size = {"architecture": "transformer", "width": 16, "depth": 1, "dropout": 0.1, "heads": 2}
    settings = {"corpus": "toy", "encoding": "sixteenth", "method": "maml", "model": size}
    settings |= {"seed": 0, "steps": 12, "notes": 4, "batch": 2, "learning_rate": 0.01}
    settings |= {"episode": {"task": "genre", "support": 2, "query": 3, "notes": 4}}
    settings |= {"inner": {"rate": 0.1, "steps": 1}, "compute": {"compile": False}}
    return from_plain(Config, settings)


@pytest.fixture(scope="session")
def demo(tmp_path_factory, worker_id):
    """The folder of one run of the demo, which all test processes share, and what it printed."""
    base = tmp_path_factory.getbasetemp()
    base = base if worker_id == "master" else base.parent
    with FileLock(base / "demo.lock"):
        if not (base / "demo.txt").exists():
            (base / "demo.txt").write_text(snakemake(base / "my demo", "demo", "--cores", "2"))
    return base / "my demo", (base / "demo.txt").read_text()


@pytest.fixture
def copy(demo, tmp_path):
    return Copy(demo[0], tmp_path)


@pytest.fixture
def stop():
    """The event that asks a job to save its work and stop."""
    yield progress.STOP
    progress.STOP.clear()


@pytest.fixture
def gpu():
    """A context in which "cuda" works: on the real device if there is one, or else a stand-in."""
    return contextlib.nullcontext if torch.cuda.is_available() else pretend_gpu
