"""Section 5.2 and appendix E.1, steps 3 and 4: styles as tasks, their split, and episodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from replication import command
from replication.apml.names import SHOTS
from replication.apml.sec5_2_pieces import Pieces
from replication.errors import EncoreError
from replication.files import load_described, save_described
from replication.learning.randomness import generator
from replication.music.remi import BAR, EOS, PAD

FORMAT = 1
SPLITS = ["train", "validation", "test"]
QUERIES = 10
EXCERPTS_PER_PIECE = 4  # whose mean is its embedding


@dataclass(frozen=True)
class TasksConfig:
    chunk: int  # tokens
    least_tokens: int  # in a piece's last chunk
    most_chunks: int
    most_variance: float
    split: dict[str, int]
    test_styles: list[str]
    seed: int


@dataclass(frozen=True)
class Benchmark:
    """A task's chunks lie on two sides that share no work. An episode takes its support from one
    and its queries from the other."""

    pieces: Pieces
    styles: pd.DataFrame  # by name: `family`, `split` or why it is no task, and counts
    chunks: pd.DataFrame  # `style`, `side`, `piece`, and `start` and `stop` in the pieces' tokens
    pretraining: np.ndarray  # rows of the pieces
    length: int  # of a chunk

    @classmethod
    def load(cls, tokens: str, tasks: str) -> "Benchmark":
        header, arrays = load_described(tasks, FORMAT)
        styles, chunks = (pd.DataFrame(header[name]) for name in ("styles", "chunks"))
        styles = styles.set_index("style")
        return cls(Pieces.load(tokens), styles, chunks, arrays["pretraining"], header["length"])

    def save(self, path: str) -> None:
        """All but the pieces."""
        header = {"styles": self.styles.reset_index().to_dict("list"), "length": self.length}
        header["chunks"] = self.chunks.to_dict("list")
        save_described(path, FORMAT, header, pretraining=self.pretraining)

    @property
    def tasks(self) -> pd.DataFrame:
        return self.styles[self.styles["split"].isin(SPLITS)]

    def names(self, split: str) -> list[str]:
        return list(self.styles.index[self.styles["split"] == split])

    @cached_property
    def sides(self) -> dict[tuple[str, int], np.ndarray]:
        return self.chunks.groupby(["style", "side"]).indices

    @cached_property
    def _tokens(self) -> np.ndarray:
        places = self.chunks[["start"]].to_numpy() + np.arange(self.length)
        found = self.pieces.tokens.take(places, mode="clip")
        return np.where(places < self.chunks[["stop"]].to_numpy(), found, PAD).astype(np.uint8)

    def tokens(self, chunks: np.ndarray) -> np.ndarray:
        return self._tokens[chunks]

    def stream(self) -> np.ndarray:
        """The pre-training pieces, style by style, with an EOS after each."""
        end = np.array([EOS], np.uint8)
        return np.concatenate(
            [part for row in self.pretraining for part in (self.pieces[row], end)]
        )

    def episode(self, style: str, shots: int, rng: np.random.Generator) -> np.ndarray:
        """Chunk numbers: `shots` of support, repeated if there are too few, then the queries."""
        side = int(rng.integers(2))
        support, query = (self.sides[style, x] for x in (side, 1 - side))
        return np.append(
            np.resize(rng.permutation(support), shots), rng.permutation(query)[:QUERIES]
        )

    def training_episodes(self, count: int, shots: int, rng: np.random.Generator) -> np.ndarray:
        return np.stack(
            [self.episode(x, shots, rng) for x in rng.choice(self.names("train"), count)]
        )

    def trial(
        self, styles: list[str], seed: int, shots: int = max(SHOTS)
    ) -> tuple[np.ndarray, np.ndarray]:
        """The support and queries that every method meets. Fewer shots are the first ones."""
        chunks = np.stack([self.episode(x, shots, generator(seed, f"trial {x}")) for x in styles])
        return chunks[:, :-QUERIES], chunks[:, -QUERIES:]


def build(tokens: str, embedder: str, output: str, config: TasksConfig) -> None:
    from replication.apml.sec5_3_judges import Judge

    pieces, judge = Pieces.load(tokens), Judge(embedder)
    rows = np.repeat(pieces.table.index.to_numpy(), EXCERPTS_PER_PIECE)
    excerpts = pieces.excerpts(rows, judge.length, generator(config.seed, "coherence"))
    vectors = judge.embeddings(excerpts).reshape(len(pieces.table), EXCERPTS_PER_PIECE, -1).mean(1)
    benchmark_of(pieces, vectors, config).save(output)


def benchmark_of(pieces: Pieces, embeddings: np.ndarray, config: TasksConfig) -> Benchmark:
    table, rng = pieces.table, generator(config.seed, "tasks")
    chunks = _chunks(pieces, config.chunk, config.least_tokens)
    styles = table.groupby("style").agg(family=("family", "first"), pieces=("work", "size"))
    styles["chunks"] = chunks.groupby("style").size()
    variances = pd.DataFrame(embeddings).groupby(table["style"]).var().sum(axis=1)
    styles["variance"] = variances / embeddings.var(0, ddof=1).sum()

    styles["split"] = "too little music"
    styles.loc[_large_enough(_with_sides(chunks)), "split"] = "incoherent"
    fit = (styles["split"] == "incoherent") & (styles["variance"] <= config.most_variance)
    styles.loc[fit, "split"] = _splits(styles[fit], config.split, config.test_styles, rng)

    # A work stays only in the most held-out split that has it. Styles that are no task pre-train.
    rank = table["style"].map(styles["split"].map({"validation": 1, "test": 2}).fillna(0))
    stays = (rank == rank.groupby(table["work"]).transform("max")).to_numpy()
    styles["crossing"] = (~pd.Series(stays)).groupby(table["style"]).sum()
    is_task = styles["split"].isin(SPLITS)
    chunks = _with_sides(chunks[stays[chunks["piece"]] & chunks["style"].map(is_task)])
    styles.loc[is_task & ~styles.index.isin(_large_enough(chunks)), "split"] = "too little left"
    if empty := [split for split in SPLITS if not (styles["split"] == split).any()]:
        counts = styles["split"].value_counts().to_dict()
        raise EncoreError(f"apml.sources give no {empty[0]} task; their styles are {counts}")

    chunks = chunks[chunks["style"].map(styles["split"]).isin(SPLITS)]
    chunks = chunks.sample(frac=1, random_state=rng).groupby(["style", "side"])
    chunks = chunks.head(config.most_chunks).sort_index().drop(columns="work")
    pretraining = np.flatnonzero(stays & (rank == 0))
    return Benchmark(pieces, styles, chunks.reset_index(drop=True), pretraining, config.chunk)


def _chunks(pieces: Pieces, length: int, least: int) -> pd.DataFrame:
    """Each starts at the first bar line after the one before. A piece's last may be shorter."""
    found = []
    for row, first in enumerate(pieces.starts[:-1]):
        free, end = first, pieces.starts[row + 1]
        for start in first + np.flatnonzero(pieces[row] == BAR):
            if start >= free and end - start >= least:
                free = min(start + length, end)
                found.append((row, start, free))
    chunks = pd.DataFrame(found, columns=["piece", "start", "stop"])
    return chunks.join(pieces.table[["style", "work"]], on="piece")


def _with_sides(chunks: pd.DataFrame) -> pd.DataFrame:
    """Each work, from the longest, goes to the side of its style that has less so far."""
    sizes = chunks.groupby(["style", "work"]).size().sort_values(ascending=False, kind="stable")
    sides, excess = [], dict.fromkeys(chunks["style"], 0)
    for (style, _), size in sizes.items():
        sides.append(int(excess[style] > 0))
        excess[style] += -size if sides[-1] else size
    return chunks.join(pd.Series(sides, sizes.index, int, "side"), on=["style", "work"])


def _large_enough(chunks: pd.DataFrame) -> pd.Index:
    enough = chunks.groupby(["style", "side"]).size() >= max(*SHOTS, QUERIES)
    sides = enough.groupby("style").sum()
    return sides.index[sides == 2]


def _splits(
    styles: pd.DataFrame, wanted: dict[str, int], for_test: list[str], rng: np.random.Generator
) -> pd.Series:
    """In the wanted proportions within each family. Its largest style trains, since pre-training
    would otherwise lose most of that family."""
    splits = pd.Series("beyond the wanted number", styles.index)
    styles = styles.nlargest(sum(wanted.values()), "chunks").sample(frac=1, random_state=rng)
    families = styles.groupby("family")["chunks"]
    place = (families.cumcount() + 0.5) / families.transform("size")
    place[families.idxmax()] = 2
    place[place.index.isin(for_test)] = -1
    order, share = place.sort_values(kind="stable").index, len(styles) / sum(wanted.values())
    test, validation = (max(round(wanted[name] * share), 1) for name in ("test", "validation"))
    splits[order] = (["test"] * test + ["validation"] * validation + ["train"] * len(order))[
        : len(order)
    ]
    return splits


if __name__ == "__main__":
    command.main(build)
