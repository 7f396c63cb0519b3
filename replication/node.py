"""Runs the long jobs on a machine that has a GPU and little else, and imports their results.

`snakemake node_jobs` writes the token files and the list of jobs. docs/running.md has the steps.
"""

import argparse
import io
import json
import shlex
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import product
from pathlib import Path
from typing import NamedTuple

from replication.contents import file_digest
from replication.errors import EncoreError, FileError
from replication.files import atomic, digest, resume_path
from replication.learning.gpus import gpu_jobs, has_nvidia_gpu
from replication.learning.headers import read_header
from replication.progress import OUT_OF_TIME

PART_BYTES = 15 * 2**20
# Before the time limit: jobs are asked to stop, and those that have not are killed.
SECONDS_TO_STOP, SECONDS_TO_PACK = 20, 5


class Job(NamedTuple):
    command: str  # as Snakemake would run it
    inputs: list[str]
    output: str


def read_jobs(path: Path) -> list[Job]:
    if not path.exists():
        raise FileError(path, "no list of jobs here; `snakemake node_jobs` writes it")
    return [Job(**job) for job in json.loads(path.read_bytes())]


def run(
    jobs: list[Job], seconds: float, out: Path, device: str, parallel: int, checkpoints: bool = True
) -> bool:
    """Works through the pending jobs, packs what is new, and says whether no job failed."""
    end = time.time() + seconds
    deadline, kill_at = end - min(SECONDS_TO_STOP, seconds / 4), end - SECONDS_TO_PACK
    out.mkdir(parents=True, exist_ok=True)
    waiting = [job for job in jobs if not Path(job.output).exists()]
    to_come = {job.output for job in waiting}
    for file in {file for job in waiting for file in job.inputs} - to_come:
        if not Path(file).exists():
            raise FileError(file, "is needed here; copy the whole results folder to this machine")

    def work(job: Job) -> bool:
        command = [sys.executable, *shlex.split(job.command)[1:]]
        command += ["--device", device] if "--device" in command else []
        with subprocess.Popen(command) as process:
            for until, request in ((deadline, signal.SIGUSR1), (kill_at, signal.SIGKILL)):
                try:
                    return process.wait(until - time.time()) in (0, OUT_OF_TIME, -signal.SIGUSR1)
                except subprocess.TimeoutExpired:
                    process.send_signal(request)
        return True

    started: dict[Future[bool], Job] = {}
    try:
        with ThreadPoolExecutor(parallel) as pool:
            while True:
                busy = {future for future in started if not future.done()}
                ready = [j for j in waiting if all(Path(f).exists() for f in j.inputs)]
                if ready and len(busy) < parallel and time.time() < deadline:
                    waiting.remove(ready[0])
                    started[pool.submit(work, ready[0])] = ready[0]
                elif busy:
                    wait(busy, return_when=FIRST_COMPLETED)
                else:
                    break
    finally:
        wanted = [job for job in started.values() if checkpoints or not _trains(job.output)]
        parts = pack(wanted, out)
    left = sum(not Path(job.output).exists() for job in jobs)
    print(
        f"{len(jobs) - left} of {len(jobs)} jobs are done. Files to bring back: {len(parts)}",
        *parts,
        sep="\n",
    )
    return all(future.result() for future in started)


def pack(jobs: list[Job], out: Path) -> list[Path]:
    """One zip archive, cut into parts. Each result names the inputs it was computed from."""
    archive, made_from = io.BytesIO(), {}
    with zipfile.ZipFile(archive, "w") as members:
        for job in jobs:
            for path in filter(Path.exists, [Path(job.output), resume_path(job.output)]):
                members.write(path, path.name)
                made_from[path.name] = _input_digests(job)
        members.writestr("made_from.json", json.dumps(made_from))
    if not made_from:
        return []
    data = archive.getvalue()
    starts = range(0, len(data), PART_BYTES)
    parts = [out / f"results-{digest(data)}.{n:03}" for n in range(len(starts))]
    for part, start in zip(parts, starts, strict=True):
        with atomic(part) as scratch:
            scratch.write_bytes(data[start : start + PART_BYTES])
    return parts


def bring_home(jobs: list[Job], parts: list[Path]) -> None:
    """Puts each result in its place. Nothing finished here is replaced."""
    packs = []
    for stem in sorted({part.stem for part in parts}):
        data = b"".join(part.read_bytes() for part in sorted(parts) if part.stem == stem)
        if stem != f"results-{digest(data)}":
            raise FileError(f"{stem}.*", "a part is missing, damaged or renamed")
        packs.append(zipfile.ZipFile(io.BytesIO(data)))

    results = [(pack, json.loads(pack.read("made_from.json"))) for pack in packs]
    # In the order of the jobs, so that a checkpoint arrives before what was measured on it.
    for job, (pack, made_from) in product(jobs, results):
        for path in (Path(job.output), resume_path(job.output)):
            inputs = made_from.pop(path.name, None)
            if inputs is None or Path(job.output).exists():
                continue
            # A checkpoint may have stayed on the node. Any other input must be the same here.
            here = zip(job.inputs, _input_digests(job), inputs, strict=True)
            if any(ours != theirs and (ours or not _trains(file)) for file, ours, theirs in here):
                print(f"Left out {path.name}: it was computed from other inputs than those here")
                continue
            with atomic(path) as scratch:
                scratch.write_bytes(pack.read(path.name))
                if path.exists() and read_header(path)["step"] > read_header(scratch)["step"]:
                    scratch.write_bytes(path.read_bytes())
            if Path(job.output).exists():
                resume_path(job.output).unlink(missing_ok=True)
            print(f"Imported {path.name}")
    for name in (name for _, made_from in results for name in made_from):
        print(f"Left out {name}: no job here has its settings and code")


def _trains(output: str) -> bool:
    return output.endswith(".safetensors")


def _input_digests(job: Job) -> list[str | None]:
    return [file_digest(file) if Path(file).exists() else None for file in job.inputs]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m replication.node", description=__doc__)
    parser.add_argument("--jobs", type=Path, default=Path("results/jobs.json"))
    commands = parser.add_subparsers(dest="command", required=True)
    there = commands.add_parser("run", help="work through the pending jobs and pack the results")
    there.add_argument("--minutes", type=float, required=True, help="the time limit")
    there.add_argument("--out", type=Path, required=True, help="the folder for the packed results")
    there.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    there.add_argument(
        "--parallel", type=int, help="jobs at once (by default, what the GPUs hold, or 4)"
    )
    there.add_argument(
        "--no-checkpoints", action="store_true", help="pack only what was measured and written"
    )
    home = commands.add_parser("import", help="unpack results for the workflow to carry on from")
    home.add_argument("parts", type=Path, nargs="+")
    given = parser.parse_args()
    try:
        jobs = read_jobs(given.jobs)
        if given.command == "import":
            bring_home(jobs, given.parts)
            return
        how = (
            given.device,
            max(given.parallel or (gpu_jobs() if has_nvidia_gpu() else 4), 1),
            not given.no_checkpoints,
        )
        if not run(jobs, given.minutes * 60, given.out, *how):
            raise EncoreError("a job failed, as shown above; the other results are packed")
    except (EncoreError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
