# The settings and input functions of audit.smk.
AUDIT, FIRST = config["audit"], {"seed": SEEDS[0]}
SEARCH = picked(AUDIT["adaptation"], "rates", "steps", "supports", "validation_tasks")
# Each corpus in its own encoding, and in the one that the paper's text describes.
ENCODED = {
    f"{corpus}/{encoding}": {"corpus": corpus, "encoding": encoding}
    for corpus in CORPORA
    for encoding in (config[corpus]["encoding"], "sixteenth")
}
BASELINE = {"method": "baseline", "model": "transformer", **FIRST}
TRANSFORMERS, SAMPLERS = runs(model="transformer"), {
    x: {"sampler": x} for x in (*names.METHODS, "matched")
}
BY_METHOD = {run["method"]: run for run in runs(corpus="maestro").values()}
SHOWN = [f"{kind}{n}" for kind in ("table", "figure") for n in range(1, 6)] + ["differences"]
SHOWN += [
    f"audit_{x}"
    for x in ("dropout", "adaptation", "leak", "priming", "encoding", "coherence", "scoring")
]


def batches_of(tasks):
    return lambda w: {"batches": math.ceil(tasks / test_batch(w)), "batch": test_batch(w)}


def tuning_seconds(w):
    tasks = (
        SEARCH["validation_tasks"] * len(SEARCH["rates"]) + 2 * AUDIT["adaptation"]["test_tasks"]
    )
    return seconds(w, "maml", tasks * sum(SEARCH["supports"]) * max(SEARCH["steps"]))


def outputs_of(*rule_names):
    return [file for name in rule_names for file in getattr(rules, name).output]


def provenance_options(files, settings):
    other_code = lambda wildcards: result.from_other_code(files(wildcards))
    return Options(other_code=other_code, settings=settings | picked(config, "seeds", "test_seed"))


def muml_settings():
    """With each model's own steps and test batches, so that a smaller run shows as one."""
    shared = picked(
        config, "weights", "episode", "inner", "baseline_batch", "models", "audit", *CORPORA
    )
    steps = {name: config["steps_for"].get(name, config["steps"]) for name in RUNS}
    return shared | {
        "steps_for": steps,
        "test_batches_for": {c: test_batches(w) for c, w in CORPORA.items()},
        **ENGINE,
    }
