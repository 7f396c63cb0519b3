"""APML's sources, tokens and tasks."""

import io
import tarfile

import numpy as np
import pandas as pd
import pretty_midi
import pytest
from helpers import folder_of, tune
from hypothesis import given
from hypothesis import strategies as st

from replication.apml import sec5_2_pieces
from replication.apml.sec5_2_pieces import COLUMNS, Pieces
from replication.apml.sec5_2_tasks import SPLITS, TasksConfig, benchmark_of
from replication.corpora import styles
from replication.corpora.published import DataPlace
from replication.corpora.styles import Played, Styled
from replication.errors import EncoreError
from replication.music import remi
from replication.music.duplicates import joined, performance_groups
from replication.music.notes import Notes

TASKS = {"seed": 0, "chunk": 40, "least_tokens": 12, "most_chunks": 99, "most_variance": 9}
TASKS |= {"split": {"train": 5, "validation": 2, "test": 2}, "test_styles": ["style4"]}
FILTERS = {"least_tokens": 256, "most_tokens": 10000}
NOTE = st.tuples(
    st.integers(1, 70), *map(st.sampled_from, (remi.PITCHES, remi.VELOCITIES, remi.DURATIONS))
)


@given(st.lists(NOTE, min_size=1, max_size=12))
def test_our_spelling_is_miditoks_and_is_read_back(rows):
    gaps, pitch, velocity, duration = np.transpose(rows)
    notes = Notes.of(pitch, np.cumsum(gaps) / 8, duration / 8, velocity)
    tokens = remi.encode(notes)
    assert tokens.tolist() == remi.spell(np.cumsum(gaps), pitch, velocity, duration).tolist()
    np.testing.assert_equal(vars(remi.notes_of(tokens)), vars(notes))


def test_chords_are_read_as_miditok_reads_them_and_broken_notes_are_passed_over():
    tokens = remi.encode(tune("low", 0, 30))
    theirs = remi.tokeniser().decode([tokens.tolist()]).to("quarter").tracks[0].notes
    ours = remi.notes_of(tokens)
    assert sorted(zip(ours.onset, ours.pitch, ours.duration, strict=True)) == sorted(
        (note.time, note.pitch, note.duration) for note in theirs
    )
    assert remi.notes_of(np.delete(tokens, 3)).pitch.tolist() == ours.pitch[1:].tolist()
    moved = remi.notes_of(remi.transposed(tokens, np.array(-12)))
    assert moved.pitch.tolist() == [x - 12 if x >= 33 else x for x in ours.pitch]


@pytest.mark.parametrize(
    ("played", "outcome"),
    [
        (Played(tune("high", 0), 40), "kept"),
        (Played(tune("high", 0), 40, frozenset({15, 40})), "kept"),
        (Played(tune("high", 0), 40, frozenset({16})), "no piano"),
        (Played(tune("high", 0), 2), "too dense"),
        (Played(tune("high", 0, 60), 40), "too short"),
        (Played(tune("high", 0, 2500), 400), "too long"),
        (Played(tune("high", 0, 4000), 400), "too long"),
    ],
)
def test_the_filters_of_the_appendix(played, outcome):
    assert sec5_2_pieces.filtered(Styled("", "", "", "", lambda: played), 256, 10000)[0] == outcome


def test_a_folder_and_its_archive_give_the_same_pieces_without_drums(tmp_path):
    folder = folder_of("high", tmp_path / "a/styles/piano_midi_de/Albéniz", range(2))
    (folder / "cut.mid").write_bytes(b"MThd")
    drums = pretty_midi.PrettyMIDI(str(folder / "high 0.mid"))
    drums.instruments[0].is_drum = True
    drums.write(str(folder / "drums.MID"))
    (tmp_path / "b/styles").mkdir(parents=True)
    with tarfile.open(tmp_path / "b/styles/piano_midi_de.tar.xz", "w:xz") as archive:
        archive.add(folder, "midis/Albéniz")
    for x in "ab":
        sec5_2_pieces.encode(
            tmp_path / f"{x}.npz",
            name="piano_midi_de",
            place=DataPlace(tmp_path / x, {}),
            **FILTERS,
        )
    a, b = (Pieces.load(tmp_path / f"{x}.npz") for x in "ab")
    assert a.outcomes == b.outcomes == {"piano_midi_de": {"kept": 2, "invalid": 1, "no piano": 1}}
    assert (a.tokens == b.tokens).all() and set(b.table["style"]) == {"Albeniz"}


@pytest.mark.parametrize("name", ["giantmidi", "piano_midi_de", "weimar"])
def test_a_source_that_cannot_be_fetched_is_named(name, tmp_path):
    with pytest.raises(
        EncoreError, match=r"(?s)styles/\w+.* cannot be used.*file:///nowhere.*apml.sources"
    ):
        sec5_2_pieces.encode(
            tmp_path / "out.npz",
            name=name,
            place=DataPlace(tmp_path, {name: "file:///nowhere"}),
            **FILTERS,
        )


def test_an_archive_of_pieces_cannot_write_outside_its_folder(tmp_path, monkeypatch):
    (tmp_path / "styles").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "styles"))
    with tarfile.open(tmp_path / "styles/giantmidi_sample.tar.xz", "w:xz") as archive:
        archive.addfile(tarfile.TarInfo("../../out.mid"), io.BytesIO())
    with pytest.raises(EncoreError, match=r"tar\.xz: is damaged or unsafe"):
        list(styles.from_giantmidi(tmp_path, {}))
    assert not (tmp_path / "out.mid").exists()


def test_a_solo_is_timed_by_its_tapped_beats_however_its_tables_were_saved(tmp_path):
    tables = {
        "solos": "melid,performer,title\n1,A,Blues (Take 1)\n2,B,blues\n,,\n",
        "beats": "melid,onset,beat\n1,10,3\n1,10.5,4\n1,11.5,1\n2,0,1\n",
        "notes": "melid,onset,duration,pitch\n1,10.25,.25,60\n1,11,.25,62\n1,11.5,,64\n2,0,1,60\n",
    }
    (tmp_path / "styles/wjazzd").mkdir(parents=True)
    for name, text in tables.items():
        (tmp_path / f"styles/wjazzd/{name}.csv").write_text(text, "utf-8-sig", newline="\r\n")
    first, second = styles.from_weimar(tmp_path, {})
    notes = first.read().notes
    assert first.work == second.work and first.style == "A"
    assert (notes.onset.tolist(), notes.duration.tolist()) == ([2.5, 3.5], [0.5, 0.25])


@pytest.mark.parametrize(
    ("origin", "region"),
    [
        ("Europa, Mitteleuropa, Deutschland", "Deutschland"),
        ("Mitteleuropa, Deutschland (BRD) , Hessen, Nassau", "Hessen"),
        ("Europa, Mitteleuropa, Deutschland; Frankreich, Elsass", "Elsass"),
        ("Osteuropa, Ungarn, Solymar", "Ungarn"),
        ("China, nan Jiangsu", "Jiangsu"),
        ("........", "unknown"),
    ],
)
def test_essen_regions(origin, region):
    assert styles.region(origin) == region


def test_other_performances_and_transposed_copies_are_one_work(tmp_path):
    rng, score = np.random.default_rng(0), tune("low", 0, 600)
    rolled = Notes.of(score.pitch, score.onset + rng.integers(3, size=600) / 8, 1)
    raised = Notes.of(score.pitch + 5, score.onset, 1)
    parts = [remi.encode(x) for x in (score, rolled, raised, tune("high", 0), tune("high", 1))]
    rows = [("toy", "toy", "style", n, f"work{n}", len(x)) for n, x in enumerate(parts)]
    Pieces(pd.DataFrame(rows, columns=COLUMNS), np.concatenate(parts), {}).save(tmp_path / "in")
    sec5_2_pieces.merge([tmp_path / "in"], tmp_path / "out")
    assert Pieces.load(tmp_path / "out").table["work"].tolist() == [0, 0, 0, 1, 2]
    assert joined(np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2])).tolist() == [0, 0, 0, 1]


def test_maestros_performances_of_one_piece_are_found_by_their_notes(data):
    pieces = list(styles.from_maestro(data, {"maestro": "file:///nowhere"}))
    # Those that can pass the filter on length. Long pieces all use the keyboard much alike.
    pieces = [piece for piece in pieces if len(piece.read().notes) < 2700]
    group = performance_groups([piece.read().notes.pitch for piece in pieces])
    found = pd.DataFrame({"group": group, "composer": [x.style for x in pieces]})
    found["title"] = [piece.title for piece in pieces]
    assert (found.groupby("group")["composer"].nunique() == 1).all()
    repeated = found[found.duplicated("title", keep=False)].groupby("title")["group"]
    assert (repeated.nunique() < repeated.size()).mean() > 0.7


@pytest.mark.parametrize("seed", range(5))
def test_no_work_crosses_a_split_or_lies_on_both_sides_of_an_episode(styled_pieces, seed):
    rng, table = np.random.default_rng(seed), styled_pieces.table.copy()
    table.loc[rng.choice(54, 14), "work"] = rng.choice(54, 14)
    made = benchmark_of(
        Pieces(table, styled_pieces.tokens, {}), np.eye(54), TasksConfig(**TASKS | {"seed": seed})
    )
    work = table["work"].to_numpy()[made.chunks["piece"]]
    used = {x: set(work[made.chunks["style"].isin(made.names(x))]) for x in SPLITS}
    used["train"] |= set(table["work"][made.pretraining])
    assert sum(map(len, used.values())) == len(set.union(*used.values()))
    assert made.styles["crossing"].sum() > 0 and "style4" in made.names("test")
    assert not set(table["style"][made.pretraining]) & {
        *made.names("test"),
        *made.names("validation"),
    }
    for support, query in zip(*made.trial(list(made.tasks.index), seed), strict=True):
        assert len({*support, *query}) == 20 and not set(work[support]) & set(work[query])
        assert made.chunks["style"][[*support, *query]].nunique() == 1


def test_chunks_start_at_bars_and_do_not_overlap(styled_pieces):
    made = benchmark_of(styled_pieces, np.eye(54), TasksConfig(**TASKS | {"chunk": 70}))
    chunks, tokens = made.chunks, made.tokens(made.chunks.index)
    assert (tokens[:, 0] == remi.BAR).all() and (
        chunks["start"].shift(-1).dropna() >= chunks["stop"][:-1]
    ).all()
    assert ((tokens != remi.PAD).sum(1) == chunks["stop"] - chunks["start"]).all()
    assert (tokens == remi.PAD).any() and made.styles["split"].value_counts().to_dict() == TASKS[
        "split"
    ]


def test_a_scattered_style_is_no_task_and_too_few_styles_are_an_error(styled_pieces):
    embeddings = np.repeat(np.eye(9), 6, 0)
    embeddings[6:12] = np.eye(9)[:6]
    made = benchmark_of(styled_pieces, embeddings, TasksConfig(**TASKS | {"most_variance": 0.9}))
    assert made.names("incoherent") == ["style1"]
    with pytest.raises(EncoreError, match="no train task"):
        benchmark_of(styled_pieces, np.eye(54), TasksConfig(**TASKS | {"most_variance": 0.5}))
