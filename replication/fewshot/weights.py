"""The generator's weights: the packaged ones, or a user's own."""

from pathlib import Path
from typing import TYPE_CHECKING

from replication.errors import FileError

if TYPE_CHECKING:
    from replication.fewshot.network import Network
    from replication.learning.layers import Weights

PACKAGED = Path(__file__).with_name("generator.safetensors")


def load(path: str | Path | None = None) -> tuple["Network", "Weights"]:
    # Imported here because planning a workflow needs the path above, and no PyTorch.
    from replication.fewshot.network import Network
    from replication.learning.checkpoints import Checkpoint

    path = path or PACKAGED
    checkpoint = Checkpoint.load(path)
    if checkpoint.config.get("method") != "generator":
        raise FileError(path, "not a generator's checkpoint; `snakemake generator` trains one")
    return Network(**checkpoint.config["network"]), checkpoint.weights
