# One of MuML's tables under each combination of the settings in `sweep.over`.
include: "common/sweep.smk"


rule sweep:
    """One tidy table and a figure over the settings in `sweep`."""
    input:
        **each(SWEPT_RUNS, **each(POINTS, measured=swept)),
    output:
        table("sweep") + figure("sweep"),
    log:
        "results/logs/sweep.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=10),
    params:
        Options(sweep_options),
    shell:
        "python -m replication.muml.sweep write {params} --output {output:q} --log {log:q}"
