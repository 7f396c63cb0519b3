# From music to token files.
include: "common/data.smk"


rule encode:
    """Fetch, verify and encode Lakh or MAESTRO."""
    output:
        "results/tokens/{name,lakh|maestro}.{encoding,[a-z-]+}.npz",
    log:
        "results/logs/encode/{name}.{encoding}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=2000, seconds=10),
    params:
        Options(SOURCES, lambda w: dict(w.items()), pinned=lambda w: PINS[f"{w.name}.{w.encoding}"]),
    shell:
        "python -m replication.corpora.encode published {params} --output {output:q} --log {log:q}"


rule export_bundled:
    """Write scores that come with music21 as MIDI files."""
    output:
        "results/music/{name}-{digest}/index.csv",
    log:
        "results/logs/export_bundled/{name}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=15),
    params:
        Options(bundled),
    shell:
        "python -m replication.corpora.bundled export {params} --output {output:q} --log {log:q}"


rule encode_bundled:
    """Encode those MIDI files."""
    input:
        index=result("export_bundled"),
    output:
        "results/tokens/{name}.{encoding,[a-z-]+}-{digest}.npz",
    log:
        "results/logs/encode_bundled/{name}.{encoding}-{digest}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs(mem_mb=1000, seconds=3),
    params:
        Options(name=lambda w: w.name, encoding=lambda w: w.encoding),
    shell:
        "python -m replication.corpora.encode indexed {params} --output {output:q} --log {log:q}"
