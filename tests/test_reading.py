"""Folders with links, and MusicXML and ABC files."""

import sys

import numpy as np
import pytest
from helpers import folder_of
from music21 import converter, instrument

from replication.corpora import collection
from replication.corpora.tokens import Corpus
from replication.errors import FileError
from replication.music.folders import music_files
from replication.music.pieces import Source, read_pieces

TUNE = 'X:1\nT:Flûte\nM:3/4\nL:1/8\nQ:1/4=90\nK:G\n|:"G"G2 {B}AB c2-|c2 [DF]2 z2:|\ng6|a6|b6:|\n'
BAR_TWICE = [(67, 0, 1), (69, 1, 0.5), (71, 1.5, 0.5), (72, 2, 2), (62, 4, 1), (66, 4, 1)]
PLAYED = [
    *BAR_TWICE,
    *((p, t + 6, d) for p, t, d in BAR_TWICE),
]
PLAYED += [(pitch, 12 + 3 * n, 3) for n, pitch in enumerate([79, 81, 83] * 2)]


def saved(path):
    notes, tempi = Source.only(path).read()
    rows = zip(notes.pitch, notes.onset, notes.duration, strict=True)
    return sorted(rows, key=lambda x: x[1::-1]), tempi.prevailing(notes)


def test_links_are_followed_once_and_never_upwards(tmp_path, caplog):
    mine = folder_of("high", tmp_path / "home/mine", [0])
    folder_of("low", tmp_path / "home/private", [0])
    far = folder_of("low", tmp_path / "far", [1])
    links = {"a": far, "b": far, "loop": mine, "up": mine.parent, "gone": tmp_path / "unplugged"}
    for name, target in links.items():
        (mine / name).symlink_to(target)
    (far / "back").symlink_to(mine)
    assert music_files(mine) == [mine / "a/low 1.mid", mine / "high 0.mid"]
    assert caplog.messages == [f"skipped {mine / 'gone'}: the link leads nowhere"]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("latin-1", "\r")]
)
def test_abc_is_read_as_it_is_played(tmp_path, encoding, newline):
    (tmp_path / "a.ABC").write_text(TUNE, encoding, newline=newline)
    assert saved(tmp_path / "a.ABC") == (PLAYED, pytest.approx(60 / 90))


@pytest.mark.parametrize("ending", ["musicxml", "mxl", "xml"])
def test_musicxml_is_read_at_sounding_pitch(tmp_path, ending):
    score = converter.parseData(TUNE, format="abc")
    score.parts[0].insert(0, instrument.Clarinet())
    score.atSoundingPitch = score.parts[0].atSoundingPitch = False
    path = score.write("mxl" if ending == "mxl" else "musicxml", tmp_path / f"a.{ending}")
    assert saved(path) == ([(p - 2, t, d) for p, t, d in PLAYED], pytest.approx(60 / 90))


def test_each_tune_of_a_book_is_a_piece_and_a_bad_one_is_named(tmp_path, caplog):
    book = tmp_path / "airs/book.abc"
    book.parent.mkdir()
    book.write_text(f"%abc-2.1\nL:1/4\n\n{TUNE}\nX:2\nK:C\nCD|\n\nX:3\nM:4/4\nK:C\nCDEF|GABc|\n")
    first, third = read_pieces(book)
    assert (len(first.notes), third.source.tune, third.quarter_notes) == (len(PLAYED), 3, 2)
    assert "book.abc, tune 2: too short" in caplog.messages[0]
    collection.encode(tmp_path / "tokens.npz", tmp_path)
    songs = Corpus.load(tmp_path / "tokens.npz").songs["song"].tolist()
    assert songs == ["airs/book.abc, tune 1", "airs/book.abc, tune 3"]
    with pytest.raises(FileError, match="holds 3 tunes"):
        Source.only(book)


@pytest.mark.parametrize("name", ["a.xml", "a.mxl", "a.abc"])
def test_a_file_that_is_not_notation_is_refused_by_name(tmp_path, name):
    (tmp_path / name).write_text("<html>1 2 3</html>")
    with pytest.raises(FileError, match=f"{name}: (not readable as|has no pitched notes)"):
        list(read_pieces(tmp_path / name))


def test_without_music21_such_files_are_named_and_counted(tmp_path, caplog, monkeypatch):
    monkeypatch.setitem(sys.modules, "music21", None)
    folder_of("high", tmp_path, [0])
    for name in ("a.abc", "b.mxl"):
        (tmp_path / name).write_text(TUNE)
    skipped = []
    assert len(list(read_pieces(tmp_path, skipped))) == 1
    assert np.all(["pip install music21" in str(x) for x in skipped]) and len(skipped) == 2
    assert "b.mxl" in caplog.messages[1] and "skipped 2 of the 3" in caplog.messages[2]
