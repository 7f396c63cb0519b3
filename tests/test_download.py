"""Downloads, against a loopback server that can resume, or not, and can hang up."""

import hashlib
import io
import sqlite3
import subprocess
import sys
import tarfile
import threading
from contextlib import closing
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from helpers import folder_of

from benchmarks.stock_musicnet import write_noise
from replication.corpora import layouts, musicnet, style_sources, styles
from replication.corpora.published import DataPlace
from replication.corpora.recordings import METADATA, Recordings
from replication.download import fetch
from replication.errors import EncoreError
from replication.files import json_digest

CONTENT = bytes(range(256)) * 40
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, whole = self.server, self.server.files[self.path[1:]]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        server.starts.append(start)
        self.send_response(416 if start >= len(whole) else 206 if start else 200)
        self.send_header("Content-Length", len(whole) - start)
        self.end_headers()
        self.wfile.write(whole[start : server.hangs_up_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.files, http.starts, http.resumes, http.hangs_up_at = {"a": CONTENT}, [], True, None
        http.url = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        http.shutdown()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_carries_on(server, tmp_path, resumes):
    server.resumes, server.hangs_up_at = resumes, 4000
    with pytest.raises(EncoreError, match="the download failed"):
        fetch(f"{server.url}/a", tmp_path / "a", CHECKSUM)
    assert [(path.name, path.stat().st_size) for path in tmp_path.iterdir()] == [("a.part", 4000)]
    server.hangs_up_at = None
    assert fetch(f"{server.url}/a", tmp_path / "a", CHECKSUM).read_bytes() == CONTENT
    assert server.starts[-1] == 4000 * resumes and len(list(tmp_path.iterdir())) == 1


def test_a_kill_during_a_download_leaves_only_a_part_to_carry_on_from(server, tmp_path):
    script = (
        "import os, pathlib, shutil, sys; from replication.download import fetch;"
        "shutil.copyfileobj = lambda a, b, _: "
        "(b.write(a.read(4000)), b.flush(), os.kill(os.getpid(), 9));"
        "fetch(sys.argv[1], pathlib.Path(sys.argv[2]), None)"
    )
    done = subprocess.run([sys.executable, "-c", script, f"{server.url}/a", tmp_path / "a"])
    assert done.returncode == -9 and [path.name for path in tmp_path.iterdir()] == ["a.part"]
    assert fetch(f"{server.url}/a", tmp_path / "a", CHECKSUM).read_bytes() == CONTENT
    assert server.starts == [0, 4000]


def test_a_kill_after_the_last_byte_costs_nothing(server, tmp_path):
    (tmp_path / "a.part").write_bytes(CONTENT)
    assert fetch(f"{server.url}/a", tmp_path / "a", CHECKSUM).read_bytes() == CONTENT


def test_wrong_bytes_are_not_kept(server, tmp_path):
    (tmp_path / "a.part").write_bytes(b"wrong")
    with pytest.raises(EncoreError, match="lacks the published SHA256"):
        fetch(f"{server.url}/a", tmp_path / "a", CHECKSUM)
    assert not list(tmp_path.iterdir())


def offer_musicnet(server, folder, monkeypatch, extra=None):
    write_noise(folder, 3, seconds=2)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for part in musicnet.PARTS:
            archive.add(folder / part, f"musicnet/{part}")
        if extra:
            archive.addfile(tarfile.TarInfo(extra))
    server.files = {musicnet.ARCHIVE: packed.getvalue(), METADATA: (folder / METADATA).read_bytes()}
    sums = {name: f"md5:{hashlib.md5(data).hexdigest()}" for name, data in server.files.items()}
    monkeypatch.setattr(musicnet, "CHECKSUMS", sums)


def test_musicnet_is_downloaded_and_unpacked_once(server, tmp_path, monkeypatch):
    offer_musicnet(server, tmp_path / "origin", monkeypatch)
    data, index = tmp_path / "my data", tmp_path / "index.npz"
    for url in (server.url, "file:///nowhere"):
        musicnet.index(index, DataPlace(data, {"musicnet": url}))
        ours = Recordings.load(index, data / "musicnet")
        assert ours.digest == Recordings.index(tmp_path / "origin").digest
    assert len(server.starts) == 2


def test_an_archive_cannot_write_outside_its_folder(server, tmp_path, monkeypatch):
    offer_musicnet(server, tmp_path / "origin", monkeypatch, extra="../../outside")
    with pytest.raises(EncoreError, match=r"musicnet\.tar\.gz: cannot be unpacked"):
        musicnet.index(tmp_path / "index.npz", DataPlace(tmp_path, {"musicnet": server.url}))
    assert not (tmp_path / "outside").exists() and not (tmp_path / "musicnet/train_data").exists()


def test_a_damaged_archive_of_the_users_is_named_and_kept(server, tmp_path, monkeypatch):
    offer_musicnet(server, tmp_path / "origin", monkeypatch)
    (tmp_path / "musicnet").mkdir()
    (tmp_path / "musicnet" / musicnet.ARCHIVE).write_bytes(server.files[musicnet.ARCHIVE][:-9])
    with pytest.raises(EncoreError, match=r"musicnet\.tar\.gz: is damaged"):
        musicnet.index(tmp_path / "index.npz", DataPlace(tmp_path, {"musicnet": server.url}))
    assert (tmp_path / "musicnet" / musicnet.ARCHIVE).exists()


def published(name, monkeypatch, **changes):
    monkeypatch.setitem(
        style_sources.SOURCES, name, replace(style_sources.SOURCES[name], **changes)
    )


def test_a_style_source_is_fetched_from_git_verified_and_renames_nothing(tmp_path, monkeypatch):
    remote, data = tmp_path / "remote", tmp_path / "data"
    folder_of("high", remote / "midis/Albéniz", range(2))
    folder_of("low", remote / "other", [0])
    git = ["git", "-C", remote, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "data"]):
        subprocess.run(git + command, check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    published(
        "piano_midi_de", monkeypatch, download=partial(style_sources.from_git, commit, ["midis"])
    )
    sources, name = {"piano_midi_de": remote.as_uri()}, layouts.of_styles(data, "piano_midi_de")
    with pytest.raises(EncoreError, match="not the published data"):
        list(styles.from_piano_midi_de(data, sources))
    assert not list(data.glob("styles/downloaded/*"))

    published("piano_midi_de", monkeypatch, digest=style_sources.midi_digest(remote / "midis"))
    assert [x.style for x in styles.from_piano_midi_de(data, sources)] == ["Albeniz"] * 2
    assert layouts.of_styles(data, "piano_midi_de") == name
    assert len(list(styles.from_piano_midi_de(data, {}))) == 2
    next(data.rglob("*.mid")).unlink()
    with pytest.raises(EncoreError, match="is damaged; delete it"):
        list(styles.from_piano_midi_de(data, sources))


def test_the_weimar_database_is_fetched_and_read(server, tmp_path, monkeypatch):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(
            "CREATE TABLE solo_info AS SELECT 1 AS melid, 'A' AS performer, 'Blues' AS title;"
            "CREATE TABLE melody (melid, onset, pitch, duration);"
            "INSERT INTO melody VALUES (1, 1.5, 62.0, 0.25), (1, 1.0, 60.0, 0.5);"
            "CREATE TABLE beats (melid, onset, beat);"
            "INSERT INTO beats VALUES (1, 1.0, 1), (1, 1.5, 2), (1, 2.0, 3);"
        )
        server.files["db"] = database.serialize()
    published("wjazzd", monkeypatch, digest=json_digest([[1, 60], [1, 62]]))
    with pytest.raises(EncoreError, match="not the database that was published"):
        list(styles.from_weimar(tmp_path, {"weimar": f"{server.url}/a"}))
    (solo,) = styles.from_weimar(tmp_path, {"weimar": f"{server.url}/db"})
    notes = solo.read().notes
    assert (notes.onset.tolist(), notes.duration.tolist()) == ([0, 1], [1, 0.5])


@pytest.mark.parametrize("name", style_sources.SOURCES)
def test_the_real_style_sources_have_the_pinned_digests(data, name):
    with style_sources.opened(name, data, {}) as folder:
        assert style_sources.SOURCES[name].digest_of(folder) == style_sources.SOURCES[name].digest
