"""The generator's weights: the packaged ones, or a user's own."""

from pathlib import Path

from replication.errors import FileError
from replication.fewshot.network import Network, Size
from replication.learning.headers import read_arrays

PACKAGED = Path(__file__).with_name("generator.safetensors")


def load(path: str | Path | None = None) -> Network:
    header, arrays = read_arrays(path := path or PACKAGED)
    if header["config"].get("method") != "generator":
        raise FileError(path, "not a generator's checkpoint; `snakemake generator` trains one")
    return Network(Size(**header["config"]["network"]), arrays["weights"])
