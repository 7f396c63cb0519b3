"""The generator's encoding, the cues that its network is given, and its training."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import CPU, on_torch
from hypothesis import given
from hypothesis import strategies as st
from songs import UNTRAINED, book_of, trio

from replication.claims.outputs import Outputs
from replication.corpora import repertoire
from replication.corpora.songbook import Songbook
from replication.fewshot import quality, writing
from replication.fewshot.composer import Composer
from replication.fewshot.draft import Draft
from replication.fewshot.network import Passages
from replication.fewshot.plans import Wishes, new_piece
from replication.fewshot.records import RELATION, as_passages, is_note, window
from replication.fewshot.rows import SongRows
from replication.fewshot.style import Style
from replication.fewshot.tracker import CUES, FIELDS, LAGS
from replication.fewshot.train import Config, train
from replication.learning.compute import ComputeConfig
from replication.learning.optimizer import OptimizerConfig
from replication.music.bars import Signature
from replication.music.encodings.parts import LENGTHS, Encoded, as_song, in_white_keys
from replication.music.midi import read_song


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trios")
    return [read_song(trio(folder / f"{n}.mid", n, "GDA"[n % 3], bars=12)) for n in range(8)]


def column(records, name):
    return records[..., list(CUES).index(name)]


def test_a_song_survives_its_encoding_and_its_file(songs, tmp_path):
    book_of(songs, ["train"] * 8).save(tmp_path / "book.npz")
    back, song = as_song(Songbook.load(tmp_path / "book.npz").song(0), sharps=1), songs[0]
    assert back.signatures == song.signatures and set(back.programs) == set(song.programs)
    rows = [
        sorted(zip(x.onset, x.pitch, x.duration, strict=True)) for x in (back.pitched, song.pitched)
    ]
    assert rows[0] == rows[1]


def test_the_cues_of_a_tune_worked_by_hand():
    """In 3/4 after a pickup: G | C- E | C- D | and a long silence before a last C."""
    rows = [(0, 67, 24), (24, 60, 48), (72, 64, 24), (96, 60, 48), (144, 62, 24), (312, 60, 72)]
    events = np.array([(tick, 0, pitch, list(LENGTHS).index(x), 16) for tick, pitch, x in rows])
    records = window(Encoded(events, {0: 40}, (Signature(-2, 3, 4),), 0, False), 0, 6)
    passages = as_passages(records[None])
    assert is_note(records).tolist() == [0, 1, 1, 1, 1, 1, 0, 1]
    assert passages.tokens[0, :, 3].tolist() == [48, 24, 48, 24, 48, 96, 72, 72]
    assert column(records, "in bar").tolist() == [0, 48, 0, 48, 0, 48, 0, 0]
    assert column(records, "bar").tolist() == [0, 0, 1, 1, 2, 2, 4, 5]
    assert column(records, "bars left").tolist() == [5, 5, 4, 4, 3, 3, 1, 0]
    assert passages.echoes[0, :, 0, LAGS.index(1)].tolist() == [-1, -1, -1, 67, 60, 64, -1, -1]
    assert passages.echoes[0, -1, 0, LAGS.index(4)] == 60


NOTES = st.tuples(*(st.integers(0, x) for x in (700, 13, 127, 126, 31)))


@given(st.lists(NOTES, min_size=2, max_size=40, unique_by=lambda x: x[:3]), st.data())
def test_every_cue_and_token_is_in_its_range_and_no_note_is_lost(notes, data):
    events = np.array(sorted([*notes, (701, 0, 60, 0, 0)])) + np.array([0, 0, 0, 1, 0])
    signature = Signature(0, *data.draw(st.sampled_from([(4, 4), (12, 8), (6, 2), (5, 32)])))
    song = Encoded(events, dict(enumerate([*range(12), 128, 129])), (signature,), 11, True)
    start = data.draw(st.integers(0, len(events) - 1))
    given = data.draw(st.sets(st.integers(0, 13)))
    records = window(song, start, len(events), given=given)
    cues, tokens = records[:, : len(CUES)], as_passages(records[None]).tokens[0]
    assert (cues >= 0).all() and (cues < [*CUES.values()]).all() and (tokens < FIELDS).all()
    onsets = np.cumsum(tokens[:, 3]) - tokens[:, 3]
    found = np.column_stack([onsets, column(records, "slot"), tokens[:, :3]])[is_note(records)]
    found[:, 0] += events[start, 0] - found[0, 0]
    assert sorted(found.tolist()) == events[start:].tolist()


def test_no_cue_gives_a_later_token_away(songs):
    song, note = in_white_keys(songs[0]), 40
    other = Encoded(song.events.copy(), song.programs, song.signatures, 0, False)
    other.events[note:, 2:] += 1
    before, after = (UNTRAINED(as_passages(window(x, 0, 60)[None]))[0][0] for x in (song, other))
    assert np.allclose(before[: note + 2], after[: note + 2], atol=1e-5)
    assert not np.allclose(before[note + 2], after[note + 2], atol=1e-3)


def test_writing_on_numpy_sees_what_training_on_pytorch_sees(songs, monkeypatch):
    seen, choose = [], Draft.choose
    monkeypatch.setattr(Draft, "choose", lambda self, x: seen.append(x.copy()) or choose(self, x))
    style = Style.of(songs)
    composer = Composer(UNTRAINED, style, new_piece(style, Wishes(bars=6)))
    draft = Draft(composer.task, np.random.default_rng(0), 1, None, None)
    context = window(composer.examples[0], 0, 30)
    writing.write(UNTRAINED, [draft], lambda _: context, 2)

    brief = composer.task.brief
    # A window's parts are those that play in it or just after, and untrained weights skip some.
    later = [[composer.task.stop, slot, 60, 1, 0] for slot in brief.programs]
    song = Encoded(
        np.array(draft.events + later), brief.programs, style.signatures, brief.tonic, False
    )
    vars(song)["last_bar"] = brief.last_bar
    own = window(song, 0, len(draft.events))
    own[:, RELATION] = 2
    row = as_passages(np.concatenate([context, own])[None])
    expected = on_torch(UNTRAINED)(Passages(*(torch.from_numpy(x.copy()) for x in row)))
    assert len(draft.events) > 6
    for place, field in np.ndindex(len(draft.events), len(FIELDS)):
        ours = seen[place * len(FIELDS) + field]
        np.testing.assert_allclose(ours, expected[field][0, len(context) + place], atol=1e-3)


def test_rows_hold_only_their_split(songs):
    book = book_of(songs, ["train"] * 4 + ["test"] * 4)
    book.events[book.songs.query("split == 'test'")["start"].min() :, 4] = 3
    for split, velocity in (("train", 16), ("test", 3)):
        records = SongRows(book, split, 200, {}).draw(np.random.default_rng(0), 20)
        assert set(as_passages(records).tokens[is_note(records), 2]) == {velocity}
        assert column(records, "is given").any() and column(records, "opens a window")[:, 0].all()


def test_a_song_is_never_thinned_to_its_pedal_alone():
    events = np.array([(24 * n, slot, 60, 9, 16) for n in range(48) for slot in (0, 1, 2, 3, 13)])
    song = Encoded(events, {0: 0, 1: 0, 2: 0, 3: 0, 13: 129}, (), 0, False)
    book = Songbook.of(
        [({"source": "lakh", "style": "", "split": "train", "title": "", "plain": False}, song)]
    )
    records = SongRows(book, "train", 8, {}).draw(np.random.default_rng(0), 400)
    assert set(column(records, "parts").ravel()) == {1, 2, 3, 4}


def test_a_variant_of_a_held_out_piece_is_kept_out_of_training(songs, tmp_path):
    variant = songs[0].transposed(3)
    variant.notes.pitch[20:72:13] += 2
    book_of([songs[0], variant, songs[1]], ["test", "train", "train"]).save(tmp_path / "in.npz")
    repertoire.join(tmp_path / "out.npz", [tmp_path / "in.npz"])
    assert set(Songbook.load(tmp_path / "out.npz").songs["title"]) == {"t0", "t2"}


def test_training_learns_and_its_table_is_written(songs, tmp_path):
    book_of(songs, ["train"] * 3 + ["validation"] + ["test"] * 4).save(
        book := tmp_path / "book.npz"
    )
    size = {"network": {"heads": 1, "depth": 1}, "steps": 30, "batch": 2, "notes": 96, "mix": {}}
    descent = OptimizerConfig(0.01, matrix_rate=0.02, cool_down=0.5)
    config = Config(**size, seed=0, compute=ComputeConfig(compile=False), descent=descent)
    history = train(book, tmp_path / "weights", config, CPU).history
    assert history[-1]["validation_nll"] < 0.6 * history[0]["validation_nll"]
    for threads in (1, 2):
        out = Outputs([f"{tmp_path}/{threads}.{x}" for x in ("csv", "md", "tex")])
        quality.write(book, tmp_path / "weights", out, 4, 2, 0, 50, threads=threads)
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "2.csv").read_bytes()
    table = pd.read_csv(tmp_path / "1.csv", index_col="measure")
    assert table.loc["setting", "encore"] == 1 and table.loc["setting", "met"]
    assert table.loc["gain", "held_out"] == 4 and table.loc["copied", "held_out"] == 2
    assert table.loc["copied", "markov"] > table.loc["copied", "encore"]
