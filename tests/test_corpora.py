"""Finding, verifying and downloading data sets. Downloads come from this machine only."""

import hashlib
import shutil
import subprocess
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import table_files

from replication.corpora import lakh, maestro
from replication.corpora.encode import encode_songs
from replication.corpora.tokens import Corpus
from replication.errors import EncoreError, FileError
from replication.muml.sec3_datasets import table1
from replication.music.midi import write_midi
from replication.music.notes import Notes

CSV = "maestro-v2.0.0/maestro-v2.0.0.csv"
NOWHERE = "file:///nowhere"


def with_checksums(source, folder, **download):
    checksums = folder.parent / "checksums.txt"
    checksums.write_text(source.checksums_of(folder))
    return replace(source, checksums=checksums, download=partial(source.download, **download))


@pytest.fixture
def origin(tmp_path):
    return tmp_path / "origin"


@pytest.fixture
def small_maestro(origin):
    rows = ["canonical_composer,canonical_title,split,year,midi_filename"]
    for number, split in enumerate(["train", "test"]):
        write_midi(
            Notes.of([60 + number] * 3, [0, 1, 2], 1),
            origin / maestro.FOLDER / f"2004/{number}.midi",
        )
        rows.append(f'Frédéric Chopin,"Étude, No. {number}",{split},2004,2004/{number}.midi')
    (origin / CSV).write_text("\n".join(rows), encoding="utf-8")
    archive = Path(shutil.make_archive(str(origin / "archive"), "zip", origin, maestro.FOLDER))
    sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()
    return with_checksums(maestro.MAESTRO, origin / maestro.FOLDER, sha256=sha256)


@pytest.fixture
def server(origin, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=origin)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def assert_explained(source, data, url, cause):
    with pytest.raises(EncoreError, match=cause) as error:
        source.obtain(data, url)
    for part in (url, str(data / source.folder), "`make demo` needs no data"):
        assert part in str(error.value)


def test_maestro_is_downloaded_once(small_maestro, server, tmp_path):
    data = tmp_path / "my data"
    songs = small_maestro.obtain(data, f"{server}/archive.zip")
    assert [path.name for path in data.iterdir()] == [maestro.FOLDER]
    assert songs.equals(small_maestro.obtain(data, NOWHERE))
    corpus = encode_songs("maestro", "sixteenth", songs, data / maestro.FOLDER)
    assert corpus.song(corpus.split("test").index[0]).tolist() == [[61, 4, 4]] * 3


def test_maestros_archive_cannot_write_outside_its_folder(origin, server, tmp_path):
    origin.mkdir()
    with zipfile.ZipFile(origin / "up.zip", "w") as archive:
        archive.writestr("../up.txt", "")
    checksum = hashlib.sha256((origin / "up.zip").read_bytes()).hexdigest()
    maestro.download(f"{server}/up.zip", tmp_path / "scratch", checksum)
    assert list(tmp_path.rglob("up.txt")) == [tmp_path / "scratch/up.txt"]


@pytest.mark.parametrize(("file", "cause"), [("absent.zip", "download failed"), (CSV, "SHA256")])
def test_a_failed_download_leaves_nothing(small_maestro, server, tmp_path, file, cause):
    assert_explained(small_maestro, tmp_path / "data", f"{server}/{file}", cause)
    assert not list((tmp_path / "data").iterdir())


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("maestro-v2.0.0/2004/1.midi", None, r"1 of 2 MIDI files missing \(2004/1.midi\)"),
        (
            "maestro-v2.0.0/2004/1.midi",
            lambda x: x[:-1],
            r"1 of 2 MIDI files damaged \(2004/1.midi",
        ),
        (CSV, None, "maestro-v2.0.0.csv is missing"),
        (CSV, lambda x: x.replace(b"test", b"train"), "does not list the published"),
        (CSV, lambda x: x.replace(b",", b";"), "maestro-v2.0.0.csv is not as published"),
    ],
)
def test_a_faulty_copy_is_explained_and_not_replaced(
    small_maestro, origin, server, file, change, cause
):
    path = origin / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    assert_explained(small_maestro, origin, f"{server}/archive.zip", cause)


def test_metadata_saved_by_a_spreadsheet_is_the_same_data(small_maestro, origin):
    before = small_maestro.obtain(origin, NOWHERE)
    header, *rows = (origin / CSV).read_text("utf-8").splitlines()
    (origin / CSV).write_bytes("\r\n".join([header, *rows[::-1], ",,,,", ""]).encode("utf-8-sig"))
    assert small_maestro.obtain(origin, NOWHERE).equals(before)


@pytest.fixture
def titled(small_maestro, origin, monkeypatch):
    """With letters that a Windows code page has and lacks, and spaces that are as published."""
    text = (origin / CSV).read_text("utf-8").replace('Étude, No. 1"', 'Janáček’s  Étude "')  # noqa: RUF001
    (origin / CSV).write_text(text, "utf-8")
    monkeypatch.setattr(maestro, "TITLES", origin / "titles.json")
    maestro.TITLES.write_text(maestro.titles_of(origin / maestro.FOLDER))
    return text


@pytest.mark.parametrize(
    "saved",
    [
        lambda x: x.encode("utf-8"),
        lambda x: x.encode("cp1252", "replace"),
        lambda x: x.replace("č", "c").encode("cp1252"),
        lambda x: x.encode("mac_roman", "replace"),
        lambda x: x.replace("  ", " ").replace(' "', '"').encode(),
        lambda x: x.replace("Frédéric Chopin", " FRÉDÉRIC  chopin ", 1).encode(),
    ],
)
def test_titles_are_the_published_ones_however_they_were_saved(
    small_maestro, origin, titled, saved
):
    published = pd.read_csv(origin / CSV)
    (origin / CSV).write_bytes(saved(titled))
    expected = published["canonical_composer"] + ": " + published["canonical_title"]
    assert small_maestro.obtain(origin, NOWHERE)["title"].tolist() == expected.tolist()


@pytest.mark.parametrize("title", ["Étude, No. 9", "Étude", ""])
def test_another_title_is_named_by_the_verification(small_maestro, origin, titled, title):
    (origin / CSV).write_text(titled.replace("Étude, No. 0", title), "utf-8")
    assert_explained(small_maestro, origin, NOWHERE, "gives 2004/0.midi another composer or title")


def test_maestro_saved_by_excel_has_the_titles_of_the_published_file(data, tmp_path):
    (tmp_path / maestro.FOLDER).mkdir()
    (tmp_path / CSV).write_bytes((data / CSV).read_text("utf-8").encode("cp1252", "replace"))
    published = pd.read_csv(data / CSV)
    expected = published["canonical_composer"] + ": " + published["canonical_title"]
    assert maestro.index(tmp_path / maestro.FOLDER)["title"].tolist() == expected.tolist()
    assert maestro.titles_of(data / maestro.FOLDER) == maestro.TITLES.read_text()


def test_lakh_comes_out_of_three_commits(origin, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(
            ["git", "-C", origin / "lakh", *identity, *arguments], text=True
        )

    folder = origin / "lakh"
    for song, pitch in (("A", 60), ("B", 62), ("UNLABELLED", 64)):
        write_midi(Notes.of([pitch], 0, 1), folder / f"midi/{song}-all-no_drums.mid")
    (folder / "labels").mkdir()
    (folder / lakh.GENRES).write_text("# comment\nA\tFolk\tJazz\nB\tRap\nUNCLEANSED\tJazz\n")
    (folder / lakh.CLEANSED).write_text("0a    A\n1b    B\n2c    UNLABELLED\n")
    source, parts = with_checksums(lakh.LAKH, folder), []
    git("init", "-q")
    for path in (lakh.GENRES, lakh.CLEANSED, "midi"):
        git("add", path)
        git("commit", "-qm", "add")
        parts.append(f"{git('rev-parse', 'HEAD').strip()}:{path}")
        git("rm", "-qr", "--cached", path)
    git("commit", "-qm", "remove")
    source = replace(source, download=partial(lakh.download, history=lakh.History(*parts)))

    assert_explained(source, tmp_path / "data", NOWHERE, "download failed")
    songs = source.obtain(tmp_path / "data", folder.as_uri())
    assert songs[["song", "task", "split"]].to_numpy().tolist() == [
        ["A", "Folk", "train"],
        ["A", "Jazz", "test"],
        ["B", "Rap", "unused"],
    ]
    assert len(list((tmp_path / "data/lakh/midi").iterdir())) == 2


def test_a_token_file_round_trips_and_damage_is_named(corpus, tokens, tmp_path):
    loaded = Corpus.load(tokens)
    assert loaded.songs.equals(corpus.songs) and np.array_equal(loaded.triples, corpus.triples)
    (tmp_path / "cut.npz").write_bytes(Path(tokens).read_bytes()[:-30])
    with pytest.raises(FileError, match=r"cut\.npz: is damaged"):
        Corpus.load(tmp_path / "cut.npz")


def test_table1_from_the_real_labels_is_the_papers(real_tokens, tmp_path):
    reported = Path(__file__).parents[1] / "tables/reported/table1.csv"
    table1(real_tokens["lakh"], reported, table_files(tmp_path))
    ours = pd.read_csv(tmp_path / "t.csv", index_col=["split", "genre"])
    paper = pd.read_csv(reported, index_col=["split", "genre"])
    assert ours["songs"].to_dict() == paper["songs"].to_dict()
    assert ours.loc["test", "also_training_files"].sum() == 153


def test_maestro_keeps_its_published_splits(real_tokens):
    songs = Corpus.load(real_tokens["maestro"]).songs
    assert songs["split"].value_counts().to_dict() == {"train": 967, "test": 178, "validation": 137}
