"""Say how surprising each piece is, with or without examples of a style."""

import json
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="files or folders")
    examples = parser.add_mutually_exclusive_group().add_argument
    examples("--like", nargs="+", action="extend", default=[], metavar="FILE", help="the examples")
    examples("--styles", metavar="DIR", help="rank the styles in DIR, which has a folder for each")
    add("--json", action="store_true", help="print JSON instead of a table")
    add(
        "--weights", metavar="FILE", help="from `snakemake generator`, instead of the packaged ones"
    )


def run(arguments: Namespace) -> None:
    from replication.fewshot.scoring import rank_styles, score
    from replication.music.pieces import titled

    if arguments.styles:
        rankings = rank_styles(arguments.files, arguments.styles, weights=arguments.weights)
    else:
        rankings = [[x] for x in score(arguments.files, arguments.like, weights=arguments.weights)]
    if arguments.json:
        rows = (vars(x) | {"file": str(x.file), "gain": x.gain} for xs in rankings for x in xs)
        print(json.dumps([{k: v for k, v in x.items() if v is not None} for x in rows], indent=1))
    elif arguments.styles:
        for ranking in rankings:
            x = ranking[0]
            print(f"{titled(x.file, x.tune)}: {x.notes:,} notes, NLL {x.zero_shot_nll:.3f} alone")
            print("   NLL    gain  style")
            print(*(f"{x.nll:6.3f}{x.gain:8.3f}  {x.style}" for x in ranking), sep="\n")
    else:
        guided = bool(arguments.like)
        print("   NLL" + "   alone    gain" * guided + "    notes  file")
        for (x,) in rankings:
            more = f"{x.zero_shot_nll:8.3f}{x.gain:8.3f}" * guided
            print(f"{x.nll:6.3f}{more}{x.notes:9,}  {titled(x.file, x.tune)}")
