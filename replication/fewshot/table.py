"""What the generator's table holds and hands out, whichever kind its weights are."""

from collections.abc import Callable, Sequence
from contextlib import closing

from threadpoolctl import threadpool_limits

from replication.claims.outputs import Outputs
from replication.fewshot.network import Network
from replication.files import copy
from replication.learning.fast.workers import Workers
from replication.learning.headers import read_header
from replication.progress import Progress


def for_each[T, U](
    label: str, function: Callable[[T], U], cases: Sequence[T], threads: int
) -> list[U]:
    """NumPy keeps to one thread in each worker, so that their number changes no rounding."""
    with threadpool_limits(1), closing(Workers(function, threads)) as workers:
        return [x for _, x in zip(Progress(label, len(cases)), workers.map(cases), strict=True)]


def about_weights(checkpoint: str, network: Network) -> dict[str, object]:
    header = read_header(checkpoint)
    return {
        "parameters": sum(weight.size for weight in network.weights.values()),
        "training_notes": header["step"] * header["config"]["batch"] * header["config"]["notes"],
        "train_minutes": sum(run["seconds"] for run in header["runs"]) / 60,
        "digest": header["digest"],
    }


def copy_weights(checkpoint: str, out: Outputs) -> None:
    for file in (file for file in out.output if file.endswith(".safetensors")):
        copy(checkpoint, file)
        print(f"The weights are in {file}")
