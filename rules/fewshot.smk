# Our own model: the leaderboard that compares it with other methods, and the generator's weights.
include: "common/fewshot.smk"


rule encode_collection:
    """Encode a user's own folder of styles."""
    output:
        "results/tokens/collection-{digest}.npz",
    log:
        "results/logs/encode_collection/collection-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=20),
    params:
        Options(
            Unnamed(collection=COLLECTION), contents=lambda w: layouts.of_collection(COLLECTION)
        ),
    shell:
        "python -m replication.corpora.collection encode {params} --output {output:q} --log {log:q}"


use rule encode_collection as encode_collection_in_parts with:
    """Encode that folder for the generator, in its parts and bars."""
    output:
        "results/tokens/collection-in-parts-{digest}.npz",
    log:
        "results/logs/encode_collection/collection-in-parts-{digest}.log",
    params:
        Options(
            Unnamed(collection=COLLECTION),
            contents=lambda w: layouts.of_collection(COLLECTION),
            in_parts=True,
        ),


rule leaderboard_train:
    """Train one few-shot method."""
    input:
        built_in_file,
        file=own_file,
        tokens=BOARD_TOKENS,
    output:
        "results/checkpoints/leaderboard-{name}-{digest}.safetensors",
    log:
        "results/logs/leaderboard_train/leaderboard-{name}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(
            mem_mb=3000,
            seconds=lambda w: 0.03 * entry_budget(w)["steps"] * entry_budget(w)["batch"],
            gpu=True,
        ),
    params:
        Options(
            TRAINING,
            entry_method,
            entry_budget,
            method=lambda w: w.name,
            episode=BOARD_EPISODE,
            seed=SEEDS[0],
            compute=COMPUTE,
        ),
    shell:
        "python -m replication.leaderboard.train train {params} --output {output:q} --log {log:q} --threads {threads}"


rule leaderboard_measure:
    """Test one few-shot method."""
    input:
        built_in_file,
        file=own_file,
        tokens=BOARD_TOKENS,
        checkpoint=entry_weights,
    output:
        "results/samples/leaderboard-{name}-{digest}.npz",
    log:
        "results/logs/leaderboard_measure/leaderboard-{name}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=3000, seconds=entry_seconds, gpu=True),
    params:
        Options(ON_DEVICE, entry_protocol, picked(BOARD, "style_windows")),
    shell:
        "python -m replication.leaderboard.measure measure {params} --output {output:q} --log {log:q} --threads {threads}"


rule leaderboard_by_shots:
    """Test one few-shot method with other numbers of support windows."""
    input:
        built_in_file,
        file=own_file,
        tokens=BOARD_TOKENS,
        checkpoint=entry_weights,
        measured=result("leaderboard_measure"),
    output:
        "results/shots/leaderboard-{name}-{digest}.npz",
    log:
        "results/logs/leaderboard_by_shots/leaderboard-{name}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **needs(mem_mb=3000, seconds=entry_seconds, gpu=True),
    params:
        Options(ON_DEVICE, entry_protocol, picked(BOARD, "shots")),
    shell:
        "python -m replication.leaderboard.shots measure {params} --output {output:q} --log {log:q} --threads {threads}"


rule leaderboard_summary:
    """Reduce one method's measurements to the numbers of its row."""
    input:
        checkpoint=entry_weights,
        measured=result("leaderboard_measure"),
        by_shots=result("leaderboard_by_shots"),
    output:
        "results/summaries/leaderboard-{name}-{digest}.npz",
    log:
        "results/logs/leaderboard_summary/leaderboard-{name}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=10),
    params:
        Options(choices=entry_choices),
    shell:
        "python -m replication.leaderboard.summary write {params} --output {output:q} --log {log:q}"


use rule provenance as leaderboard_provenance with:
    """Say which code and settings made the leaderboard."""
    input:
        summaries,
    output:
        beside_tables("leaderboard_provenance.json"),
    log:
        "results/logs/leaderboard_provenance.log",
    params:
        provenance_options(
            summaries,
            picked(config, "leaderboard", "episode", "collection"),
            digests=lambda w: {name: entry_digest(name) for name in ENTRIES},
        ),


rule leaderboard_shots:
    """Each few-shot method's gain against the number of support windows."""
    input:
        **each(ENTRIES, summaries=entry_summary),
    output:
        table("leaderboard_shots") + figure("leaderboard_shots"),
    log:
        "results/logs/leaderboard_shots.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=10),
    params:
        Options(resamples=RESAMPLES),
    shell:
        "python -m replication.leaderboard.table by_shots {params} --output {output:q} --log {log:q}"


rule leaderboard:
    """Compare few-shot methods on one network and one budget."""
    input:
        rules.leaderboard_provenance.output,
        rules.leaderboard_shots.output,
        **each(ENTRIES, summaries=entry_summary),
    output:
        table("leaderboard") + figure("leaderboard"),
    log:
        "results/logs/leaderboard.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=10),
    params:
        Options(picked(BOARD_EPISODE, "support", "task"), resamples=RESAMPLES),
    shell:
        "python -m replication.leaderboard.table write {params} --output {output:q} --log {log:q}"


rule generator_read:
    """Encode one source of the generator's music, in its parts and bars."""
    output:
        "results/tokens/generator-from-{name}-{digest}.npz",
    log:
        "results/logs/generator_read/generator-from-{name}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=lambda w: REPERTOIRE[w.name]),
    params:
        Options(SOURCES, repertoire_options),
    shell:
        "python -m replication.corpora.repertoire read {params} --output {output:q} --log {log:q}"


rule generator_join:
    """Join the sources, and keep the variants of held-out pieces out of training."""
    input:
        sources=result("generator_read", name=[x for x in REPERTOIRE if GENERATOR["mix"][x]]),
    output:
        "results/tokens/generator-{digest}.npz",
    log:
        "results/logs/generator_join/generator-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=3000, seconds=15),
    params:
        Options(),
    shell:
        "python -m replication.corpora.repertoire join {params} --output {output:q} --log {log:q}"


rule generator_train:
    """Train the generator, or fine-tune it on a collection."""
    input:
        tokens=GENERATOR_TOKENS,
        start=lambda w: START if COLLECTION else [],
    output:
        "results/checkpoints/generator-{digest}.safetensors",
    log:
        "results/logs/generator_train/generator-{digest}.log",
    conda:
        ENVIRONMENT
    threads: generator_threads
    resources:
        **needs(
            mem_mb=3000,
            seconds=1.6e-4
            * math.prod(picked(generator_options(), "steps", "batch", "notes").values()),
            gpu=True,
        ),
    params:
        Options(TRAINING, generator_options()),
    shell:
        "python -m replication.fewshot.train train {params} --output {output:q} --log {log:q} --threads {threads}"


use rule provenance as generator_provenance with:
    """Say which code and settings made the generator."""
    input:
        result("generator_train"),
    output:
        beside_tables("generator_provenance.json"),
    log:
        "results/logs/generator_provenance.log",
    params:
        provenance_options(
            lambda w: [result("generator_train")(w)], picked(config, "generator", "collection")
        ),


rule generator:
    """The weights of `encore generate`, and a table of how well they work."""
    input:
        rules.generator_provenance.output,
        tokens=GENERATOR_TOKENS,
        checkpoint=result("generator_train"),
    output:
        table("generator")
        + [f"results/generator-{SLUG}.safetensors", "results/generator.safetensors"],
    log:
        "results/logs/generator.log",
    conda:
        ENVIRONMENT
    threads: generator_threads
    resources:
        **needs(mem_mb=3000, seconds=900),
    params:
        Options(
            generator_test_options(),
            seed=config["test_seed"],
            resamples=RESAMPLES,
        ),
    shell:
        f"python -m {QUALITY} write {{params}} --output {{output:q}} --log {{log:q}} --threads {{threads}}"
