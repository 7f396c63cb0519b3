"""Packing results and bringing them home. test_workflow.py makes the whole journey."""

import os

import pytest
import torch

from replication import node
from replication.errors import FileError
from replication.learning.checkpoints import Checkpoint
from replication.learning.headers import read_header
from replication.workflow.job import Job, imported_path, resume_path


@pytest.fixture
def job(tmp_path):
    (tmp_path / "tokens").write_bytes(b"tokens")
    return Job("unused", {"tokens": str(tmp_path / "tokens")}, {"output": str(tmp_path / "model")})


def packed_away(job, path, tmp_path):
    parts = node.pack([job], tmp_path / "out")
    path.unlink()
    return parts


def test_large_results_travel_in_small_parts(job, tmp_path):
    content = os.urandom(17 * 2**20)
    (tmp_path / "model").write_bytes(content)
    parts = packed_away(job, tmp_path / "model", tmp_path)
    assert len(parts) == 2 and all(part.stat().st_size < 16 * 2**20 for part in parts)
    with pytest.raises(FileError, match="a part is missing"):
        node.bring_home([job], parts[:1])
    node.bring_home([job], parts[::-1])
    job.run()
    assert (tmp_path / "model").read_bytes() == content


def test_a_result_of_other_inputs_is_left_out(job, tmp_path, capsys):
    (tmp_path / "model").write_bytes(b"weights")
    parts = packed_away(job, tmp_path / "model", tmp_path)
    (tmp_path / "tokens").write_bytes(b"other tokens")
    node.bring_home([job], parts)
    assert not imported_path(job.output).exists() and "other inputs" in capsys.readouterr().out


@pytest.mark.parametrize(("here", "kept"), [(3, 5), (8, 8)])
def test_the_further_of_two_unfinished_runs_is_kept(job, tmp_path, here, kept):
    state = resume_path(job.output)
    Checkpoint({}, {"w": torch.zeros(1)}, step=5).save(state)
    parts = packed_away(job, state, tmp_path)
    Checkpoint({}, {"w": torch.zeros(1)}, step=here).save(state)
    node.bring_home([job], parts)
    assert read_header(state)["step"] == kept
