"""Say how surprising each MIDI file is, with or without examples of a style."""

import json
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="files or folders")
    add("--like", nargs="+", action="extend", default=[], metavar="FILE", help="the examples")
    add("--json", action="store_true", help="print JSON instead of a table")
    add(
        "--weights", metavar="FILE", help="from `snakemake generator`, instead of the packaged ones"
    )


def run(arguments: Namespace) -> None:
    from replication.fewshot.scoring import score

    scores = score(arguments.files, arguments.like, weights=arguments.weights)
    if arguments.json:
        rows = [vars(x) | {"file": str(x.file), "gain": x.gain} for x in scores]
        print(json.dumps(rows, indent=1))
        return
    guided = bool(arguments.like)
    print("   NLL" + "   alone    gain" * guided + "    notes  file")
    for x in scores:
        more = f"{x.zero_shot_nll:8.3f}{x.gain:8.3f}" * guided
        print(f"{x.nll:6.3f}{more}{x.notes:9,}  {x.file}")
