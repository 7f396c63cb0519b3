"""Times each command as users run it, start-up included, on small and large real inputs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from replication.corpora import bundled
from replication.files import write_text
from replication.learning.compute import hardware_name, has_bfloat16
from replication.music.pieces import Source


def commands(data: Path, scratch: Path) -> dict[str, list[object]]:
    maestro, lakh = sorted(data.glob("maestro*/*/*.midi")), sorted(data.glob("lakh/midi/*.mid"))
    for name, files in (("maestro", maestro), ("lakh", lakh)):
        for count in (100, 1000):
            (scratch / f"{name}{count}").mkdir()
            for file in files[:count]:
                (scratch / f"{name}{count}" / file.name).symlink_to(file)
    (scratch / "chorales").mkdir()
    for name in ("bwv10.7", "bwv103.6", "bwv114.7"):
        (file,) = bundled.files(f"bach/{name}.mxl")
        (scratch / f"chorales/{name}.mid").write_bytes(bytes(Source(file).sequence()[0]))
    sound, rate = soundfile.read(data / "musicnet/audio_excerpts/2105_offset0.wav")
    for seconds in (60, 600):
        soundfile.write(scratch / f"{seconds}.flac", np.resize(sound, seconds * rate), rate)
    generate, three = ["generate", "-o", "a.mid", "--overwrite", "--seed", 0], maestro[::500]
    weights = data / "musicnet/published_weights/mlp_small_avg"
    transcribe = ["transcribe", "-o", "a.mid", "--overwrite", "--weights", weights]
    config = ["--cores", 1, "--config", f"data={data}", "device=cpu"]
    return {
        "help": ["--help"],
        "dry_run": ["replicate", "all", "--dry-run"],
        "quick_check": [
            "replicate",
            "table2",
            "table4",
            *config,
            "weights=recorded",
            "test_batches=20",
        ],
        "generate_16_bars": [*generate, "--bars", 16, "--like", "chorales"],
        "generate_8_samples": [*generate, "--bars", 16, "--samples", 8, "--like", "chorales"],
        "generate_200": [*generate, "--notes", 200, "--like", *three],
        "generate_2000": [*generate, "--notes", 2000, "--like", *three],
        "generate_200_like_1000": [*generate, "--notes", 200, "--like", "maestro1000"],
        "score_1": ["score", lakh[0], "--like", *three],
        "score_10": ["score", *lakh[:10], "--like", *three],
        "compare_100": ["compare", "maestro100", "lakh100"],
        "compare_1000": ["compare", "maestro1000", "lakh1000"],
        "transcribe_60": [*transcribe, "60.flac"],
        "transcribe_600": [*transcribe, "600.flac"],
    }


def timed(arguments: list[object], folder: Path) -> float:
    """The workflow starts from an empty folder, and so with nothing encoded or measured."""
    command = [sys.executable, "-m", "replication", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as empty:
        place, began = empty if arguments[0] == "replicate" else folder, time.monotonic()
        subprocess.run(command, cwd=place, capture_output=True, check=True)
        return time.monotonic() - began


def first_step() -> float:
    """Of the Transformer's MAML on one core, with an empty compiler cache."""
    command = [sys.executable, "-m", "benchmarks", "--quick", "--cores", "1", "--device", "cpu"]
    with tempfile.TemporaryDirectory() as empty:
        result = Path(empty, "result.json")
        caches = {"TMPDIR": empty, "TORCHINDUCTOR_CACHE_DIR": f"{empty}/cache"}
        command += ["--only", "maml_transformer", "--json", str(result)]
        subprocess.run(command, env=os.environ | caches, capture_output=True, check=True)
        (row,) = json.loads(result.read_bytes())
    return row["compile_s"] + row["ours_s"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--repeats", type=int, default=3, help="of each timing (default 3)")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the file keeps its other rows")
    given, rows = parser.parse_args(), []
    about = {
        "hardware": hardware_name("cpu"),
        "bfloat16": has_bfloat16("cpu"),
        "cores": os.cpu_count(),
    }
    with tempfile.TemporaryDirectory() as scratch:
        found = commands(given.data.resolve(), Path(scratch)).items()
        timers = {name: partial(timed, arguments, Path(scratch)) for name, arguments in found}
        for name, timer in (timers | {"first_step": partial(first_step)}).items():
            if given.only and name not in given.only:
                continue
            times = [timer() for _ in range(max(given.repeats, 1))]
            low, seconds, high = np.quantile(times, [0, 0.5, 1]).round(2)
            rows.append(
                {"name": name, "seconds": seconds, "low": low, "high": high, "repeats": len(times)}
                | about
            )
            print("{name}: {seconds} s ({low} to {high})".format(**rows[-1]), flush=True)
    if given.json:
        if given.only and given.json.exists():
            kept = json.loads(given.json.read_bytes())
            rows = list({row["name"]: row for row in kept + rows}.values())
        write_text(given.json, json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
