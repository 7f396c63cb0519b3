# Our own experiments on MuML's models, from the first seed.
include: "common/audit.smk"


use rule evaluate as cross_dropout with:
    """Score one model with and without dropout, and with and without adapting."""
    output:
        "results/nll/{corpus}-{method}-{model}-seed{seed}-dropout-{digest}.csv.gz",
    log:
        "results/logs/cross_dropout/{corpus}-{method}-{model}-seed{seed}-dropout-{digest}.log",
    threads: THREADS
    resources:
        **needs(3000, crossed_seconds, gpu=True),
    params:
        Options(
            ON_DEVICE,
            protocol,
            crossed_batches,
            conditions=crossed_conditions,
        ),


use rule train as train_briefly with:
    """Train a model for a few steps, in some encoding."""
    output:
        "results/checkpoints/{corpus}-{method}-{model}-seed{seed}-in-{encoding}-{digest}.safetensors",
    log:
        "results/logs/train_briefly/{corpus}-{method}-{model}-seed{seed}-in-{encoding}-{digest}.log",
    threads: THREADS
    resources:
        **needs(3000, lambda w: seconds(w, "baseline", 32 * AUDIT["encoding_steps"]), gpu=True),
    params:
        Options(
            TRAINING,
            training,
            engine,
            steps=AUDIT["encoding_steps"],
            encoding=lambda w: w.encoding,
        ),


use rule cross_dropout as evaluate_briefly with:
    """Score such a model without adapting."""
    input:
        tokens=muml_tokens,
        checkpoint=result("train_briefly"),
    output:
        "results/nll/{corpus}-{method}-{model}-seed{seed}-in-{encoding}-{digest}.csv.gz",
    log:
        "results/logs/evaluate_briefly/{corpus}-{method}-{model}-seed{seed}-in-{encoding}-{digest}.log",
    params:
        Options(
            ON_DEVICE, protocol, batches_of(AUDIT["dropout_tasks"]), conditions={"zero_shot": {}}
        ),


rule tune_inner_loop:
    """Choose one model's inner loop on validation songs, and test it."""
    input:
        tokens=muml_tokens,
        checkpoint=weights_of,
    output:
        "results/nll/{corpus}-{method}-{model}-seed{seed}-tuned-{digest}.csv.gz",
    log:
        "results/logs/tune_inner_loop/{corpus}-{method}-{model}-seed{seed}-tuned-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=3000, seconds=tuning_seconds, gpu=True),
    params:
        Options(ON_DEVICE, protocol, SEARCH, batches_of(AUDIT["adaptation"]["test_tasks"])),
    shell:
        "python -m replication.muml.audit.tuning tune {params} --output {output:q} --log {log:q} --threads {threads}"


rule audit_dropout:
    """Audit 1: does adaptation hurt, or is it dropout?"""
    input:
        **each(PAPERS_RUNS, crossed=result("cross_dropout", **FIRST)),
    output:
        table("audit_dropout") + figure("audit_dropout"),
    log:
        "results/logs/audit_dropout.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=5),
    params:
        Options(scales=scales("nll", PAPERS_RUNS), resamples=RESAMPLES),
    shell:
        "python -m replication.muml.audit.dropout run {params} --output {output:q} --log {log:q}"


rule audit_adaptation:
    """Audit 2: what does a tuned inner loop gain?"""
    input:
        **each(PAPERS_RUNS, tuned=result("tune_inner_loop", **FIRST)),
    output:
        table("audit_adaptation") + figure("audit_adaptation"),
    log:
        "results/logs/audit_adaptation.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=5),
    params:
        Options(scales=scales("training", PAPERS_RUNS), resamples=RESAMPLES),
    shell:
        "python -m replication.muml.audit.adaptation run {params} --output {output:q} --log {log:q}"


rule audit_leak:
    """Audit 3: are test songs that are also training files easier?"""
    input:
        **each(runs(PAPERS_RUNS, corpus="lakh"), nll=result("evaluate", **FIRST)),
    output:
        table("audit_leak") + figure("audit_leak"),
    log:
        "results/logs/audit_leak.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=5),
    params:
        Options(scales=scales("nll", runs(PAPERS_RUNS, corpus="lakh")), resamples=RESAMPLES),
    shell:
        "python -m replication.muml.audit.leak run {params} --output {output:q} --log {log:q}"


rule audit_priming:
    """Audit 4: does Table 5 measure meta-learning, or priming?"""
    input:
        **each(SAMPLERS, **each(BY_METHOD, samples=result("sample", **FIRST))),
        uncached=result("sample", sampler="uncached", **BY_METHOD["maml"], **FIRST),
    output:
        table("audit_priming") + figure("audit_priming"),
    log:
        "results/logs/audit_priming.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=15),
    params:
        Options(
            scales=scales("style", runs(PAPERS_RUNS, corpus="maestro")),
            few=AUDIT["authors_baseline_samples"],
            resamples=RESAMPLES,
        ),
    shell:
        "python -m replication.muml.audit.priming run {params} --output {output:q} --log {log:q}"


rule audit_encoding:
    """Audit 5: what does each encoding lose?"""
    input:
        **each(ENCODED, tokens=muml_tokens, nll=result("evaluate_briefly", **BASELINE)),
    output:
        table("audit_encoding") + figure("audit_encoding"),
    log:
        "results/logs/audit_encoding.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=5),
    params:
        Options(
            scales={c: scale_of(c) for c in CORPORA},
            steps=AUDIT["encoding_steps"],
            resamples=RESAMPLES,
        ),
    shell:
        "python -m replication.muml.audit.encoding run {params} --output {output:q} --log {log:q}"


rule audit_coherence:
    """Audit 6: how coherent are genres and pieces?"""
    input:
        **each(CORPORA, tokens=muml_tokens),
    output:
        table("audit_coherence") + figure("audit_coherence"),
    log:
        "results/logs/audit_coherence.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=15),
    params:
        Options(
            COHERENCE["maestro"],
            items={c: own["items"] for c, own in COHERENCE.items()},
            scales=COHERENCE_SCALES,
            resamples=RESAMPLES,
        ),
    shell:
        "python -m replication.muml.audit.coherence run {params} --output {output:q} --log {log:q}"


rule audit_scoring:
    """Audit 7: how do other ways of scoring move Tables 3 and 5?"""
    input:
        **each(TRANSFORMERS, samples=as_released(**FIRST)),
        **{"reported.lakh": reported("table3"), "reported.maestro": reported("table5")},
        tokens=lambda w: muml_tokens(CORPORA["lakh"]),
    output:
        table("audit_scoring") + figure("audit_scoring"),
    log:
        "results/logs/audit_scoring.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=30),
    params:
        Options(
            scales=scales("style", TRANSFORMERS),
            few=AUDIT["authors_baseline_samples"],
            resamples=RESAMPLES,
        ),
    shell:
        "python -m replication.muml.audit.scoring run {params} --output {output:q} --log {log:q}"


rule audit_batch:
    """Audit 8: is MAML's lead on MAESTRO meta-learning, or more windows a step?"""
    input:
        **each(BY_BATCH, nll=result("evaluate", **FIRST), checkpoints=first_weights),
    output:
        table("audit_batch") + figure("audit_batch"),
    log:
        "results/logs/audit_batch.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=5),
    params:
        Options(scales=scales("nll", BY_BATCH), resamples=RESAMPLES),
    shell:
        "python -m replication.muml.audit.batch run {params} --output {output:q} --log {log:q}"


rule audit_smoothing:
    """Audit 9: why does our Figure 5 separate less than the paper's?"""
    input:
        tokens=lambda w: muml_tokens(CORPORA["maestro"]),
    output:
        table("audit_smoothing") + figure("audit_smoothing"),
    log:
        "results/logs/audit_smoothing.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=10),
    params:
        Options(COHERENCE["maestro"], scales=picked(COHERENCE_SCALES, "maestro")),
    shell:
        "python -m replication.muml.audit.smoothing run {params} --output {output:q} --log {log:q}"
