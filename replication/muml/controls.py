"""Null controls: what Tables 1 to 5 would hold with no trained model behind them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from replication import command
from replication.claims import tables
from replication.claims.outputs import Outputs
from replication.corpora.tasks import Tasks
from replication.corpora.tokens import Corpus
from replication.learning.randomness import generator
from replication.muml.names import Run, corpus_title
from replication.muml.samples import Samples
from replication.music.token_style import FEATURES

CELLS = [*FEATURES, "avg"]
Tables = dict[str, pd.DataFrame]


def write(samples: dict[str, str], tokens: dict[str, str], out: Outputs) -> None:
    """Scores stand-ins for one model's samples against the same references."""
    parts = []
    for name, path in samples.items():
        found, corpus = Samples.load(path), Run.named(name).corpus
        for control, windows in _stand_ins(Corpus.load(tokens[corpus]), found.references.shape):
            rows = found.overlaps(windows)
            rows = rows if corpus == "lakh" else rows.mean().to_frame("").T
            about = {"control": control, "corpus": corpus, "scale": out.scales[corpus]}
            parts.append(rows.rename_axis("genre").reset_index().assign(**about))
    frame = pd.concat(parts, ignore_index=True)[["control", "corpus", "genre", *CELLS, "scale"]]
    cases = [x.genre or corpus_title(x.corpus, x.scale) for x in frame.itertuples()]
    shown = pd.DataFrame({"Control": frame["control"], "References": cases})
    tables.write(
        frame,
        shown.join(frame[CELLS].map(tables.number)),
        out,
        title="Null controls for Tables 3 and 5",
        note="Style overlap with no model. The unigram sampler draws each pitch, duration and "
        "advance on its own. Other music is real windows of the training genres or pieces.",
    )


def _stand_ins(corpus: Corpus, shape: tuple[int, ...]) -> Iterator[tuple[str, np.ndarray]]:
    songs, rng, notes = corpus.split("train"), generator(0, "controls"), shape[-1] // 3
    triples = np.concatenate([corpus.song(row) for row in songs.index])
    roles = [rng.choice(role, (*shape[:-1], notes)) for role in triples.T]
    yield "unigram", np.stack(roles, -1).reshape(shape)
    pool = Tasks(corpus, songs, 1, notes)
    yield "other music", pool.tokens(pool.anywhere_among(rng, songs, shape[:-1]))


def null_tables(measured: Tables, reported: Tables) -> dict[str, Tables]:
    """The measured tables with each control in every model's place, and NaN where it has none."""
    columns = {"table1": ["songs"], "table2": ["nll"], "table4": ["nll"]}
    columns |= {"table3": CELLS, "table5": CELLS}
    columns |= {"differences": ["value"], "audit_coherence": ["value"]}

    def filled(values: dict[str, object]) -> Tables:
        frames = {name: measured[name].copy() for name in columns}
        for name, frame in frames.items():
            frame[columns[name]] = values.get(name, np.nan)
        return frames

    def overlaps(control: str) -> dict[str, object]:
        own = measured["controls"].query("control == @control")
        genres = own.query("corpus == 'lakh'").set_index("genre")
        return {
            "table3": genres.loc[measured["table3"]["genre"], CELLS].to_numpy(),
            "table5": own.query("corpus == 'maestro'")[CELLS].to_numpy()[0],
        }

    cells = {
        k: reported[k][[x for x in own if x != "avg"]]
        for k, own in columns.items()
        if k.startswith("table")
    }
    means = {name: frame.mean(axis=None) for name, frame in cells.items()}
    unigram = {name: measured[name][["unigram_nll"]].to_numpy() for name in ("table2", "table4")}
    # One stand-in for every model differs from itself by 0, and tasks dealt at random cohere by 1.
    return {
        "constant": filled(means | {"differences": 0.0, "audit_coherence": 1.0}),
        "unigram": filled(unigram | overlaps("unigram") | {"differences": 0.0}),
        "other music": filled(overlaps("other music")),
    }


if __name__ == "__main__":
    command.main(write)
