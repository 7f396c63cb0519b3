# The settings and input functions of verdicts.smk.
TABLES = [f"table{n}" for n in range(1, 6)]
AUDITS = ["dropout", "adaptation", "leak", "priming", "encoding", "coherence", "scoring"]
AUDITS = [f"audit_{x}" for x in AUDITS + ["batch"] * bool(LARGE_BATCH) + ["smoothing"]]
JUDGED = [*TABLES, "differences", "audit_coherence", "controls"]
CONCLUDED = ["verdicts", "differences", "table2", "table5", *AUDITS]
SHOWN = [*TABLES, *(f"figure{n}" for n in range(1, 6)), "differences", "controls", "curves"]
SHOWN += [*AUDITS, "verdicts", "conclusions"]


def outputs_of(*rule_names):
    return [file for name in rule_names for file in getattr(rules, name).output]


def provenance_options(files, settings, **more):
    other_code = lambda wildcards: result.from_other_code(files(wildcards))
    own = settings if callable(settings) else lambda wildcards: settings
    shared = picked(config, "seeds", "test_seed")
    return Options(other_code=other_code, settings=lambda w: own(w) | shared, **more)


def muml_settings(wildcards):
    """With each model's own steps, seeds and test batches, so that a smaller run shows as one."""
    shared = picked(
        config, "weights", "episode", "inner", "test", "baseline_batch", "models", "audit", *CORPORA
    )
    steps = {name: steps_of(run) for name, run in RUNS.items()}
    return shared | {
        "steps_for": steps,
        "seeds_for": {name: seeds_of(run) for name, run in RUNS.items()},
        "test_batches_for": {c: test_batches(w) for c, w in CORPORA.items()},
        **engine({}),
    }
