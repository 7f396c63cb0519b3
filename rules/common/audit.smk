# The settings and input functions of audit.smk.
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
BY_METHOD = {run["method"]: run for run in runs(PAPERS_RUNS, corpus="maestro").values()}
BY_BATCH = runs(PAPERS_RUNS, corpus="maestro", method="maml") | LARGE_BATCH
BY_BATCH |= runs(PAPERS_RUNS, corpus="maestro", method="baseline")


def batches_of(tasks):
    return lambda w: {"batches": math.ceil(tasks / test_batch(w)), "batch": test_batch(w)}


def tuning_seconds(w):
    tasks = (
        SEARCH["validation_tasks"] * len(SEARCH["rates"]) + 2 * AUDIT["adaptation"]["test_tasks"]
    )
    return seconds(w, "maml", tasks * sum(SEARCH["supports"]) * max(SEARCH["steps"]))


def crossed_batches(w):
    """At most a tenth of the test's own batches, so that a quick check stays quick."""
    found = batches_of(AUDIT["dropout_tasks"])(w)
    return found | {"batches": min(found["batches"], math.ceil(test_batches(w) / 10))}


def crossed_conditions(w):
    return {
        "standard": adapted(w, dropout=True),
        "dropout_only": {"dropout": True},
        "adapted_only": adapted(w, dropout=False),
        "zero_shot": {},
    }


def crossed_seconds(w):
    return seconds(w, "score", 20 * math.prod(crossed_batches(w).values()))


def first_weights(w):
    return weights_by_seed(w)[0]
