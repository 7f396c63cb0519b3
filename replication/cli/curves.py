"""Write learning curves as a CSV file and a figure, also of models that are still training."""

import importlib.util
from argparse import ArgumentParser, Namespace
from pathlib import Path

from replication.errors import EncoreError
from replication.files import check_writable


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="CHECKPOINT", help="by default, MuML's in results/checkpoints")
    add("-o", "--output", default="curves", metavar="NAME", help="writes NAME.csv and NAME.png")
    add("--overwrite", action="store_true", help="replace those files if they exist")


def run(arguments: Namespace) -> None:
    if not importlib.util.find_spec("seaborn"):
        raise EncoreError("curves need more packages: install encore-replication[workflow]")
    from replication.claims import curves
    from replication.claims.outputs import Outputs

    folder, patterns = Path("results/checkpoints"), ("lakh-*", "maestro-*")
    files = arguments.files or sorted(str(x) for each in patterns for x in folder.glob(each))
    if not files:
        raise EncoreError(f"{folder} has no checkpoint yet; training first saves after 30 seconds")
    stem = arguments.output.removesuffix(".csv").removesuffix(".png")
    outputs = [f"{stem}.csv", f"{stem}.png"]
    for output in outputs:
        check_writable(Path(output), arguments.overwrite)
    curves.write(files, Outputs(outputs))
    print(f"Wrote {' and '.join(outputs)}.")
