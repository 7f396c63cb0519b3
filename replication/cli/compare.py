"""Measure how alike the music in two folders is."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from statistics import fmean

from replication.errors import FileError
from replication.files import check_writable


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="a folder of MIDI, MusicXML or ABC files")
    add("b", metavar="B", help="another")
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--plot", type=Path, metavar="FILE", help="draw the distances, as .png, .pdf or .svg")
    add("--overwrite", action="store_true", help="replace the plot if it exists")


def run(arguments: Namespace) -> None:
    from replication.music.comparing import NAMES, compare

    if plot := arguments.plot:
        if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise FileError(plot, "the plot's name must end in .png, .pdf or .svg")
        check_writable(plot, arguments.overwrite)
    found = compare(arguments.a, arguments.b)
    if plot:
        from replication.music.pictures import distance_curves

        distance_curves(found, [arguments.a, arguments.b], plot)

    overlap, kl, baseline = found.overlap, found.kl, found.baseline
    if arguments.json:
        result = {"overlap": overlap, "kl": kl, "mean_overlap": fmean(overlap.values())}
        result |= {"baseline": {name: vars(x) for name, x in baseline.items()}}
        result |= {"mean_baseline": vars(found.mean_baseline)}
        result |= {"differences": found.differences, "verdict": found.verdict}
        result |= {"means": found.means, "files": found.files, "compared": found.compared}
        print(json.dumps(result | {"skipped": list(map(str, found.skipped))}, indent=1))
        return
    same = "   {0.mean:.2f} [{0.low:.2f}, {0.high:.2f}]".format
    print(f"{'feature':36} overlap   one style (95%)        KL     mean A     mean B")
    for name, title in NAMES.items():
        means = "".join(f"{mean:11.2f}" for mean in found.means.get(name, ()))
        print(f"{name:5}{title:31}{overlap[name]:8.3f}{same(baseline[name])}{kl[name]:8.3f}{means}")
    print(f"{'mean':36}{fmean(overlap.values()):8.3f}{same(found.mean_baseline)}")
    sets = zip("AB", found.compared, found.files, strict=True)
    print(*("{}: {:,} pieces from {:,} files.".format(*counts) for counts in sets))
    print(found.verdict)
