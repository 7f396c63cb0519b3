# What all rules share. docs/development.md explains how results are named.
import math
import os
from pathlib import Path

from replication.errors import EncoreError
from replication.files import read_yaml
from replication.version import PACKAGE, WORKFLOW
from replication.workflow import machine, scale, settings
from replication.workflow.recorded import RecordedRun
from replication.workflow.results import (
    VARIANT,
    Options,
    Results,
    Unnamed,
    plain_errors,
    variant_label,
)

DEMO = "demo_" if config.get("demo") else ""
# A module's prefix applies to every relative path, so the demos need an absolute one.
ROOT = WORKFLOW if DEMO else Path(os.path.relpath(WORKFLOW))
OUT = Path("runs", config["run"]) if config["run"] else Path()  # for tables, figures and reports
ENVIRONMENT = str(WORKFLOW / "environment.yml")
PINS = read_yaml(ROOT / "config/tokens.yaml")
SEEDS, RESAMPLES = config["seeds"], config["audit"]["resamples"]
COMPUTE = {key: config["compute"][key] for key in ("precision", "compile")}
THREADS = int(config["compute"]["threads"].replace("auto", "1"))
result = Results(rules, "demo/" if DEMO else "", config, PINS)

# Options that do not enter a result's name, so that changing them reruns nothing.
ON_DEVICE = Unnamed(device=config["device"])
TRAINING = Unnamed(ON_DEVICE, validate_every=config["validate_every"])
DATA = Unnamed(data=config["data"])
SOURCES = Unnamed(DATA, sources=config["sources"])


wildcard_constraints:
    digest=result.unfinished(),
    corpus="lakh|maestro",
    method="maml|baseline",
    model="[a-z][a-z0-9_]*",
    variant=f"(?:{VARIANT})?",
    seed=r"\d+",
    name=r"\w+",


def needs(mem_mb, seconds, gpu=False):
    """A rule's resources. `seconds` is its time on one core, or a function of its wildcards."""
    cpu_seconds = lambda w: math.ceil(seconds(w) + 3 if callable(seconds) else seconds)
    # The limit leaves room for a much slower processor than the one that was timed.
    found = {
        "mem_mb": lambda w, threads: mem_mb + 700 * (threads - 1),
        "runtime": lambda w: 15 + cpu_seconds(w) // 10,
        "cpu_seconds": cpu_seconds,
    }
    # `gpu_jobs` shares this machine's GPUs, and `gpu` asks a cluster for one.
    found |= {"gpu_jobs": int(machine.expects_gpu(config["device"]))} if gpu else {}
    return found | ({"gpu": 1} if gpu and config["device"] == "cuda" else {})


def each(keys, **inputs):
    """Makes each input a dictionary. `keys` gives the wildcards of each of its entries."""
    return {
        f"{name}.{key}": lambda w, files=files, own=own: files(dict(w.items()) | own)
        for name, files in inputs.items()
        for key, own in keys.items()
    }


def picked(section, *keys):
    return {key: section[key] for key in keys}


def table(name, paper=""):
    stem = Path(OUT, "tables", paper, DEMO + name)
    data = report(f"{stem}.csv", category="Tables", labels={"item": name})
    return [data, f"{stem}.md", f"{stem}.tex"]


def beside_tables(name, paper=""):
    return str(Path(OUT, "tables", paper, DEMO + name))


def figure(name, paper=""):
    stem = Path(OUT, "figures", paper, DEMO + name)
    return [report(f"{stem}.png", category="Figures", labels={"item": name}), f"{stem}.pdf"]


def reported(name):
    return str(ROOT / "tables/reported" / f"{name}.csv")
