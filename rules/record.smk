# Makes a run's results the recorded ones, which the repository keeps and the docs quote.
MUML_WEIGHTS = {
    f"weights/{name_of(run)}{run.get('variant', '')}": run | {"seed": first_seed(run)}
    for run in (PAPERS_RUNS | EARLY | LARGE_BATCH).values()
}
# For each rule: the tables and figures that it records, and other files by their place.
RECORDED = {
    "record": (
        outputs_of(*SHOWN, "details", "provenance", "report") + [beside_tables("spot_check.csv")],
        each(MUML_WEIGHTS, named=weights_of),
    ),
    "record_apml": (
        APML_SHOWN + outputs_of("apml_provenance"),
        APML_RUN.to_keep(*outputs_of("apml_provenance")),
    ),
    "record_musicnet": (
        MUSICNET_SHOWN + outputs_of("musicnet_provenance"),
        MUSICNET_RUN.to_keep(*outputs_of("musicnet_provenance")),
    ),
    "record_musicnet_excerpts": (outputs_of("musicnet_excerpts", "musicnet_transcription"), {}),
    "record_leaderboard": (
        outputs_of("leaderboard", "leaderboard_shots", "leaderboard_provenance"),
        each({f"{RECORDED_ROWS}/{k}": x for k, x in ENTRIES.items()}, named=entry_summary),
    ),
    "record_generator": (
        table("generator") + outputs_of("generator_provenance"),
        {"named.replication/fewshot/generator": result("generator_train")},
    ),
}


rule spot_check:
    """Each model's NLL on one test batch, to which the tests hold the recorded weights."""
    input:
        **each(PAPERS_RUNS, crossed=result("cross_dropout", **FIRST)),
    output:
        beside_tables("spot_check.csv"),
    log:
        "results/logs/spot_check.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(),
    shell:
        "python -m replication.muml.spot_check write {params} --output {output:q} --log {log:q}"


for name, (files, named) in RECORDED.items():

    rule:
        """Copy this run's results into the repository, unless it is smaller than the recorded one."""
        name:
            name
        input:
            **named,
            files=files,
        output:
            f"results/{name}.txt",
        log:
            f"results/logs/{name}.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **needs(mem_mb=1000, seconds=5),
        params:
            Options(root=str(ROOT)),
        shell:
            "python -m replication.claims.record keep {params} --output {output:q} --log {log:q}"
