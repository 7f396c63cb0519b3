# MuML: Musical Meta-Learning.
include: "common/muml.smk"


rule train:
    """Sections 5.3 and 7.3: train one model from one seed."""
    input:
        tokens=muml_tokens,
        source=source_of,
    output:
        "results/checkpoints/{corpus}-{method}-{model}-seed{seed}{variant}-{digest}.safetensors",
    log:
        "results/logs/train/{corpus}-{method}-{model}-seed{seed}{variant}-{digest}.log",
    priority: 1
    conda:
        ENVIRONMENT
    threads: workers(training_chunks, training_seconds)
    resources:
        **needs(mem_mb=3000, seconds=training_seconds, gpu=True),
    params:
        Options(TRAINING, training, engine),
    shell:
        "python -m replication.muml.sec5_3_training train {params} --output {output:q} --log {log:q} --threads {threads}"


rule evaluate:
    """Sections 6.1 and 8.1: score one model on the test tasks, adapted and not."""
    input:
        tokens=muml_tokens,
        source=source_of,
        checkpoint=weights_of,
    output:
        "results/nll/{corpus}-{method}-{model}-seed{seed}{variant}-test-{digest}.csv.gz",
    log:
        "results/logs/evaluate/{corpus}-{method}-{model}-seed{seed}{variant}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: workers(lambda w: 4, scoring_seconds)
    resources:
        **needs(mem_mb=3000, seconds=scoring_seconds, gpu=True),
    params:
        Options(
            ON_DEVICE,
            protocol,
            batches=test_batches,
            batch=test_batch,
            conditions=lambda w: {"standard": adapted(w, dropout=True), "zero_shot": {}},
        ),
    shell:
        "python -m replication.muml.sec6_1_evaluation evaluate {params} --output {output:q} --log {log:q} --threads {threads}"


rule sample:
    """Sections 6.2 and 8.2: have one model continue windows of each test task."""
    input:
        tokens=muml_tokens,
        source=source_of,
        checkpoint=weights_of,
    output:
        "results/samples/{corpus}-{method}-{model}-seed{seed}{variant}-as-{sampler,[a-z]+}-{digest}.npz",
    log:
        "results/logs/sample/{corpus}-{method}-{model}-seed{seed}{variant}-as-{sampler}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=3000, seconds=sampling_seconds, gpu=True),
    params:
        Options(ON_DEVICE, protocol, sampling),
    shell:
        "python -m replication.muml.sec6_2_sampling sample {params} --output {output:q} --log {log:q} --threads {threads}"


rule table1:
    """Table 1: Lakh's songs by genre."""
    input:
        tokens=lambda w: muml_tokens(CORPORA["lakh"]),
        reported=reported("table1"),
    output:
        table("table1"),
    log:
        "results/logs/table1.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(scales={"lakh": scale_of("lakh")}),
    shell:
        "python -m replication.muml.sec3_datasets table1 {params} --output {output:q} --log {log:q}"


rule figure1:
    """Figure 1: the encoding."""
    output:
        figure("figure1"),
    log:
        "results/logs/figure1.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(),
    shell:
        "python -m replication.muml.sec3_datasets figure1 {params} --output {output:q} --log {log:q}"


rule table2:
    """Table 2: NLL on Lakh's test genres."""
    input:
        **nll_inputs("lakh"),
        reported=reported("table2"),
    output:
        table("table2"),
    log:
        "results/logs/table2.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=5),
    params:
        Options(scales=scales("nll", runs(corpus="lakh")), resamples=RESAMPLES),
    shell:
        "python -m replication.muml.sec6_lakh_results table2 {params} --output {output:q} --log {log:q}"


rule table3:
    """Table 3: style overlap on Lakh's test genres."""
    input:
        **overlap_inputs("lakh"),
        reported=reported("table3"),
    output:
        table("table3"),
    log:
        "results/logs/table3.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        overlap_options("lakh"),
    shell:
        "python -m replication.muml.sec6_lakh_results table3 {params} --output {output:q} --log {log:q}"


rule figure2:
    """Figure 2: distances from samples to the references of one genre."""
    input:
        **each(runs(corpus="lakh", model="transformer"), samples=as_released(**FIRST)),
    output:
        figure("figure2"),
    log:
        "results/logs/figure2.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(
            scales=scales("style", runs(corpus="lakh", model="transformer")),
            task=config["lakh"]["figure_task"],
        ),
    shell:
        "python -m replication.muml.sec6_lakh_results figure2 {params} --output {output:q} --log {log:q}"


rule figure3:
    """Figure 3: distances within and between genres."""
    input:
        tokens=lambda w: muml_tokens(CORPORA["lakh"]),
    output:
        figure("figure3"),
    log:
        "results/logs/figure3.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(COHERENCE["lakh"], scales=picked(COHERENCE_SCALES, "lakh")),
    shell:
        "python -m replication.muml.sec6_lakh_results figure3 {params} --output {output:q} --log {log:q}"


rule table4:
    """Table 4: NLL on MAESTRO's test pieces."""
    input:
        **nll_inputs("maestro"),
        reported=reported("table4"),
    output:
        table("table4"),
    log:
        "results/logs/table4.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=5),
    params:
        Options(scales=scales("nll", runs(corpus="maestro")), resamples=RESAMPLES),
    shell:
        "python -m replication.muml.sec8_maestro_results table4 {params} --output {output:q} --log {log:q}"


rule table5:
    """Table 5: style overlap on MAESTRO's test pieces."""
    input:
        **overlap_inputs("maestro"),
        reported=reported("table5"),
    output:
        table("table5"),
    log:
        "results/logs/table5.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        overlap_options("maestro", resamples=RESAMPLES),
    shell:
        "python -m replication.muml.sec8_maestro_results table5 {params} --output {output:q} --log {log:q}"


rule figure4:
    """Figure 4: distances from samples to the references of one piece."""
    input:
        **each(runs(corpus="maestro", model="transformer"), samples=as_released(**FIRST)),
    output:
        figure("figure4"),
    log:
        "results/logs/figure4.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(
            scales=scales("style", runs(corpus="maestro", model="transformer")),
            task=config["maestro"]["figure_task"],
        ),
    shell:
        "python -m replication.muml.sec8_maestro_results figure4 {params} --output {output:q} --log {log:q}"


rule figure5:
    """Figure 5: distances within and between pieces."""
    input:
        tokens=lambda w: muml_tokens(CORPORA["maestro"]),
    output:
        figure("figure5"),
    log:
        "results/logs/figure5.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(COHERENCE["maestro"], scales=picked(COHERENCE_SCALES, "maestro")),
    shell:
        "python -m replication.muml.sec8_maestro_results figure5 {params} --output {output:q} --log {log:q}"


rule differences:
    """Paired differences between the cells of Tables 2 and 4."""
    input:
        **each(RUNS, nll=result("evaluate", seed=seeds_of)),
        **{"reported.lakh": reported("table2"), "reported.maestro": reported("table4")},
    output:
        table("differences"),
    log:
        "results/logs/differences.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=5),
    params:
        Options(scales=scales("nll", RUNS), resamples=RESAMPLES),
    shell:
        "python -m replication.muml.differences differences {params} --output {output:q} --log {log:q}"


rule curves:
    """Each model's validation NLL in the course of training."""
    input:
        checkpoints=lambda w: [file for run in RUNS.values() for file in weights_by_seed(run)],
    output:
        [beside_tables("curves.csv"), *figure("curves")],
    log:
        "results/logs/curves.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(scales=scales("training", RUNS)),
    shell:
        "python -m replication.claims.curves write {params} --output {output:q} --log {log:q}"


rule details:
    """The numbers behind Tables 2 to 5: by seed, by song and by task."""
    input:
        **each(RUNS, nll=result("evaluate", seed=seeds_of)),
        **overlap_inputs("lakh"),
        **overlap_inputs("maestro"),
    output:
        [beside_tables(f"{name}.csv") for name in ("seeds", "by_song", "by_task")],
    log:
        "results/logs/details.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=10),
    params:
        Options(
            seeds={name: seeds_of(run) for name, run in (RUNS | EARLY).items()},
            scales=lambda w: {x: scales(x, RUNS | EARLY)(w) for x in ("nll", "style")},
        ),
    shell:
        "python -m replication.muml.details write {params} --output {output:q} --log {log:q}"
