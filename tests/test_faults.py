"""Faults of the machine. Kills in training and damaged files are tested with their modules."""

import resource
import signal
import subprocess
import sys

import pandas as pd
import pytest
import torch
from helpers import CPU, table_files

from replication.claims import tables
from replication.errors import FileError
from replication.files import resume_path
from replication.learning import resuming
from replication.learning.checkpoints import Checkpoint
from replication.learning.gpus import least_busy
from replication.muml.sec5_3_training import train


def test_a_kill_while_a_checkpoint_is_written_leaves_the_last_one(tmp_path):
    Checkpoint({}, {"w": torch.zeros(9)}, step=1).save(tmp_path / "model")
    script = (
        "import os, sys, torch; from replication.learning.checkpoints import Checkpoint;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "Checkpoint({}, {'w': torch.ones(9)}, step=2).save(sys.argv[1])"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "model"])
    assert done.returncode == -signal.SIGKILL and Checkpoint.load(tmp_path / "model").step == 1


def test_a_full_disk_is_named_and_training_carries_on_afterwards(
    tokens, config, tmp_path, monkeypatch
):
    output, save = tmp_path / "model.safetensors", Checkpoint.save
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def with_little_room_after_step_5(self, path):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000 if self.step > 5 else limits[0], limits[1]))
        try:
            save(self, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with (
        monkeypatch.context() as patch,
        pytest.raises(FileError, match="resume: cannot be written"),
    ):
        patch.setattr(resuming, "SAVE_EVERY_SECONDS", -1)
        patch.setattr(Checkpoint, "save", with_little_room_after_step_5)
        train(tokens, output, config, CPU)
    assert list(tmp_path.iterdir()) == [resume_path(output)]
    assert [run["steps"] for run in train(tokens, output, config, CPU).runs] == [
        5,
        7,
    ]


def test_text_that_looks_like_a_formula_stays_text_in_a_table(tmp_path):
    frame = pd.DataFrame({"composer": ["=1+1", "Bach"], "gain": [-0.5, 1]})
    tables.write(frame, frame, table_files(tmp_path), "", "")
    assert (tmp_path / "t.csv").read_text() == "composer,gain\n'=1+1,-0.5\nBach,1\n"


def test_jobs_spread_over_gpus_and_take_a_place_that_is_freed(tmp_path):
    places = [least_busy(3, tmp_path) for _ in range(7)]
    assert [gpu for gpu, _ in places] == [0, 1, 2, 0, 1, 2, 0]
    places[4][1].close()
    assert least_busy(3, tmp_path)[0] == 1
