# APML: the Aesthetic Priors Meta-Learner.
include: "common/apml.smk"


rule apml_encode:
    """Section 5.2: filter and encode the pieces of one source."""
    input:
        index=lambda w: [] if w.name in APML_SOURCES else result("export_bundled")(w),
    output:
        "results/tokens/apml-from-{name}-{digest}.npz",
    log:
        "results/logs/apml_encode/apml-from-{name}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=lambda w: APML_SOURCES.get(w.name, 5)),
    params:
        Options(SOURCES, source_options),
    shell:
        "python -m replication.apml.sec5_2_pieces encode {params} --output {output:q} --log {log:q}"


rule apml_merge:
    """Section 5.2: join the sources, and find the versions of each work."""
    input:
        parts=result("apml_encode", name=APML["sources"]),
    output:
        "results/tokens/apml-{digest}.npz",
    log:
        "results/logs/apml_merge/apml-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=5),
    params:
        Options(),
    shell:
        "python -m replication.apml.sec5_2_pieces merge {params} --output {output:q} --log {log:q}"


rule apml_split:
    """Section 5.2: make tasks of the coherent styles, and split them."""
    input:
        **PIECES,
        embedder=JUDGES["embedder"],
    output:
        "results/tokens/apml-tasks-{digest}.npz",
    log:
        "results/logs/apml_split/apml-tasks-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=10),
    params:
        Options(
            APML["tasks"],
            least_tokens=min(APML["pieces"]["least_tokens"], APML["tasks"]["chunk"]),
            seed=config["test_seed"],
        ),
    shell:
        "python -m replication.apml.sec5_2_tasks build {params} --output {output:q} --log {log:q}"


rule apml_train_judge:
    """Section 5.3: train the embedding model or the style classifier."""
    input:
        **PIECES,
        tasks=lambda w: TASKS["tasks"](w) if w.judge == "classifier" else [],
    output:
        "results/checkpoints/apml-{judge,embedder|classifier}-{digest}.safetensors",
    log:
        "results/logs/apml_train_judge/apml-{judge}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=2000, seconds=lambda w: APML[w.judge]["steps"] / 50, gpu=True),
    params:
        Options(
            TRAINING,
            lambda w: APML[w.judge],
            length=APML["writing"]["length"],
            seed=0,
            compute=COMPUTE,
        ),
    shell:
        "python -m replication.apml.sec5_3_judges train {params} --output {output:q} --log {log:q} --threads {threads}"


rule apml_pretrain:
    """Section 4.3, phase 1: pre-train the backbone."""
    input:
        **TASKS,
    output:
        "results/checkpoints/apml-backbone-{digest}.safetensors",
    log:
        "results/logs/apml_pretrain/apml-backbone-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(
            mem_mb=APML_MEMORY,
            seconds=apml_seconds(
                math.prod(picked(APML["pretraining"], "steps", "batch", "length").values()), 1
            ),
            gpu=True,
        ),
    params:
        Options(TRAINING, STAGED, APML["pretraining"], backbone=APML["backbone"], seed=0),
    shell:
        "python -m replication.apml.sec4_3_training pretrain {params} --output {output:q} --log {log:q} --threads {threads}"


rule apml_train:
    """Section 4.3, phases 2 and 3, and section 5.4: train one method on the training styles."""
    input:
        **STAGE,
        start=phase2,
    output:
        "results/checkpoints/apml-{learner}-seed{seed}-{digest}.safetensors",
    log:
        "results/logs/apml_train/apml-{learner}-seed{seed}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=APML_MEMORY, seconds=learner_seconds, gpu=True),
    params:
        Options(TRAINING, learner_options, lambda w: APML["training"][w.learner]),
    shell:
        "python -m replication.apml.sec4_3_training train {params} --output {output:q} --log {log:q} --threads {threads}"


rule apml_trial:
    """Sections 5.5, 5.6 and 5.8: have one method adapt to unseen styles, score and write."""
    input:
        **STAGE,
        checkpoint=learner_weights,
    output:
        "results/samples/apml-{learner}-seed{seed}-{digest}.npz",
    log:
        "results/logs/apml_trial/apml-{learner}-seed{seed}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=APML_MEMORY, seconds=trial_seconds, gpu=True),
    params:
        Options(
            ON_DEVICE,
            learner_options,
            picked(APML, "writing", "rate_multiples"),
            conditions=scenarios,
        ),
    shell:
        "python -m replication.apml.sec5_5_trials run {params} --output {output:q} --log {log:q} --threads {threads}"


rule apml_free_energy:
    """Section 5.3: the free energy of all that one seed's methods wrote."""
    input:
        **STAGE,
        **each(LEARNERS, trials=result("apml_trial")),
        checkpoint=result("apml_train", learner="apml"),
    output:
        "results/samples/apml-seed{seed}-energies-{digest}.npz",
    log:
        "results/logs/apml_free_energy/apml-seed{seed}-energies-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=APML_MEMORY, seconds=trial_seconds, gpu=True),
    params:
        Options(ON_DEVICE, learner_options, writing=APML["writing"]),
    shell:
        "python -m replication.apml.sec5_3_free_energy run {params} --output {output:q} --log {log:q} --threads {threads}"


rule apml_case_studies:
    """Section 5.7: what Figures 3 to 7 show."""
    input:
        **STAGE,
        **each(picked(LEARNERS, "fine_tuning", "apml"), trials=result("apml_trial")),
        checkpoint=result("apml_train", learner="apml"),
    output:
        "results/samples/apml-seed{seed}-studies-{digest}.npz",
    log:
        "results/logs/apml_case_studies/apml-seed{seed}-studies-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=APML_MEMORY, seconds=apml_seconds(400), gpu=True),
    params:
        Options(
            ON_DEVICE,
            STAGED,
            picked(APML, "cases", "writing"),
            seed=lambda w: int(w.seed),
            methods={name: learner_settings(name) for name in ("fine_tuning", "apml")},
        ),
    shell:
        "python -m replication.apml.sec5_7_case_studies run {params} --output {output:q} --log {log:q} --threads {threads}"


rule apml_measure:
    """Section 5.3: every metric of one seed."""
    input:
        **TASKS,
        **JUDGES,
        **each(LEARNERS, trials=result("apml_trial")),
        energies=result("apml_free_energy"),
    output:
        "results/metrics/apml-seed{seed}-{digest}.csv.gz",
    log:
        "results/logs/apml_measure/apml-seed{seed}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=5),
    params:
        Options(seed=lambda w: int(w.seed)),
    shell:
        "python -m replication.apml.sec5_3_measure run {params} --output {output:q} --log {log:q}"


# Each table and figure: what it shows, its module and function, its inputs and any options.
APML_ITEMS = {
    "sources": ("what became of each source's files", "sec5_1_setup sources", TASKS),
    "tasks": ("the styles of each split", "sec5_1_setup tasks", TASKS),
    "quality": (
        "how good the backbone and judges are",
        "sec5_1_setup quality",
        TASKS | JUDGES | {"measured": result("apml_measure", seed=APML["seeds"])},
    ),
    "costs": (
        "each method's time",
        "sec5_1_setup costs",
        {"trials": result("apml_trial", seed=APML["seeds"], learner=[*LEARNERS])},
    ),
    "controls": ("what must hold before a claim is judged", "controls write", MEASURED),
    "noise": ("the noise test", "sec5_5_results noise", MEASURED),
    "sweep": ("the guidance sweep", "sec5_7_figures sweep", MEASURED),
    "figure1": ("free energy of monotony, music and noise", "sec5_7_figures figure1", ENERGIES),
    "figure4": ("the core's states", "sec5_7_figures figure4", STUDIES),
    "figure5": ("guidance at one step", "sec5_7_figures figure5", STUDIES),
    "findings": ("the paper's own arithmetic", "findings write", APML_PAPER),
    "verdicts": (
        "the verdict on each claim",
        "verdicts write",
        MEASURED | ENERGIES | APML_PAPER,
        picked(APML, "strength"),
    ),
}
for name in ("table1", "table2", "table3", "table6", "corrected", "readings"):
    APML_ITEMS[name] = (
        "methods compared",
        "sec5_5_results comparison",
        MEASURED | APML_PAPER,
        {"item": name},
    )
for name in APML["cases"]:
    APML_ITEMS[name] = "a case study", "sec5_7_figures case_study", STUDIES, {"case": name}

for name, (shows, function, inputs, *more) in APML_ITEMS.items():

    rule:
        name:
            f"apml_{name}"
        input:
            **inputs,
        output:
            table(name, "apml") + (figure(name, "apml") if "figures" in function else []),
        log:
            f"results/logs/apml_{name}.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **needs(mem_mb=2000, seconds=5),
        params:
            Options(*more, scales={"": apml_scale()}),
            command=function,
        shell:
            "python -m replication.apml.{params.command} {params[0]} --output {output:q} --log {log:q}"

    getattr(rules, f"apml_{name}").rule.docstring = f"APML, {name}: {shows}."


# A recorded run keeps neither music nor models, so it gives only the items that need no more.
REBUILT = [k for k, x in APML_ITEMS.items() if x[2].keys() <= {*MEASURED, *ENERGIES, *APML_PAPER}]
APML_SHOWN = outputs_of(*(f"apml_{x}" for x in (REBUILT if APML_RUN.is_read else APML_ITEMS)))


use rule provenance as apml_provenance with:
    """Say which code and settings made APML's results."""
    input:
        APML_SHOWN,
    output:
        beside_tables("provenance.json", "apml"),
    log:
        "results/logs/apml_provenance.log",
    params:
        provenance_options(lambda w: APML_SHOWN, {"apml": APML}),


use rule check as apml with:
    """Every table and figure of APML, and the verdicts."""
    input:
        rules.apml_provenance.output,
        verdicts=table("verdicts", "apml")[0],
        report=table("table1", "apml")[1],
    output:
        "results/apml_checked.txt",
    log:
        "results/logs/apml.log",
