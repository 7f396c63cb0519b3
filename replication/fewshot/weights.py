"""The generator's weights: the packaged ones, or a user's own."""

from pathlib import Path

from replication.errors import FileError
from replication.fewshot.network import Network
from replication.learning.checkpoints import Checkpoint
from replication.learning.seeding import seeded

PACKAGED = Path(__file__).with_name("generator.safetensors")


def load(path: str | Path | None = None) -> Network:
    checkpoint = Checkpoint.load(path := path or PACKAGED)
    if checkpoint.config.get("method") != "generator":
        raise FileError(path, "not a generator's checkpoint; `snakemake generator` trains one")
    with seeded(0):  # so that the caller's random numbers stay as they were
        network = Network(**checkpoint.config["network"])
    network.load_state_dict(checkpoint.weights)
    return network
