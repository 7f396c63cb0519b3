"""Run a target of the replication workflow in the current folder."""

import importlib.util
import os
import sys
from argparse import REMAINDER, ArgumentParser, Namespace

from replication.errors import EncoreError
from replication.version import WORKFLOW


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="TARGET", help="such as demo, all, table4, leaderboard or musicnet")
    add("options", nargs=REMAINDER, metavar="...", help="further targets, and Snakemake's options")


def run(arguments: Namespace) -> None:
    if not importlib.util.find_spec("snakemake"):
        raise EncoreError("the workflow needs more packages: install encore-replication[workflow]")
    if any(target.startswith("record") for target in [arguments.target, *arguments.options]):
        raise EncoreError("recording rewrites the repository: run `snakemake` in a checkout")
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
    os.execv(sys.executable, [*command, arguments.target, *arguments.options])
