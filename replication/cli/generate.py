"""Write new music in the style of a few MIDI, MusicXML or ABC files."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--like", nargs="+", action="extend", default=[], metavar="FILE", help="files or folders")
    add("-o", "--output", required=True, metavar="OUT.mid", help="the file to write")
    add("--notes", type=int, default=200, metavar="N", help="how many to write (default 200)")
    add("--samples", type=int, default=1, metavar="N", help="write N pieces: OUT-1.mid and so on")
    add(
        "--temperature", type=float, default=1.0, metavar="T", help="below 1 is tamer, above wilder"
    )
    add("--seed", type=int, metavar="S", help="the same seed writes the same music again")
    add("--opening", metavar="FILE", help="begin with this file, and continue it")
    add("--wav", action="store_true", help="also write a plain preview, OUT.wav")
    add("--picture", action="store_true", help="also write a piano roll, OUT.png")
    add("--overwrite", action="store_true", help="replace files that exist")
    add(
        "--weights", metavar="FILE", help="from `snakemake generator`, instead of the packaged ones"
    )


def run(arguments: Namespace) -> None:
    from replication.fewshot.generating import generate

    for piece in generate(**{k: v for k, v in vars(arguments).items() if k != "run"}):
        minutes, seconds = divmod(round(piece.seconds), 60)
        print(
            f"Wrote {', '.join(map(str, piece.files))}: {len(piece.notes):,} notes, "
            f"{minutes}:{seconds:02} at {piece.beats_per_minute:.0f} beats a minute, "
            f"seed {piece.seed}. Longest passage copied from the examples: "
            f"{piece.longest_copy} notes."
        )
