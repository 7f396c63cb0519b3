# Corpus, tokens, checkpoint, measurements, tables and figures, verdicts.

MUSIC = "{results}/music/{name}/index.csv"
TOKENS = "{results}/tokens/{name}.npz"
RECORDINGS = "{results}/recordings/{name}.npz"
CHECKPOINT = "{results}/checkpoints/{name}.safetensors"
SCORES = "{results}/{kind}/{name}.csv.gz"
SAMPLES = "{results}/samples/{name}.npz"


rule export_bundled_music:
    input:
        inputs_of(MUSIC),
    output:
        MUSIC,
    log:
        "{results}/logs/export_bundled_music/{name}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=MEMORY_MB,
        runtime=minutes_for(MUSIC),
    params:
        job=job_of(MUSIC),
        machine=this_machine,
    shell:
        RUN


rule encode:
    input:
        inputs_of(TOKENS),
    output:
        TOKENS,
    log:
        "{results}/logs/encode/{name}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=MEMORY_MB,
        runtime=minutes_for(TOKENS),
    params:
        job=job_of(TOKENS),
        machine=this_machine,
    shell:
        RUN


rule index_recordings:
    input:
        inputs_of(RECORDINGS),
    output:
        RECORDINGS,
    log:
        "{results}/logs/index_recordings/{name}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=MEMORY_MB,
        runtime=minutes_for(RECORDINGS),
    params:
        job=job_of(RECORDINGS),
        machine=this_machine,
    shell:
        RUN


rule train:
    input:
        inputs_of(CHECKPOINT),
    output:
        CHECKPOINT,
    log:
        "{results}/logs/train/{name}.log",
    priority: 1
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **ON_A_GPU,
        mem_mb=MEMORY_MB,
        runtime=minutes_for(CHECKPOINT),
    params:
        job=job_of(CHECKPOINT),
        machine=this_machine,
    shell:
        RUN


rule evaluate:
    input:
        inputs_of(SCORES),
    output:
        SCORES,
    log:
        "{results}/logs/evaluate/{kind}-{name}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **ON_A_GPU,
        mem_mb=MEMORY_MB,
        runtime=minutes_for(SCORES),
    params:
        job=job_of(SCORES),
        machine=this_machine,
    shell:
        RUN


rule sample:
    input:
        inputs_of(SAMPLES),
    output:
        SAMPLES,
    log:
        "{results}/logs/sample/{name}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **ON_A_GPU,
        mem_mb=MEMORY_MB,
        runtime=minutes_for(SAMPLES),
    params:
        job=job_of(SAMPLES),
        machine=this_machine,
    shell:
        RUN


# One rule per item, named for it: table4, figure3, audit_leak, verdicts, demo_table4 and so on.
for item, job in SUITE.items.items():

    rule:
        name:
            item
        input:
            job.input_files,
        output:
            [for_report(item, file) for file in job.outputs.values()],
        log:
            log_of(item),
        conda:
            ENVIRONMENT
        resources:
            mem_mb=MEMORY_MB,
            runtime=minutes_for(job.output),
        params:
            job=job_of(job.output),
            machine=this_machine,
        shell:
            RUN
