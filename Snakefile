import json
import os
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.0")
sys.path.insert(0, workflow.basedir)

from replication.errors import EncoreError
from replication.workflow import machine
from replication.workflow.suite import Suite

ROOT = Path(os.path.relpath(workflow.basedir))
machine.prepare_environment()

# `config` holds only the overrides: the demo lays the same ones over other defaults.
try:
    SUITE = Suite(ROOT, config)
except EncoreError as error:
    sys.exit(f"error: {error}")


include: "rules/common.smk"
include: "rules/jobs.smk"


onstart:
    print(machine.announcement(pending_jobs(), SETTINGS["device"], workflow.cores or 1), flush=True)


rule all:
    default_target: True
    input:
        SUITE.items["check"].output,


rule demo:
    input:
        SUITE.items["demo_check"].output,
