"""How closely the bfloat16 meta-gradient follows the float32 one, at a checkpoint's weights."""

import argparse

import numpy as np
import torch

from replication.corpora.tokens import Corpus
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.engines import FastEngine
from replication.learning.maml import InnerConfig
from replication.learning.randomness import generator
from replication.learning.seeding import seeded
from replication.muml.episodes import EpisodeConfig
from replication.muml.sec4_models import build

TASKS, SHOTS = 6, 5


def cosines(checkpoint: str, tokens: str, batches: int, compiled: bool = False) -> list[float]:
    """On fresh training batches, with the same dropout masks in both precisions."""
    saved, corpus = Checkpoint.load(checkpoint), Corpus.load(tokens)
    episode = EpisodeConfig("genre" if corpus.name == "lakh" else "piece", SHOTS, SHOTS, 40)
    tasks, model = episode.tasks(corpus, corpus.split("train")), build(**saved.config["model"])
    engines = [
        FastEngine(model, Compute("cpu", x, compiled)) for x in (torch.float32, torch.bfloat16)
    ]
    objectives, found = [engine.maml(InnerConfig(0.003, 1), SHOTS) for engine in engines], []
    for number in range(batches):
        batch = torch.from_numpy(tasks.tokens(tasks.draw(generator(0, "cosines", number), TASKS)))
        pair = []
        for objective in objectives:
            with seeded(number):
                pair.append(torch.cat([x.flatten() for x in objective(saved.weights, batch)[1]]))
        found.append(torch.cosine_similarity(pair[0], pair[1], dim=0).item())
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cosines", description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("tokens")
    parser.add_argument("--batches", type=int, default=20)
    parser.add_argument("--compiled", action="store_true")
    values = cosines(**vars(parser.parse_args()))
    print(f"mean {np.mean(values):.4f}, least {min(values):.4f}")
