import json
import os
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.0")
sys.path.insert(0, workflow.basedir)

from replication.errors import EncoreError
from replication.muml.targets import Targets
from replication.workflow import machine, settings

ROOT = Path(os.path.relpath(workflow.basedir))
machine.prepare_environment(ROOT.resolve())

# `config` holds only the overrides: the demo lays the same ones over other defaults.
try:
    SETTINGS = settings.load(ROOT / "config", ["muml.yaml"], config)
    PAPER = Targets(SETTINGS, ROOT)
    small = settings.load(ROOT / "config", ["muml.yaml", "demo.yaml"], config)
    DEMO = Targets(small | {"weights": "train"}, ROOT, demo=True)
except EncoreError as error:
    sys.exit(f"error: {error}")


include: "rules/common.smk"
include: "rules/muml.smk"


onstart:
    print(machine.announcement(pending_jobs(), SETTINGS["device"], workflow.cores or 1), flush=True)


rule all:
    default_target: True
    input:
        PAPER.items["check"].output,


rule demo:
    input:
        DEMO.items["check"].output,
