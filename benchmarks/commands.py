"""Times each command as users run it, start-up included, on small and large real inputs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from replication.files import write_text
from replication.learning.compute import hardware_name


def commands(data: Path, scratch: Path) -> dict[str, list[object]]:
    maestro, lakh = sorted(data.glob("maestro*/*/*.midi")), sorted(data.glob("lakh/midi/*.mid"))
    for name, files in (("maestro", maestro), ("lakh", lakh)):
        for count in (100, 1000):
            (scratch / f"{name}{count}").mkdir()
            for file in files[:count]:
                (scratch / f"{name}{count}" / file.name).symlink_to(file)
    sound, rate = soundfile.read(data / "musicnet/audio_excerpts/2105_offset0.wav")
    for seconds in (60, 600):
        soundfile.write(scratch / f"{seconds}.flac", np.resize(sound, seconds * rate), rate)
    generate, three = ["generate", "-o", "a.mid", "--overwrite", "--seed", 0], maestro[::500]
    weights = data / "musicnet/published_weights/mlp_small_avg"
    transcribe = ["transcribe", "-o", "a.mid", "--overwrite", "--weights", weights]
    return {
        "help": ["--help"],
        "dry_run": ["replicate", "all", "--dry-run"],
        "generate_200": [*generate, "--like", *three],
        "generate_2000": [*generate, "--notes", 2000, "--like", *three],
        "generate_200_like_1000": [*generate, "--like", "maestro1000"],
        "score_1": ["score", lakh[0], "--like", *three],
        "score_10": ["score", *lakh[:10], "--like", *three],
        "compare_100": ["compare", "maestro100", "lakh100"],
        "compare_1000": ["compare", "maestro1000", "lakh1000"],
        "transcribe_60": [*transcribe, "60.flac"],
        "transcribe_600": [*transcribe, "600.flac"],
    }


def timed(arguments: list[object], folder: Path) -> float:
    command, began = [sys.executable, "-m", "replication", *map(str, arguments)], time.monotonic()
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return round(time.monotonic() - began, 2)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    given, rows = parser.parse_args(), []
    about = {"hardware": hardware_name("cpu"), "cores": os.cpu_count()}
    with tempfile.TemporaryDirectory() as scratch:
        for name, arguments in commands(given.data.resolve(), Path(scratch)).items():
            rows.append({"name": name, "seconds": timed(arguments, Path(scratch))} | about)
            print("{name}: {seconds} s".format(**rows[-1]), flush=True)
    if given.json:
        write_text(given.json, json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
