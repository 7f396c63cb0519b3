"""The `encore` command."""

import argparse
import signal
import sys

from replication import __version__
from replication.errors import EncoreError, FileError
from replication.music.encodings import ENCODINGS, read_and_encode


def encode(arguments: argparse.Namespace) -> None:
    notes, triples = read_and_encode(arguments.file, arguments.encoding)
    if not len(notes):
        raise FileError(arguments.file, "has no pitched notes (drums are not encoded)")
    rows = (f"{pitch},{duration},{advance}\n" for pitch, duration, advance in triples.tolist())
    sys.stdout.write("pitch,duration,advance\n" + "".join(rows))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="encore", description="Few-shot music modelling.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("encode", help="print a MIDI file as CSV: pitch,duration,advance")
    command.add_argument("file", metavar="FILE")
    command.add_argument(
        "--encoding",
        choices=list(ENCODINGS),
        default="sixteenth",
        help="sixteenth (the default) is MuML's text; the others are what its authors ran",
    )
    command.set_defaults(run=encode)

    arguments = parser.parse_args(argv)
    if argv is None and hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `| head`
    try:
        arguments.run(arguments)
    except EncoreError as error:
        sys.exit(f"encore: {error}")
