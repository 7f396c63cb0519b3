# The settings and input functions of muml.smk.
from replication.learning.headers import read_header
from replication.muml import names

AUDIT, PAPER = config["audit"], read_yaml(ROOT / "tables/reported/settings.yaml")
CORPORA = {corpus: {"corpus": corpus} for corpus in names.ARCHITECTURES}
# Seconds for a window on one core with bfloat16, at the paper's size. They only give estimates.
WINDOW_SECONDS = {"maml": 3.3e-3, "baseline": 1.8e-3, "score": 1.8e-3, "sample": 7e-3}


def config_of(w):
    """A job's settings: the run's own, or those of its `variant`."""
    return VARIANTS.get(w.get("variant"), config)


def runs(among=None, **wanted):
    return {k: run for k, run in (among or RUNS).items() if wanted.items() <= run.items()}


def name_of(w):
    return f"{w['corpus']}-{w['method']}-{w['model']}"


def seeds_of(w):
    """A variant of the audit has only the first."""
    seeds = config["seeds_for"].get(name_of(w), SEEDS)
    return seeds[:1] if w.get("variant") in (EARLY_LABEL, LARGE_LABEL) else seeds


def first_seed(w):
    return seeds_of(w)[0]


def muml_tokens(w):
    own = config_of(w)[w["corpus"]]
    return tokens_of(own["corpus"], w.get("encoding") or own["encoding"])(w)


@plain_errors()
def model_of(w):
    if w["model"] not in config["models"]:
        raise EncoreError(f"{w['corpus']}.models: {w['model']} is not under `models`")
    return config_of(w)["models"][w["model"]]


def source_of(w):
    """The file of a researcher's own model. The demo's prefix would apply to a relative path."""
    path = os.path.expanduser(model_of(w).get("source", ""))
    return (os.path.abspath(path) if DEMO else path) if path else []


def episode(w):
    return {"task": {"lakh": "genre", "maestro": "piece"}[w["corpus"]], **config_of(w)["episode"]}


def engine(w):
    if config_of(w)["engine"] == "higher":
        return {"engine": "higher", "compute": {"precision": "float32", "compile": False}}
    return {"compute": picked(config_of(w)["compute"], *COMPUTE)}


def training(w):
    """All that decides a model's weights, besides its tokens and the code."""
    config, size = config_of(w), {k: x for k, x in model_of(w).items() if k != "source"}
    if w["model"] == "transformer" and size["width"] % size["heads"]:
        raise EncoreError("models.transformer: width must be a multiple of heads")
    own = config[w["corpus"]]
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


def recorded_weights(w):
    """None for a model that must be trained, as a researcher's own always is."""
    if config["weights"] == "train" or name_of(w) not in PAPERS_RUNS:
        return None
    own = ROOT / f"weights/{name_of(w)}{w.get('variant', '')}.safetensors"
    return str(own if own.exists() else ROOT / f"weights/{name_of(w)}.safetensors")


@plain_errors()
def weights_of(w):
    if not (path := recorded_weights(w)):
        return result("train")(w)
    theirs = read_header(path)["config"]
    # The recorded weights keep their own steps, which a sweep must not seem to change.
    ignored = (
        "steps" if training(w)["steps"] == training(dict(w.items(), variant=""))["steps"] else ""
    )
    if other := [k for k, x in training(w).items() if k != ignored and x != theirs.get(k)]:
        raise EncoreError(f"weights=recorded, but {path} has another {', '.join(other)}")
    return path


def weights_by_seed(w):
    return [weights_of(dict(w.items()) | {"seed": seed}) for seed in seeds_of(w)]


def steps_of(run):
    path = recorded_weights(run)
    return read_header(path)["step"] if path else training(run)["steps"]


def test_batches(w):
    return config_of(w)["test_batches_for"].get(w["corpus"], config_of(w)["test_batches"])


def protocol(w):
    """The windows that are drawn never depend on the shots, so that comparisons are paired."""
    drawn = episode(w) | {"support": episode(w)["query"]}
    return {"episode": drawn, "seed": config_of(w)["test_seed"], **engine(w)}


def adapted(w, **more):
    """How a model adapts at test time."""
    config = config_of(w)
    asked = {"support": config["test"]["support"], **config["test"]["inner"]}
    trained = {"support": config["episode"]["support"], **config["inner"]}
    return {key: asked[key] or value for key, value in trained.items()} | more


def test_batch(w):
    return config_of(w)[w["corpus"]]["tasks_per_test_batch"]


def sampling(w):
    """How the authors sampled from "maml" and from the "baseline", and two controls."""
    as_maml = {"condition": adapted(w, dropout=True), "primes": "query"}
    return {
        "maml": as_maml,
        "baseline": {"condition": {}, "primes": "task" if w.corpus == "lakh" else "any"},
        "matched": {"condition": adapted(w, dropout=False), "primes": "query"},
        "uncached": as_maml | {"cached": False, "most_tasks": AUDIT["uncached_tasks"]},
    }[w.sampler] | {"samples": config_of(w)[w.corpus]["samples_per_task"]}


def seconds(w, kind, windows):
    """A researcher's own model is taken to be ten times as slow as the paper's Transformer."""
    size, length = 10, episode(w)["notes"] / PAPER["episode"]["notes"]
    if theirs := PAPER["models"].get(w.model):
        wider = model_of(w)["width"] / theirs["width"]
        size = wider * (1 + wider) / 2 * model_of(w)["depth"] / theirs["depth"]
    return windows * size * length * WINDOW_SECONDS[kind]


def training_seconds(w):
    own, shots = training(w), episode(w)
    task = shots["support"] * config_of(w)["inner"]["steps"] + shots["query"]
    return seconds(w, w.method, own["steps"] * own["batch"] * (task if w.method == "maml" else 1))


def sampling_seconds(w):
    tasks = sampling(w).get("most_tasks") or (3 if w.corpus == "lakh" else 176)
    cached = w.model == "transformer" and sampling(w).get("cached", True)
    return seconds(w, "sample", tasks * sampling(w)["samples"] * (1 if cached else 30))


def scale_of(corpus, *own, config=config, **more):
    """Compares these of the corpus's own settings, and `more`, with the paper's."""
    stand_in = "music" if config[corpus]["corpus"] != corpus else ""
    paper = PAPER | PAPER[corpus] | PAPER["models"] | PAPER["episode"]
    paper |= {f"test {key}": value for key, value in (PAPER["episode"] | PAPER["inner"]).items()}
    return scale.label(more | picked(config[corpus], *own), paper, stand_in)


def scales(measure, runs):
    """For each of those models, how its "training", "nll" or "style" differs from the paper's."""

    def label(run):
        config, variant = config_of(run), run.get("variant")
        own = ["encoding", "learning_rate"] + ["tasks_per_step"] * (run["method"] == "maml")
        own += {"training": [], "nll": ["tasks_per_test_batch"], "style": ["samples_per_task"]}[
            measure
        ]
        more = {"sampled_step" if variant == EARLY_LABEL else "steps": steps_of(run)}
        more |= {"test_batches": test_batches(run)} if measure == "nll" else {}
        more |= picked(config, "episode", "inner") | {run["model"]: model_of(run)}
        if run["method"] == "baseline" and variant != LARGE_LABEL:
            more |= picked(config, "baseline_batch")
        if measure != "training":
            asked = {"support": config["test"]["support"], **config["test"]["inner"]}
            more |= {f"test {key}": value for key, value in asked.items() if value}
        return scale_of(run["corpus"], *own, config=config, **more)

    return lambda wildcards: {name: label(run) for name, run in runs.items()}


# Each model's wildcards, by its name: the paper's six, and then with any that the run adds.
PAPERS_RUNS = {str(run): run._asdict() for run in names.RUNS}
ADDED = [names.Run(c, m, x) for c in CORPORA for x in config[c]["models"] for m in names.METHODS]
RUNS = PAPERS_RUNS | {str(run): run._asdict() for run in ADDED}
SAMPLED = runs(model="transformer") | {str(run): run._asdict() for run in ADDED}
FIRST = {"seed": first_seed}
with plain_errors():
    for key in ("seeds_for", "steps_for"):
        if not DEMO and (unknown := set(config[key]) - set(RUNS)):
            raise EncoreError(
                f"{key}: no model is called {min(unknown)}; choose from {', '.join(RUNS)}"
            )

# Two more models on MAESTRO: MAML where the authors sampled it, and a baseline with more windows.
EARLY_LABEL = variant_label("step", AUDIT["sampled_step"])
LARGE_LABEL = variant_label("batch", AUDIT["large_batch"])
VARIANTS = {
    EARLY_LABEL: config | {"steps_for": {"maestro-maml-transformer": AUDIT["sampled_step"]}},
    LARGE_LABEL: config | {"baseline_batch": AUDIT["large_batch"]},
}


def variant(key, of, label):
    """Its wildcards under that key, or nothing if it is to be recorded weights and has none."""
    run = RUNS[of] | {"variant": label}
    return {key: run} if label in (recorded_weights(run) or label) else {}


LARGE_BATCH = variant(
    "maestro-large_batch-transformer", "maestro-baseline-transformer", LARGE_LABEL
)
EARLY = variant("maestro-maml_early-transformer", "maestro-maml-transformer", EARLY_LABEL)
if config["steps_for"].get("maestro-maml-transformer", config["steps"]) <= AUDIT["sampled_step"]:
    EARLY = {}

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
    nll, crossed = result("evaluate", seed=seeds_of), result("cross_dropout", **FIRST)
    return each(runs(corpus=corpus), nll=nll, checkpoints=weights_by_seed, crossed=crossed)


def overlap_inputs(corpus):
    matched = result("sample", sampler="matched", seed=seeds_of)
    own = runs(SAMPLED | EARLY, corpus=corpus)
    return each(own, samples=as_released(seed=seeds_of), matched=matched)


def overlap_options(corpus, **more):
    own = runs(SAMPLED | EARLY, corpus=corpus)
    steps = lambda wildcards: {name: steps_of(run) for name, run in own.items()}
    return Options(scales=scales("style", own), steps=steps, **more)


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
    windows = adapted(w)["support"] * adapted(w)["steps"] + episode(w)["query"]
    return seconds(w, "score", windows * test_batches(w) * test_batch(w))
