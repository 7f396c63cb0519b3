"""Section 5.3: all metrics of one seed's trials, a row per method, condition and style."""

from functools import cache

import numpy as np
import pandas as pd
import torch

from replication import command
from replication.apml import sec5_3_metrics as metrics
from replication.apml.names import MAIN
from replication.apml.sec5_2_tasks import Benchmark
from replication.apml.sec5_3_free_energy import references
from replication.apml.sec5_3_judges import Judge
from replication.apml.sec5_5_trials import Trial
from replication.files import write_table
from replication.learning.ngrams import Trigrams
from replication.music import remi

# FMD uses the embeddings' leading principal components, since a style may have only ten chunks.
FMD_DIMENSIONS = 8


def trained_chord_model(benchmark: Benchmark) -> Trigrams:
    chunks = benchmark.chunks.index[benchmark.chunks["style"].isin(benchmark.names("train"))]
    return metrics.chord_model(remi.decode(benchmark.tokens(chunks.to_numpy())))


def trigram_nll(benchmark: Benchmark, query: np.ndarray) -> list[float]:
    """By style, on the tokens that the backbone is scored on, and from the same training data."""
    stream = benchmark.stream()
    model, found = Trigrams(stream, np.arange(len(stream)), remi.VOCABULARY), []
    for rows in query:
        tokens, places = rows.ravel(), np.tile(np.arange(rows.shape[1]), len(rows))
        found.append(model.nll(tokens, places)[(places > 0) & (tokens != remi.PAD)].mean())
    return found


def run(
    tokens: str,
    tasks: str,
    embedder: str,
    classifier: str,
    trials: dict[str, str],
    energies: str,
    output: str,
    seed: int,
) -> None:
    torch.set_num_threads(1)
    benchmark, scored = Benchmark.load(tokens, tasks), Trial.load(energies).arrays
    embedding, classifying = Judge(embedder), Judge(classifier)
    harmony = trained_chord_model(benchmark)

    training = benchmark.chunks.index[benchmark.chunks["style"].isin(benchmark.names("train"))]
    known = embedding.embeddings(benchmark.tokens(training.to_numpy()))
    axes = np.linalg.eigh(np.cov(known.T))[1][:, -FMD_DIMENSIONS:]

    @cache
    def real(style: str) -> np.ndarray:
        """All chunks on the queries' side, which shares no work with the support."""
        side = benchmark.chunks["side"][benchmark.trial([style], seed)[1][0, 0]]
        return embedding.embeddings(benchmark.tokens(benchmark.sides[style, side])) @ axes

    def of_writing(styles: list[str], written: np.ndarray) -> pd.DataFrame:
        rows, samples = written.reshape(-1, written.shape[2]), written.shape[1]
        notes, belief = remi.decode(rows), classifying.probabilities(rows)
        targets = np.repeat([classifying.styles.index(x) for x in styles], samples)
        by_row = pd.DataFrame({"SCC": belief.max(1)})
        by_row["SCC of target"] = belief[by_row.index, targets]
        by_row["PC"], by_row["RE"] = metrics.pitch_count(notes), metrics.rhythmic_entropy(notes)
        by_row["TC"], by_row["CPS"] = (
            metrics.tonal_clarity(notes),
            metrics.chord_nll(notes, harmony),
        )
        by_row["Chord probability"] = np.exp(-by_row["CPS"])
        vectors = zip(styles, np.split(embedding.embeddings(rows) @ axes, len(styles)), strict=True)
        found = by_row.groupby(by_row.index // samples).mean()
        found["FMD"] = [metrics.frechet_distance(real(style), x) for style, x in vectors]
        return found.assign(**{"Self-BLEU": list(map(metrics.self_bleu, written))})

    def frame(
        method: str, condition: str, split: str, arrays: dict[str, np.ndarray]
    ) -> pd.DataFrame:
        styles = benchmark.names(split)
        found = of_writing(styles, arrays.pop("tokens")) if "tokens" in arrays else None
        about = {"seed": seed, "method": method, "condition": condition, "split": split}
        about |= {"style": styles, "family": list(benchmark.styles["family"][styles])}
        own = pd.DataFrame(about | arrays | _under(f"{method}/{condition}", scored))
        return pd.concat([own, found], axis=1)

    frames = [
        frame(method, name, condition.split, _under(name, trial.arrays))
        for method, trial in ((method, Trial.load(path)) for method, path in trials.items())
        for name, condition in trial.conditions.items()
    ]
    support, query = map(benchmark.tokens, benchmark.trial(benchmark.names("test"), seed))
    for name, rows in references(support[..., : embedding.length], seed).items():
        method, condition = name.split("/")
        frames.append(frame(method, condition, "test", {"tokens": rows}))
    frames.append(frame("trigram", MAIN, "test", {"NLL": np.array(trigram_nll(benchmark, query))}))
    write_table(pd.concat(frames), output)


def _under(name: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    parts = ((key.rpartition("/"), values) for key, values in arrays.items())
    return {last: values for (first, _, last), values in parts if first == name}


if __name__ == "__main__":
    command.main(run)
