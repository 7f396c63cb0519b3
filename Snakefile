import atexit
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod
from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, workflow.basedir)

from replication import contents
from replication.files import read_yaml
from replication.learning.gpus import gpu_jobs, has_nvidia_gpu
from replication.workflow import console, machine, settings
from replication.workflow.ledger import Ledger
from replication.workflow.recorded import recorded_settings
from replication.workflow.results import plain_errors

HOME = Path(workflow.basedir)


configfile: HOME / "config/muml.yaml"
configfile: HOME / "config/apml.yaml"
configfile: HOME / "config/musicnet.yaml"
configfile: HOME / "config/fewshot.yaml"


with plain_errors():
    config.update(typed := settings.as_typed(config, workflow.config_settings.config_args))
    given = workflow.config_settings.overwrite_config, typed
    small = settings.layered(config, read_yaml(HOME / "config/demo.yaml"), *given)
    full = settings.layered(config, recorded_settings(config), *given)
    small, full = (settings.checked(x, HOME / "config/schema.yaml") for x in (small, full))
    config.update(full)
machine.prepare_environment(
    DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
)
contents.remember_digests(Path(".snakemake/digests.json").absolute())
if has_nvidia_gpu() and "gpu_jobs" not in workflow.global_resources:
    workflow.register_resource("gpu_jobs", gpu_jobs())


include: "rules/papers.smk"
include: "rules/fewshot.smk"
include: "rules/record.smk"


rule all:
    """Every table and figure of MuML, its audit, the verdicts and the report."""
    default_target: True
    input:
        rules.check.output,


module demo:
    snakefile:
        "rules/papers.smk"
    config:
        small | {"weights": "train", "demo": True}
    prefix:
        "demo"


use rule * from demo as demo_*


rule demo:
    """The same as `all`, with small models on music that comes with music21."""
    input:
        rules.demo_check.output,


ledger = Ledger()
ledger.guard(workflow.rules)
# Snakemake calls no hook in a dry run.
atexit.register(lambda: workflow.dryrun and machine.announce(workflow, config))
atexit.register(console.print_targets, workflow, Path.cwd())


onstart:
    ledger.start(workflow.dag.needrun_jobs())
    machine.announce(workflow, config)
    console.show_only_progress(workflow)


onsuccess:
    ledger.finish(workflow.dag)


onerror:
    ledger.finish(workflow.dag)
