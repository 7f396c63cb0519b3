"""Sections 6.1 and 8.1: scoring a model on held-out tasks, keeping every query window's NLL."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from replication import command
from replication.corpora.tasks import Tasks
from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.files import write_table
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.evaluation import Condition, Evaluator
from replication.learning.randomness import generator
from replication.learning.resuming import Resumable
from replication.muml import models, sec4_models
from replication.muml.episodes import EpisodeConfig
from replication.progress import label_of

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How test tasks are drawn. They depend on this and on the songs, never on the model."""

    episode: EpisodeConfig
    seed: int
    compute: ComputeConfig
    engine: str = "fast"
    source: str | None = None  # the file of a researcher's own model
    batches: int = 0
    batch: int = 0  # tasks


def load(
    tokens: str, checkpoint: str, compute: Compute, protocol: Protocol
) -> tuple[Corpus, Evaluator]:
    corpus, saved = Corpus.load(tokens), Checkpoint.load(checkpoint)
    saved.check_tokens(corpus.digest, checkpoint, tokens)
    model = models.trained(saved, checkpoint, protocol.source).to(compute.device)
    engine = models.engine_of(model, protocol.episode.notes, protocol.engine, compute)
    return corpus, Evaluator(model, compute, engine)


def score_tasks(
    tasks: Tasks,
    evaluator: Evaluator,
    conditions: dict[str, Condition],
    protocol: Protocol,
    work: Resumable,
) -> pd.DataFrame:
    """A row per query window, with a column per condition."""
    corpus, shots = tasks.corpus, protocol.episode.support
    most_support = max(how.support for how in conditions.values())

    def score_batch(number: int) -> dict[str, object]:
        drawn = tasks.draw(generator(protocol.seed, "test tasks", number), protocol.batch)
        rng = generator(protocol.seed, "more support", number)
        support, query = map(evaluator.compute.tensor, tasks.split(drawn, shots, most_support, rng))
        rng = generator(protocol.seed, "test dropout", number)
        places = {"row": drawn.rows[:, shots:], "offset": drawn.offsets[:, shots:]}
        return {**places, **evaluator.score(support, query, conditions, rng)}

    found = {name: x.ravel() for name, x in work.map(score_batch, protocol.batches).items()}
    rows, offsets = found.pop("row"), found.pop("offset")
    frame = corpus.songs.loc[rows, ["task", "song", "digest"]].reset_index(drop=True)
    frame.insert(0, "batch", np.repeat(range(protocol.batches), len(rows) // protocol.batches))
    frame = frame.assign(offset=offsets, leaked=corpus.is_training_file(frame))
    frame["unigram"] = unigram_nll(corpus, corpus.windows(rows, offsets, tasks.notes))
    return frame.assign(**{name: found[name].astype(float) for name in conditions})


def unigram_nll(corpus: Corpus, windows: np.ndarray) -> np.ndarray:
    """Under the training split's add-one counts of pitches, of durations and of advances."""
    training = np.concatenate([corpus.song(row) for row in corpus.split("train").index])
    total = np.zeros(len(windows))
    for role, tokens in enumerate(training.T):
        counts = np.bincount(tokens, minlength=sec4_models.VOCABULARY) + 1
        # The first token, a pitch, is never predicted.
        total -= np.log(counts / counts.sum())[windows[:, role or 3 :: 3]].sum(axis=1)
    return total / (windows.shape[1] - 1)


def evaluate(
    tokens: str,
    checkpoint: str,
    output: str,
    conditions: dict[str, Condition],
    protocol: Protocol,
    runtime: Runtime,
) -> None:
    windows = protocol.batches * protocol.batch * protocol.episode.query
    compute = Compute.start(runtime, protocol.compute, windows)
    corpus, evaluator = load(tokens, checkpoint, compute, protocol)
    tasks = protocol.episode.tasks(corpus, corpus.split("test"))
    left_out = corpus.split("test")["task"].nunique() - len(tasks.names)
    log.debug(
        "%s on %s: %d tasks, %d too small", label_of(output), compute, len(tasks.names), left_out
    )
    with Resumable(output, compute.workers) as work:
        frame = score_tasks(tasks, evaluator, conditions, protocol, work)
        if not np.isfinite(frame[list(conditions)]).all(axis=None):
            raise EncoreError(f"{checkpoint} gives an NLL that is not finite; lower inner.rate")
        write_table(frame, output)


if __name__ == "__main__":
    command.main(evaluate)
