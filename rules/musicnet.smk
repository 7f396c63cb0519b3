# Fine-tuning by composer on MusicNet.
include: "common/musicnet.smk"


rule musicnet_index:
    """Section 3.1: fetch MusicNet, and index its recordings and labels."""
    output:
        "results/recordings/official-{digest}.npz",
    log:
        "results/logs/musicnet_index/official-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=600),
    params:
        Options(
            SOURCES, contents=lambda w: layouts.of_recordings(config["data"], synthesised=False)
        ),
    shell:
        "python -m replication.corpora.musicnet index {params} --output {output:q} --log {log:q}"


rule musicnet_synthesise:
    """Play MusicNetEM's MIDI files in place of the recordings."""
    output:
        "results/recordings/synthesised-{digest}.npz",
    log:
        "results/logs/musicnet_synthesise/synthesised-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=700),
    params:
        Options(DATA, contents=lambda w: layouts.of_recordings(config["data"], synthesised=True)),
    shell:
        "python -m replication.corpora.synthesised from_musicnet_em {params} --output {output:q} --log {log:q}"


rule musicnet_synthesise_bundled:
    """Play scores that come with music21 in place of the recordings."""
    input:
        index=result("export_bundled"),
    output:
        "results/recordings/{name,(?!official|synthesised)[a-z]+}-{digest}.npz",
    log:
        "results/logs/musicnet_synthesise_bundled/{name}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=20),
    params:
        Options(),
    shell:
        "python -m replication.corpora.synthesised from_bundled {params} --output {output:q} --log {log:q}"


rule musicnet_published:
    """Section 3.2: fetch the published weights of one model."""
    output:
        "results/checkpoints/musicnet-model{number}-published-{digest}.safetensors",
    log:
        "results/logs/musicnet_published/musicnet-model{number}-published-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(
            SOURCES,
            model=lambda w: int(w.number),
            contents=lambda w: layouts.of_weights(config["data"], int(w.number)),
        ),
    shell:
        "python -m replication.musicnet.published as_checkpoint {params} --output {output:q} --log {log:q}"


rule musicnet_train:
    """Section 3.3: train one model, on one composer or on all."""
    input:
        index=RECORDINGS,
        start=original_weights,
    output:
        "results/checkpoints/musicnet-model{number}-{experiment}-{composer}-from-{base}-{digest}.safetensors",
    log:
        "results/logs/musicnet_train/musicnet-model{number}-{experiment}-{composer}-from-{base}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=2000, seconds=experiment_seconds, gpu=True),
    params:
        Options(
            TRAINING,
            DATA,
            experiment,
            seed=SEEDS[0],
            test_seed=config["test_seed"],
            compute=COMPUTE,
        ),
    shell:
        "python -m replication.musicnet.sec3_3_training train {params} --output {output:q} --log {log:q} --threads {threads}"


rule musicnet_evaluate:
    """Section 4: precision and recall of one model's experiments."""
    input:
        **each(EXPERIMENTS, **each(BY_COMPOSER, checkpoints=experiment_weights)),
        index=RECORDINGS,
    output:
        "results/precision/musicnet-model{number}-{base}-{digest}.csv.gz",
    log:
        "results/logs/musicnet_evaluate/musicnet-model{number}-{base}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=2000, seconds=lambda w: 60 + 1000 * STEP_SECONDS[w.number], gpu=True),
    params:
        Options(
            ON_DEVICE,
            DATA,
            picked(MUSICNET, "test_windows", "threshold_windows"),
            seed=config["test_seed"],
            compute=COMPUTE,
        ),
    shell:
        "python -m replication.musicnet.sec4_evaluation evaluate {params} --output {output:q} --log {log:q} --threads {threads}"


rule musicnet_table1:
    """MusicNet, Table 1: the recordings."""
    input:
        index=RECORDINGS,
        reported=reported("musicnet/table1"),
    output:
        table("table1", "musicnet"),
    log:
        "results/logs/musicnet_table1.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(DATA, musicnet_labels(), seed=config["test_seed"]),
    shell:
        "python -m replication.musicnet.sec4_results table1 {params} --output {output:q} --log {log:q}"


rule musicnet_table2:
    """MusicNet, Table 2: results for the first five composers."""
    input:
        **PRECISION,
        reported=reported("musicnet/results"),
    output:
        table("table2", "musicnet"),
    log:
        "results/logs/musicnet_table2.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(musicnet_labels(), number=2, composers=COMPOSERS[:5]),
    shell:
        "python -m replication.musicnet.sec4_results results_table {params} --output {output:q} --log {log:q}"


use rule musicnet_table2 as musicnet_table3 with:
    """MusicNet, Table 3: results for the other composers."""
    output:
        table("table3", "musicnet"),
    log:
        "results/logs/musicnet_table3.log",
    params:
        Options(musicnet_labels(), number=3, composers=COMPOSERS[5:]),


rule musicnet_gains:
    """MusicNet: what fine-tuning gains, by minutes of music."""
    input:
        **PRECISION,
        table1=MUSICNET_RUN.input("recordings.csv", lambda w: table("table1", "musicnet")[0]),
    output:
        table("gains", "musicnet") + figure("gains", "musicnet"),
    log:
        "results/logs/musicnet_gains.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(musicnet_labels()),
    shell:
        "python -m replication.musicnet.sec4_results gains {params} --output {output:q} --log {log:q}"


rule musicnet_verdicts:
    """Judge each of the MusicNet paper's claims."""
    input:
        gains=table("gains", "musicnet")[0],
        reported=reported("musicnet/results"),
        reported_table1=reported("musicnet/table1"),
        known=ROOT / "config/musicnet_deviations.yaml",
    output:
        table("verdicts", "musicnet"),
    log:
        "results/logs/musicnet_verdicts.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=5),
    params:
        Options(resamples=RESAMPLES),
    shell:
        "python -m replication.musicnet.verdicts write {params} --output {output:q} --log {log:q}"


rule musicnet_onsets:
    """Train the onset network of `encore transcribe` again, on synthesised audio."""
    input:
        checkpoint=TRANSCRIBING_MODEL,
    output:
        "results/checkpoints/onsets-{digest}.safetensors",
    log:
        "results/logs/musicnet_onsets/onsets-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=420),
    params:
        Options(DATA, contents=lambda w: layouts.of_recordings(config["data"], synthesised=True)),
    shell:
        "python -m replication.musicnet.onsets_training train {params} --output {output:q} --log {log:q}"


rule musicnet_transcription:
    """`encore transcribe` on synthesised passages of the test works."""
    input:
        checkpoint=TRANSCRIBING_MODEL,
        onsets=PACKAGED_ONSETS,
    output:
        table("transcription", "musicnet"),
    log:
        "results/logs/musicnet_transcription.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=80),
    params:
        Options(
            DATA,
            split="test",
            contents=lambda w: layouts.of_recordings(config["data"], synthesised=True),
        ),
    shell:
        "python -m replication.musicnet.onsets_evaluation write {params} --output {output:q} --log {log:q}"


use rule musicnet_transcription as musicnet_retrained with:
    """The same, for an onset network that is trained again."""
    input:
        checkpoint=TRANSCRIBING_MODEL,
        onsets=result("musicnet_onsets"),
    output:
        table("retrained", "musicnet"),
    log:
        "results/logs/musicnet_retrained.log",


rule musicnet_excerpts:
    """The published weights and `encore transcribe` on excerpts of the real audio."""
    input:
        onsets=PACKAGED_ONSETS,
    output:
        table("excerpts", "musicnet"),
    log:
        "results/logs/musicnet_excerpts.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=20),
    params:
        Options(SOURCES, contents=lambda w: layouts.of_excerpts(config["data"])),
    shell:
        "python -m replication.musicnet.excerpts write {params} --output {output:q} --log {log:q}"


# Table 1 needs the recordings, which a recorded run does not keep.
TABLES = ["table1"] * (not MUSICNET_RUN.is_read) + ["table2", "gains", "verdicts"]
TABLES += ["table3"] * (len(COMPOSERS) > 5)
MUSICNET_SHOWN = outputs_of(*(f"musicnet_{name}" for name in TABLES))


use rule provenance as musicnet_provenance with:
    """Say which code and settings made the MusicNet results."""
    input:
        MUSICNET_SHOWN,
    output:
        beside_tables("provenance.json", "musicnet"),
    log:
        "results/logs/musicnet_provenance.log",
    params:
        provenance_options(lambda w: MUSICNET_SHOWN, {"musicnet": MUSICNET}),


use rule check as musicnet with:
    """Every table of the MusicNet paper, and the verdicts."""
    input:
        rules.musicnet_provenance.output,
        verdicts=table("verdicts", "musicnet")[0],
        report=table("gains", "musicnet")[1],
    output:
        "results/musicnet_checked.txt",
    log:
        "results/logs/musicnet.log",
