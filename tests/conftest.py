import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import settings

from replication.apml.sec5_pieces import COLUMNS, Pieces
from replication.corpora.tokens import Corpus
from replication.music import remi

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")
torch.set_num_threads(1)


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
    from replication.corpora.encode import published

    paths = {name: tmp_path_factory.mktemp(name) / "tokens.npz" for name in ("lakh", "maestro")}
    for name, path in paths.items():
        nowhere = {name: "file:///nowhere"}
        published(path, name=name, encoding=f"muml-{name}", data=data, sources=nowhere)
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
    return {
        "method": "maml",
        "model": {
            "architecture": "transformer",
            "width": 16,
            "depth": 1,
            "dropout": 0.1,
            "heads": 2,
        },
        "seed": 0,
        "steps": 12,
        "notes": 4,
        "batch": 2,
        "learning_rate": 0.01,
        "validate_every": 5,
        "compute": {"threads": 1, "precision": "auto", "compile": False},
        "episode": {"task": "genre", "support": 2, "query": 3, "notes": 4},
        "inner": {"rate": 0.1, "steps": 1},
    }
