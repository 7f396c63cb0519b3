# Lists the long jobs for `python -m replication.node`, on a machine that has no Snakemake.
include: "common/node.smk"


rule node_jobs:
    """Encode the data, and list the jobs that a bare GPU node can run."""
    input:
        node_inputs,
    output:
        "results/jobs.json",
    log:
        "results/logs/node_jobs.log",
    threads: 1
    resources:
        **needs(mem_mb=500, seconds=3),
    params:
        Options(jobs=listed_jobs),
    run:
        write_text(output[0], json.dumps(listed_jobs(wildcards), indent=1))
