# The settings and input functions of node.smk.
import json

from snakemake.utils import format as format_command

from replication.files import write_text
from replication.workflow.results import Wildcards


def node_jobs():
    """The jobs that can use a GPU, and any between them, each after those that it needs."""
    targets = outputs_of(*({"muml": "check"}.get(name, name) for name in config["node"]))
    heavy = {k for k, x in result.lineage(targets).items() if x and "gpu_jobs" in x.rule.resources}
    needed = result.lineage(sorted(heavy)).items()
    jobs = {file: x for file, x in needed if heavy & result.lineage([file]).keys()}

    def longest_first(file):
        job = jobs[file]
        seconds = job.rule.resources["cpu_seconds"].evaluate(Wildcards(job.wildcards)).value
        return len(result.lineage([file]).keys() & jobs.keys()), -seconds

    return {file: jobs[file] for file in sorted(jobs, key=longest_first)}


def node_inputs(wildcards):
    jobs = node_jobs()
    needed = {file for job in jobs.values() for _, file in job.named_inputs} - set(jobs)
    return [file.removeprefix(result.prefix) for file in sorted(needed)]


def node_job(file, recipe):
    """With the command that Snakemake itself would run."""
    own, wildcards = recipe.rule, Wildcards(recipe.wildcards, digest=recipe.digest)
    params, log = [own.params[0](wildcards, recipe.inputs)], own.log[0].apply_wildcards(wildcards)
    command = format_command(own.shellcmd, params=params, output=file, log=log, threads=THREADS)
    return {"command": command, "inputs": [x for _, x in recipe.named_inputs], "output": file}


def listed_jobs(wildcards):
    return [node_job(file, recipe) for file, recipe in node_jobs().items()]
