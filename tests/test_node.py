"""Packing results and bringing them home. test_workflow.py makes the whole journey."""

import os
import shlex
from unittest import mock

import pytest
import torch

from replication import node
from replication.errors import FileError
from replication.files import resume_path
from replication.learning.checkpoints import Checkpoint
from replication.learning.headers import read_header


@pytest.fixture
def job(tmp_path):
    (tmp_path / "tokens").write_bytes(b"tokens")
    return node.Job("unused", [str(tmp_path / "tokens")], str(tmp_path / "model"))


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
    assert (tmp_path / "model").read_bytes() == content


def test_a_result_of_other_inputs_is_left_out(job, tmp_path, capsys):
    (tmp_path / "model").write_bytes(b"weights")
    parts = packed_away(job, tmp_path / "model", tmp_path)
    (tmp_path / "tokens").write_bytes(b"other tokens")
    node.bring_home([job], parts)
    assert not (tmp_path / "model").exists() and "other inputs" in capsys.readouterr().out


@pytest.mark.parametrize(("here", "kept"), [(3, 5), (8, 8)])
def test_the_further_of_two_unfinished_runs_is_kept(job, tmp_path, here, kept):
    state = resume_path(job.output)
    Checkpoint({}, {"w": torch.zeros(1)}, step=5).save(state)
    parts = packed_away(job, state, tmp_path)
    Checkpoint({}, {"w": torch.zeros(1)}, step=here).save(state)
    node.bring_home([job], parts)
    assert read_header(state)["step"] == kept


def test_a_job_is_asked_to_stop_before_the_limit_and_its_work_is_packed(job, tmp_path):
    script = (
        "import pathlib, signal, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]);"
        "signal.sigwait([signal.SIGUSR1]); pathlib.Path(sys.argv[1]).touch(); sys.exit(3)"
    )
    job = job._replace(command=shlex.join(["python", "-c", script, str(resume_path(job.output))]))
    with mock.patch.multiple(node, SECONDS_TO_PACK=-60):
        assert node.run([job], 2, tmp_path / "out", "cpu", 1)
    assert resume_path(job.output).exists() and len(list((tmp_path / "out").iterdir())) == 1
