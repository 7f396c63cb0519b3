"""Times Encore and plain baselines side by side. docs/performance.md gives the method."""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks import workers
from benchmarks.case import Music
from benchmarks.cases import CASES, LENGTH
from replication.claims.tables import markdown
from replication.corpora import bundled
from replication.errors import EncoreError
from replication.files import write_text
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.music.encodings import encode_file

FLOAT32_ONLY = {"sampling", "apml_meta_step", "apml_guidance"}
OUR_OWN_BASELINE = {"maml_workers"}
CPU_ONLY = {"encoding", "style_overlap"}


def find_music(data: Path, scratch: Path) -> tuple[Music, str]:
    """Evenly spaced files of both data sets or, without them, works from music21's corpus."""
    maestro, lakh = sorted(data.glob("maestro*/*/*.midi")), sorted(data.glob("lakh/midi/*.mid"))
    if maestro and lakh:
        files = dict.fromkeys(maestro[::200], "muml-maestro") | dict.fromkeys(
            lakh[::200], "muml-lakh"
        )
        source = "MAESTRO and Lakh"
    else:
        works = {"train": [f"mozart/k155/movement{n}.mxl" for n in (1, 2, 3)]}
        bundled.export(str(scratch / "index.csv"), splits=works, songs_per_task=1)
        files, source = dict.fromkeys(sorted(scratch.glob("*.mid")), "muml-maestro"), "music21"
    tokens = np.concatenate([encode_file(*file) for file in files.items()]).ravel()
    return Music(files, np.resize(tokens, (32, 10, LENGTH))), source


def compare(
    pool: ProcessPoolExecutor, cores: int, name: str, precision: str, side: str, seconds: float
) -> float:
    """Seconds per piece of work with all cores busy. The baseline gets its better arrangement."""
    measure = partial(workers.measure, name, precision, side)
    if name == "maml_workers":  # one job, with the machine to itself
        return pool.submit(measure, 1, seconds, True).result()
    side_by_side = [pool.submit(measure, 1, seconds, False) for _ in range(cores)]
    best = 1 / sum(1 / job.result() for job in side_by_side)
    if side == "baseline" and cores > 1 and name not in CPU_ONLY:
        best = min(best, pool.submit(measure, cores, seconds, True).result())
    return best


def run(
    compute: Compute, names: list[str], music: Music, cores: int, quick: bool, repeats: int
) -> list[dict]:
    best = str(compute.describe()["precision"])
    precisions = [best] if quick else list(dict.fromkeys([best, "float32"]))
    cases = [
        (name, precision)
        for name in names
        for precision in (["float32"] if name in FLOAT32_ONLY | CPU_ONLY else precisions)
        if precision == best or not name.endswith("_autocast")
    ]
    context, seconds = multiprocessing.get_context("spawn"), 1.0 if quick else 2.0
    shared = music, context.Barrier(cores), compute.device
    rows: list[dict[str, Any]] = []
    with ProcessPoolExecutor(cores, context, workers.start, shared) as pool:
        print("Compiling, and checking that both sides agree...", file=sys.stderr)
        prepared = list(pool.map(workers.prepare, *zip(*cases, strict=True)))
        rates = {p: cores * pool.submit(workers.product_rate, p).result() for _, p in set(cases)}
        for (name, precision), found in zip(cases, prepared, strict=True):
            if not found["error"] <= found["tolerance"]:
                raise EncoreError(f"{name} in {precision} differs by {found['error']:.2g}")
            # The sides take turns, so that a slow spell of the machine affects both.
            times = np.array(
                [
                    [
                        compare(pool, cores, name, precision, side, seconds)
                        for side in ("ours", "baseline")
                    ]
                    for _ in range(repeats)
                ]
            )
            (ours, baseline), ratios = np.median(times, axis=0), times[:, 1] / times[:, 0]
            print(f"{name}, {precision}: {np.median(ratios):.1f}x", file=sys.stderr)
            theirs = "bfloat16 autocast" if name.endswith("_autocast") else "float32"
            rows.append(
                {"name": name, "device": "cpu" if name in CPU_ONLY else compute.device}
                | {"precision": precision}
                | {"baseline_precision": precision if name in OUR_OWN_BASELINE else theirs}
                | {"ours_s": ours, "baseline_s": baseline, "speedup": np.median(ratios)}
                | {"speedup_low": ratios.min(), "speedup_high": ratios.max(), "repeats": repeats}
                | {"compile_s": found["compile_s"]}
                | {"error": found["error"], "product_gflops": rates[precision] / 1e9}
                | {"share_of_product_rate": found["flops"] / ours / rates[precision] or None}
            )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one precision, and shorter timings")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("ENCORE_DATA", "data")))
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--cores", type=int, default=2, help="CPU cores for each side (default 2)")
    parser.add_argument("--only", nargs="+", choices=list(CASES), metavar="NAME")
    parser.add_argument("--repeats", type=int, help="of each timing (default 3, or 1 if quick)")
    given = parser.parse_args()
    repeats = given.repeats or (1 if given.quick else 3)
    try:
        compute = Compute.start(Runtime(given.device), ComputeConfig(), windows=10**9)
        on_cpu = compute.device == "cpu"
        left_out = ["_32_vmap"] + ["_32"] * given.quick if on_cpu else ["_workers"]
        # Where bfloat16 is only emulated, it is not a peer's best precision.
        left_out += ["_autocast"] * (compute.dtype != torch.bfloat16)
        names = given.only or [name for name in CASES if not name.endswith(tuple(left_out))]
        cores = max(min(given.cores, os.cpu_count() or 1), 1) if on_cpu else 1
        with tempfile.TemporaryDirectory() as scratch:
            music, source = find_music(given.data, Path(scratch))
            rows = run(compute, names, music, cores, given.quick, max(repeats, 1))
    except EncoreError as error:
        sys.exit(f"error: {error}")
    about = {key: compute.describe()[key] for key in ("hardware", "torch", "compiled")}
    about |= {"cores": cores, "music": source}
    if given.json:
        write_text(given.json, json.dumps([row | about for row in rows], indent=1) + "\n")
    print(markdown(pd.DataFrame(rows).map(lambda x: f"{x:.3g}" if isinstance(x, float) else x)))
    print(", ".join(f"{key}: {value}" for key, value in about.items()))


if __name__ == "__main__":
    main()
