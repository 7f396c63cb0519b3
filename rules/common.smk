# How a rule finds its job. replication/workflow/suite.py says what the jobs are.

JOBS, SETTINGS = SUITE.jobs, SUITE.settings
ENVIRONMENT = str(ROOT.resolve() / "environment.yml")
RUN = "python -m replication.workflow.job {params.job:q} {params.machine:q} {log:q}"
THREADS = SETTINGS["compute"]["threads"]
MEMORY_MB = 3000
# `gpu_jobs` shares this machine's GPUs, and `gpu` asks a cluster for one.
ON_A_GPU = {"gpu_jobs": int(machine.expects_gpu(SETTINGS["device"]))}
ON_A_GPU |= {"gpu": 1} if SETTINGS["device"] == "cuda" else {}


wildcard_constraints:
    results="results|demo/results",
    kind="nll|precision|metrics",
    name="[^/]+",


def inputs_of(pattern):
    return lambda wildcards: JOBS[pattern.format(**wildcards)].input_files


def job_of(pattern):
    return lambda wildcards: JOBS[pattern.format(**wildcards)].to_json()


def minutes_for(pattern):
    """A time limit, with room for a slower processor than the one that was timed."""
    return lambda wildcards: 15 + round(4 * JOBS[pattern.format(**wildcards)].cpu_seconds / 60)


def this_machine(wildcards, threads):
    """Snakemake reruns nothing when a parameter that takes `threads` changes, which is the aim:
    the data are verified wherever they lie, and a model stays trained on another device."""
    return json.dumps({key: SETTINGS[key] for key in ("data", "sources", "device", "collection")})


def log_of(item):
    folder = "demo/" if item.startswith("demo_") else ""
    return f"{folder}results/logs/{item.removeprefix('demo_')}.log"


def pending_jobs():
    outputs = (str(file) for job in workflow.dag.needrun_jobs() for file in job.output)
    return [JOBS[file] for file in outputs if file in JOBS]


def for_report(item, file):
    """Marks tables and figures for `snakemake --report`."""
    category = {".csv": "Tables", ".png": "Figures", ".html": "Report"}.get(Path(file).suffix)
    return report(file, category=category, labels={"item": item}) if category else file
