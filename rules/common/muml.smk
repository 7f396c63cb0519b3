# The settings and input functions of muml.smk.
from replication.learning.headers import read_header
from replication.muml import names

# Each model's wildcards, by its name.
RUNS = {str(run): run._asdict() for run in names.RUNS}
CORPORA = {corpus: {"corpus": corpus} for corpus in names.ARCHITECTURES}
PAPER = read_yaml(ROOT / "tables/reported/settings.yaml")
ENGINE = {"compute": COMPUTE}
if config["engine"] == "higher":
    ENGINE = {"engine": "higher", "compute": {"precision": "float32", "compile": False}}
ADAPTED = {"support": config["episode"]["support"], **config["inner"]}
# Seconds for a window on one core with bfloat16, at the paper's size. They only give estimates.
WINDOW_SECONDS = {"maml": 3.3e-3, "baseline": 1.8e-3, "score": 1.8e-3, "sample": 7e-3}


def runs(**wanted):
    return {name: run for name, run in RUNS.items() if wanted.items() <= run.items()}


def name_of(w):
    return f"{w['corpus']}-{w['method']}-{w['model']}"


def muml_tokens(w):
    own = config[w["corpus"]]
    return tokens_of(own["corpus"], w.get("encoding") or own["encoding"])(w)


def episode(w):
    return {"task": {"lakh": "genre", "maestro": "piece"}[w["corpus"]], **config["episode"]}


def training(w):
    """All that decides a model's weights, besides its tokens and the code."""
    own, size = config[w["corpus"]], config["models"][w["model"]]
    if size["width"] % size.get("heads", 1):
        raise EncoreError("models.transformer: width must be a multiple of heads")
    maml = {"batch": own["tasks_per_step"], "episode": episode(w), "inner": config["inner"]}
    return {
        **picked(own, "corpus", "encoding", "learning_rate"),
        **(maml if w["method"] == "maml" else {"batch": config["baseline_batch"]}),
        "method": w["method"],
        "model": {"architecture": w["model"], **size},
        "seed": int(w.get("seed", 0)),
        "steps": config["steps_for"].get(name_of(w), config["steps"]),
        "notes": config["episode"]["notes"],
    }


@plain_errors()
def weights_of(w):
    if config["weights"] == "train":
        return result("train")(w)
    path = str(ROOT / "weights" / f"{name_of(w)}.safetensors")
    theirs = read_header(path)["config"]
    if other := [k for k, x in training(w).items() if k != "steps" and x != theirs.get(k)]:
        raise EncoreError(f"weights=recorded, but {path} has another {', '.join(other)}")
    return path


def weights_by_seed(w):
    return [weights_of(dict(w.items()) | {"seed": seed}) for seed in SEEDS]


def steps_of(run):
    recorded = config["weights"] == "recorded"
    return read_header(weights_of(run))["step"] if recorded else training(run)["steps"]


def test_batches(w):
    return config["test_batches_for"].get(w["corpus"], config["test_batches"])


def protocol(w):
    return {"episode": episode(w), "seed": config["test_seed"], **ENGINE}


def test_batch(w):
    return config[w["corpus"]]["tasks_per_test_batch"]


def sampling(w):
    """How the authors sampled from "maml" and from the "baseline", and two controls."""
    as_maml = {"condition": {"dropout": True, **ADAPTED}, "primes": "query"}
    return {
        "maml": as_maml,
        "baseline": {"condition": {}, "primes": "task" if w.corpus == "lakh" else "any"},
        "matched": {"condition": {"dropout": False, **ADAPTED}, "primes": "query"},
        "uncached": as_maml | {"cached": False, "most_tasks": config["audit"]["uncached_tasks"]},
    }[w.sampler] | {"samples": config[w.corpus]["samples_per_task"]}


def seconds(w, kind, windows):
    ours, theirs = config["models"][w.model], PAPER["models"][w.model]
    wider = ours["width"] / theirs["width"]
    size = (
        wider * (1 + wider) / 2 * ours["depth"] / theirs["depth"] * config["episode"]["notes"] / 40
    )
    return windows * size * WINDOW_SECONDS[kind]


def training_seconds(w):
    own, shots = training(w), config["episode"]
    task = shots["support"] * config["inner"]["steps"] + shots["query"]
    return seconds(w, w.method, own["steps"] * own["batch"] * (task if w.method == "maml" else 1))


def sampling_seconds(w):
    tasks = 30 * sampling(w).get("most_tasks", 0) or (3 if w.corpus == "lakh" else 176)
    return seconds(w, "sample", tasks * sampling(w)["samples"])


def scale_of(corpus, *own, **more):
    """Compares these of the corpus's own settings, and `more`, with the paper's."""
    stand_in = "music" if config[corpus]["corpus"] != corpus else ""
    paper = PAPER | PAPER[corpus] | PAPER["models"] | PAPER["episode"]
    return scale.label(more | picked(config[corpus], *own), paper, stand_in)


def scales(measure, **wanted):
    """For each of those models, how its "training", "nll" or "style" differs from the paper's."""

    def label(run):
        own = {"training": [], "nll": ["tasks_per_test_batch"], "style": ["samples_per_task"]}[
            measure
        ]
        more = {"steps": steps_of(run)} | (
            {"test_batches": test_batches(run)} if measure == "nll" else {}
        )
        more |= picked(config, "episode", "inner") | picked(config["models"], run["model"])
        if run["method"] == "baseline":
            return scale_of(
                run["corpus"],
                "encoding",
                "learning_rate",
                *own,
                **more,
                **picked(config, "baseline_batch"),
            )
        return scale_of(run["corpus"], "encoding", "learning_rate", "tasks_per_step", *own, **more)

    return lambda wildcards: {name: label(run) for name, run in runs(**wanted).items()}


COHERENCE = {
    c: {"items": config[c]["coherence_items"], "seed": config["test_seed"]} for c in CORPORA
}
COHERENCE["maestro"]["notes"] = config["episode"]["notes"]
COHERENCE_SCALES = {
    "lakh": scale_of("lakh", "encoding", "coherence_items"),
    "maestro": scale_of("maestro", "encoding", "coherence_items", notes=config["episode"]["notes"]),
}


def as_released(**wildcards):
    """Each model's samples as the authors drew them, which is by a sampler for each method."""
    return lambda w: result("sample", sampler=w["method"], **wildcards)(w)


def nll_inputs(corpus):
    nll, crossed = result("evaluate", seed=SEEDS), result("cross_dropout", seed=SEEDS[0])
    return each(runs(corpus=corpus), nll=nll, checkpoints=weights_by_seed, crossed=crossed)


def overlap_inputs(corpus):
    matched = result("sample", sampler="matched", seed=SEEDS)
    return each(
        runs(corpus=corpus, model="transformer"), samples=as_released(seed=SEEDS), matched=matched
    )


def overlap_options(corpus):
    own = {"corpus": corpus, "model": "transformer"}
    steps = lambda wildcards: {name: steps_of(run) for name, run in runs(**own).items()}
    return Options(scales=scales("style", **own), steps=steps)


def workers(most, seconds):
    """A long job's threads. One core is left for the LSTM, whose training step cannot be split."""

    def threads(w):
        if config["compute"]["threads"] != "auto" or machine.expects_gpu(config["device"]):
            return THREADS
        cores = workflow.cores - (workflow.cores > 2)
        return min(most(w), cores) if seconds(w) > 300 else 1

    return threads


def training_chunks(w):
    return (
        1
        if w.model == "lstm"
        else math.ceil(training(w)["batch"] / (1 if w.method == "maml" else 8))
    )


def scoring_seconds(w):
    return seconds(w, "score", 2 * config["episode"]["query"] * test_batches(w) * test_batch(w))
