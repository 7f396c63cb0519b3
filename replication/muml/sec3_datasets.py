"""Section 3: the Lakh genres (Table 1) and the encoding (Figure 1)."""

import numpy as np
import pandas as pd

from replication import command
from replication.claims import figures, tables
from replication.claims.outputs import Outputs
from replication.corpora.tokens import Corpus
from replication.music.encodings import sixteenth
from replication.music.notes import Notes

SPLITS = ["train", "validation", "test"]
# Our own phrase: a run, a chord, a rest, and a note held under two others.
PHRASE = Notes.of(
    pitch=[60, 62, 64, 60, 64, 67, 57, 65, 62],
    onset=[0, 0.5, 1, 2, 2, 2, 4, 4, 5],
    duration=[0.5, 0.5, 1, 1, 1, 1, 2, 1, 1],
)


def table1(tokens: str, reported: str, out: Outputs) -> None:
    corpus = Corpus.load(tokens)
    songs = corpus.songs[corpus.songs["split"].isin(SPLITS)].rename(columns={"task": "genre"})
    songs["leaked"] = corpus.is_training_file(songs) & (songs["split"] != "train")
    frame = songs.groupby(["split", "genre"], as_index=False).agg(
        songs=("song", "size"), also_training_files=("leaked", "sum")
    )
    paper = (
        pd.read_csv(reported).rename(columns={"songs": "reported"}).astype({"reported": "Int64"})
    )
    frame = frame.merge(paper, how="left").assign(scale=out.scale)
    frame = frame.sort_values("split", key=lambda split: split.map(SPLITS.index), kind="stable")
    shown = frame[["split", "genre", "songs", "reported", "also_training_files"]]
    tables.write(
        frame,
        shown.set_axis(["Split", "Genre", "Songs", "Paper", "Also training files"], axis=1),
        out,
        title="Table 1: songs per genre",
        note="A song counts under both its majority and its minority genre, and some songs share a "
        "file. The last column counts held-out songs that are byte-identical to a training file.",
    )


def figure1(out: Outputs) -> None:
    triples = sixteenth.encode(PHRASE).astype(int)
    onsets = np.cumsum(triples[:, 2]) - triples[:, 2]
    with figures.drawing(out, 2.9) as figure:
        axes = figure.subplots()
        for (pitch, duration, advance), onset in zip(triples, onsets, strict=True):
            row, colour = (pitch, figures.BLUE) if pitch else (55, "0.8")
            axes.barh(row, duration, 0.7, onset, color=colour, edgecolor="white")
            label = f"({pitch}, {duration}, {advance})"
            axes.text(onset + 0.1, row + 0.45, label, fontsize=8, va="bottom")
        axes.set_yticks([55, *sorted(set(PHRASE.pitch))], ["rest", *sorted(set(PHRASE.pitch))])
        axes.set_xticks(range(0, 25, 4))
        axes.set(
            xlabel="Time (sixteenth notes)", ylabel="MIDI pitch", xlim=(0, 24), ylim=(54, 68.5)
        )
        axes.set_title("Each note as (pitch, duration, advance)")
        axes.grid(axis="x", color="0.92")
        axes.set_axisbelow(True)


if __name__ == "__main__":
    command.main(table1, figure1)
