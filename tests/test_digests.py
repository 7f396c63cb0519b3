"""What a digest of code or of data notices, and what it must not."""

import os
from pathlib import Path

import pytest

from replication import contents
from replication.claims.record import shortfalls
from replication.workflow import code

MAIN = '''"""About this module."""
import numpy as np
from helper import shift
import other as far

LIMIT = 3
TABLE = {}
TABLE["key"] = 1


class Scaler:
    def apply(self, x):
        return 2 * x


def run(x):
    """About this function."""
    from late import last

    return np.abs(Scaler().apply(shift(x))) + far.used(LIMIT) + last(TABLE)  # a comment


def unrelated():
    return 7
'''
FILES = {
    "main": MAIN,
    "helper": "def shift(x):\n    return x + 10\n\n\ndef spare():\n    return 11\n",
    "other": "def used(x):\n    return x + 20\n\n\ndef unused():\n    return 21\n",
    "late": "def last(x):\n    return 30\n",
}


def digest_after(folder, old="", new=""):
    for name, text in FILES.items():
        (folder / f"{name}.py").write_text(text.replace(old, new))
    for cached in (code.code_digest, code._described, code._source):
        cached.cache_clear()
    return code.code_digest(Path("main.py"), "run")


@pytest.mark.parametrize(
    ("old", "new", "noticed"),
    [
        ("a comment", "another comment", False),
        ("About this", "Concerning this", False),
        ("2 * x", "(2  *  x)", False),
        ("return 7", "return 8", False),
        ("return 11", "return 12", False),
        ("return 21", "return 22", False),
        ("2 * x", "3 * x", True),
        ("LIMIT = 3", "LIMIT = 4", True),
        ('"key"] = 1', '"key"] = 2', True),
        ("x + 10", "x + 11", True),
        ("x + 20", "x + 21", True),
        ("return 30", "return 31", True),
        ("np.abs", "np.sqrt", True),
        ("import numpy as", "import cupy as", True),
    ],
)
def test_only_code_that_the_function_can_run_decides(old, new, noticed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert any(old in text for text in FILES.values())
    assert (digest_after(tmp_path) != digest_after(tmp_path, old, new)) == noticed


def test_the_digest_is_the_same_in_every_version_of_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert digest_after(tmp_path) == "1dba3171369d8c75"


def test_a_folder_is_known_by_its_contents_even_if_an_edit_keeps_the_time_stamp(tmp_path):
    (file := tmp_path / "a.csv").write_text("one")
    before, stat = contents.folder_digest(tmp_path, "*.csv"), file.stat()
    file.touch()
    assert contents.folder_digest(tmp_path, "*.csv") == before
    (other := tmp_path / "b").write_text("two")
    other.replace(file)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert contents.folder_digest(tmp_path, "*.csv") != before


def test_a_download_keeps_a_folders_digest_and_a_later_correction_does_not(tmp_path):
    before = contents.folder_digest(tmp_path, "*.csv")
    for name in ("a.csv", "b.csv"):
        with contents.downloading(tmp_path, "*.csv"):
            (tmp_path / name).write_text("as published")
    assert contents.folder_digest(tmp_path, "*.csv") == before
    (tmp_path / "a.csv").write_text("corrected")
    assert contents.folder_digest(tmp_path, "*.csv") != before


def test_a_run_may_be_recorded_only_over_one_that_is_no_larger():
    recorded = {"steps": {"a": 10}, "seeds": [0], "test_seed": 0, "audio": "official"}
    assert not list(shortfalls(recorded | {"steps": {"a": 20}, "seeds": [0, 1]}, recorded))
    for change in ({"steps": {"a": 5}}, {"seeds": [1]}, {"test_seed": 1}, {"audio": "synthesised"}):
        assert len(list(shortfalls(recorded | change, recorded))) == 1
