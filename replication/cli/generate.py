"""Write new music in the style of a few MIDI, MusicXML or ABC files."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--like", nargs="+", action="extend", default=[], metavar="FILE", help="files or folders")
    add("-o", "--output", required=True, metavar="OUT.mid", help="the file to write")

    add = parser.add_argument_group("the piece").add_argument
    add("--bars", type=int, metavar="N", help="its length (by default, that of the examples)")
    add("--seconds", type=float, metavar="S", help="its length, to the nearest bar")
    add("--notes", type=int, metavar="N", help="stop after so many notes, with no ending")
    add("--key", metavar="K", help="such as G, Bb, F#m or 'A dorian'")
    add("--tempo", type=float, metavar="BPM", help="quarter notes a minute")
    add("--loop", action="store_true", help="lead back to the start instead of ending")

    add = parser.add_argument_group("your own music").add_argument
    add("--opening", metavar="FILE", help="begin with this file, and continue it")
    add("--accompany", metavar="FILE", help="add the examples' other parts to this file")
    add("--infill", metavar="FILE", help="write some bars or one part of this file anew")
    add("--span", metavar="5-8", help="which bars")
    add("--part", metavar="NAME", help="which part, by its name or number")

    add = parser.add_argument_group("the run").add_argument
    add("--samples", type=int, default=1, metavar="N", help="write N pieces: OUT-1.mid and so on")
    add("--temperature", type=float, default=1.0, metavar="T", help="below 1 is tamer")
    add("--seed", type=int, metavar="S", help="the same seed writes the same music again")
    add("--wav", action="store_true", help="also write it as sound, OUT.wav")
    add("--picture", action="store_true", help="also write a piano roll, OUT.png")
    add("--overwrite", action="store_true", help="replace files that exist")
    add("--weights", metavar="FILE", help="from `snakemake generator`, not the packaged ones")


def run(arguments: Namespace) -> None:
    from replication.fewshot.generating import generate

    pieces = generate(**{k: v for k, v in vars(arguments).items() if k != "run"})
    if pieces[0].choices:
        print(pieces[0].choices)
    for piece in pieces:
        minutes, seconds = divmod(round(piece.seconds), 60)
        print(
            f"Wrote {', '.join(map(str, piece.files))}: {len(piece.song.struck):,} notes, "
            f"{minutes}:{seconds:02} at {piece.beats_per_minute:.0f} beats a minute, "
            f"seed {piece.seed}. Longest passage copied from the examples: "
            f"{piece.longest_copy} notes."
        )
