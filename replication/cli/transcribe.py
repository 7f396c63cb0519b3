"""Turn a recording into MIDI, roughly."""

from argparse import SUPPRESS, ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", metavar="AUDIO", help="a WAV, FLAC, MP3, OGG or AIFF file, among others")
    add("-o", "--output", required=True, metavar="OUT.mid", help="the file to write")
    add(
        "--weights",
        metavar="PATH",
        help="a checkpoint from `snakemake musicnet`, or a folder with w.npy and beta.npy "
        "(default: the published Model 4, a download of 4 MB on first use)",
    )
    add("--threshold", type=float, default=SUPPRESS, help="lower hears more notes (default 0.3)")
    add(
        "--tempo",
        type=float,
        default=SUPPRESS,
        metavar="BPM",
        help="the recording's quarter notes a minute, which set the file's grid (default 120)",
    )
    add("--overwrite", action="store_true", help="replace the file if it exists")


def run(arguments: Namespace) -> None:
    from replication.musicnet.transcribing import transcribe

    notes = transcribe(**{k: v for k, v in vars(arguments).items() if k != "run"})
    print(f"Wrote {arguments.output}: {len(notes):,} notes.")
