"""The `encore` command. Each subcommand imports its libraries only when it runs."""

import argparse
import atexit
import gc
import io
import logging
import signal
import sys

from replication import __version__
from replication.cli import compare, curves, encode, generate, replicate, score, transcribe
from replication.errors import EncoreError


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="encore", description="Few-shot music modelling.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (generate, score, compare, transcribe, encode, replicate, curves):
        name, summary = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)

    arguments = parser.parse_args(argv)
    if argv is None:
        atexit.register(gc.freeze)  # or the exit would go through every object of every library
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for names in any encoding
        logging.basicConfig(format="encore: %(message)s")
        if hasattr(signal, "SIGPIPE"):
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `| head`
    try:
        arguments.run(arguments)
    except (EncoreError, OSError) as error:
        sys.exit(f"encore: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
