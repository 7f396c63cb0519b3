"""Print a MIDI file as CSV: pitch,duration,advance."""

import sys
from argparse import ArgumentParser, Namespace

from replication.errors import FileError
from replication.music.encodings import ENCODINGS, read_and_encode


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument(
        "--encoding",
        choices=list(ENCODINGS),
        default="sixteenth",
        help="sixteenth (the default) is MuML's text, muml-* are what its authors ran, and "
        "faithful keeps every note",
    )


def run(arguments: Namespace) -> None:
    notes, triples = read_and_encode(arguments.file, arguments.encoding)
    if not len(notes):
        raise FileError(arguments.file, "has no pitched notes (drums are not encoded)")
    rows = (f"{pitch},{duration},{advance}\n" for pitch, duration, advance in triples.tolist())
    sys.stdout.write("pitch,duration,advance\n" + "".join(rows))
