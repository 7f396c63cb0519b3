# From MuML's tables to verdicts, conclusions and the report.
include: "common/verdicts.smk"


rule controls:
    """What Tables 3 and 5 would hold with no model."""
    input:
        **each(CORPORA, tokens=muml_tokens),
        **each(runs(TRANSFORMERS, method="baseline"), samples=as_released(**FIRST)),
    output:
        table("controls"),
    log:
        "results/logs/controls.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(scales={c: scale_of(c, "encoding", "samples_per_task") for c in CORPORA}),
    shell:
        "python -m replication.muml.controls write {params} --output {output:q} --log {log:q}"


rule verdicts:
    """Judge each of MuML's claims by its range."""
    input:
        **{f"measured.{x}": table(x)[0] for x in JUDGED},
        **{f"reported.{x}": reported(x) for x in TABLES},
        known=ROOT / "config/known_deviations.yaml",
    output:
        table("verdicts"),
    log:
        "results/logs/verdicts.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(),
    shell:
        "python -m replication.muml.verdicts write {params} --output {output:q} --log {log:q}"


rule conclusions:
    """The paper's five conclusions, each with a control, a verdict and its cause."""
    input:
        **{f"measured.{x}": table(x)[0] for x in CONCLUDED},
        **{"measured.by_task": beside_tables("by_task.csv")},
    output:
        table("conclusions") + figure("conclusions"),
    log:
        "results/logs/conclusions.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(scales=scales("nll", PAPERS_RUNS), resamples=RESAMPLES),
    shell:
        "python -m replication.muml.conclusions write {params} --output {output:q} --log {log:q}"


rule rerun:
    """Hold this run to the recorded one, within the spread over seeds."""
    input:
        seeds=beside_tables("seeds.csv"),
        recorded=ROOT / "tables/recorded/seeds.csv",
    output:
        table("rerun"),
    log:
        "results/logs/rerun.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(),
    shell:
        "python -m replication.muml.rerun write {params} --output {output:q} --log {log:q}"


rule provenance:
    """Say which code, data, settings and machines made the results."""
    input:
        outputs_of(*SHOWN),
        checkpoints=lambda w: [file for run in RUNS.values() for file in weights_by_seed(run)],
    output:
        beside_tables("provenance.json"),
    log:
        "results/logs/provenance.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        provenance_options(lambda w: outputs_of(*SHOWN), muml_settings),
    shell:
        "python -m replication.claims.provenance write {params} --output {output:q} --log {log:q}"


rule report:
    """One page with every result."""
    input:
        [PACKAGE / "muml/report.html", PACKAGE / "claims/page.html"],
        **{f"items.{name}": outputs_of(name) for name in SHOWN},
        **each(TRANSFORMERS, samples=as_released(**FIRST)),
        provenance=rules.provenance.output[0],
    output:
        report(str(OUT / f"{DEMO}report.html"), category="Report"),
    log:
        "results/logs/report.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(tasks={corpus: config[corpus]["figure_task"] for corpus in CORPORA}),
    shell:
        "python -m replication.muml.report write {params} --output {output:q} --log {log:q}"


rule check:
    """Print the conclusions, and fail on any number that is out of range for no known cause."""
    input:
        verdicts=table("verdicts")[0],
        conclusions=table("conclusions")[0],
        rerun=table("rerun")[0],
        report=rules.report.output[0],
    output:
        "results/checked.txt",
    log:
        "results/logs/check.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=2),
    params:
        Options(strict=config["strict"]),
    shell:
        "python -m replication.claims.verdicts check {params} --output {output:q} --log {log:q}"
