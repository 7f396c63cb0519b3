"""What does each encoding lose, and how does it set the scale of the NLL?"""

import numpy as np
import pandas as pd

from replication import command
from replication.claims import bootstrap, figures, tables
from replication.claims.outputs import Outputs
from replication.corpora.tokens import Corpus
from replication.muml.names import corpus_title
from replication.muml.windows import over_songs, read_windows
from replication.music.encodings import ENCODINGS

UNITS = {"notes lost": "% of notes", "time lost": "% of time", "short-run NLL": "Nats per token"}


def losses(corpus: Corpus, resamples: int) -> dict[str, bootstrap.Estimate]:
    """Percentages of notes that no longer sound, and of the time up to the last onset."""
    files = corpus.songs.drop_duplicates("digest")
    decoded = (ENCODINGS[corpus.encoding].decode(corpus.song(row)) for row in files.index)
    notes, beats = np.array([(len(song), song.onset.max(initial=0)) for song in decoded]).T

    def lost(source: pd.Series, kept: np.ndarray) -> bootstrap.Estimate:
        return bootstrap.mean(100 * (source - kept), resamples) / bootstrap.mean(source, resamples)

    return {
        "notes lost": lost(files["source_notes"], notes),
        "time lost": lost(files["source_beats"], beats),
    }


def run(
    tokens: dict[str, str], nll: dict[str, str], out: Outputs, steps: int, resamples: int
) -> None:
    rows = []
    for key, path in tokens.items():
        (experiment, encoding), (windows,) = key.split("/"), read_windows([nll[key]])
        found = losses(Corpus.load(path), resamples)
        found["short-run NLL"] = over_songs(windows["zero_shot"], windows, resamples)
        rows += [
            {"corpus": experiment, "encoding": encoding, "quantity": quantity}
            | estimate.row()
            | {
                "scale": out.scales[experiment],
                "Data": corpus_title(experiment, out.scales[experiment]),
            }
            for quantity, estimate in found.items()
        ]
    frame = pd.DataFrame(rows)

    is_nll = frame["quantity"].str.endswith("NLL")
    cell = tables.with_interval(frame).where(is_nll, tables.with_interval(frame, digits=1))
    shown = frame.assign(cell=cell, Encoding=frame["encoding"]).pivot_table(
        "cell", ["Data", "Encoding"], "quantity", aggfunc="first", sort=False
    )
    tables.write(
        frame.drop(columns="Data"),
        shown.reset_index(),
        out,
        title="Audit 5: what the encodings lose",
        note="Percentages over all distinct files, with 95% intervals. A note is lost if it is "
        "dropped or gets duration 0; time runs to the last onset. The NLL is that of a Transformer "
        f"baseline after only {steps:,} steps, zero-shot on the test split.",
    )
    frame["version"] = np.where(frame["encoding"] == "sixteenth", "the paper's text", "as released")
    with figures.drawing(out, 2.0) as figure:
        for axes, quantity in zip(figure.subplots(1, 3, sharey=True), UNITS, strict=True):
            part, null = frame[frame["quantity"] == quantity], 0 if "lost" in quantity else None
            figures.intervals(axes, part, "Data", "version", UNITS[quantity], null)
            axes.set_title(quantity)
        figures.shared_legend(figure, axes)


if __name__ == "__main__":
    command.main(run)
