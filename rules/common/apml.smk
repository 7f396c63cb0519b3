# The settings and input functions of apml.smk.
from replication.apml import names as apml_names

APML = config["apml"]
# The published sources, and the seconds that each takes to encode.
APML_SOURCES = {
    "lakh": 35,
    "maestro": 15,
    "giantmidi": 3,
    "piano_midi_de": 5,
    "weimar": 5,
    "essen": 140,
}
LEARNERS = {name: {"learner": name} for name in APML["methods"]}
STAGED = {"compute": COMPUTE, "tokens_at_once": APML["tokens_at_once"]}
PIECES = {"tokens": result("apml_merge")}
TASKS = PIECES | {"tasks": result("apml_split")}
STAGE = TASKS | {"backbone": result("apml_pretrain")}
JUDGES = {name: result("apml_train_judge", judge=name) for name in ("embedder", "classifier")}
STUDIES = {"studies": result("apml_case_studies", seed=APML["seeds"][0])}
APML_MEMORY = 3000 + APML["backbone"]["depth"] * APML["backbone"]["width"] ** 2 // 1500
APML_PAPER = {"reported": reported("apml/results")}
APML_RUN = RecordedRun("apml", config, ROOT)


def of_all_seeds(rule, name):
    files = [APML_RUN.input(f"seed{x}-{name}", result(rule, seed=x)) for x in APML["seeds"]]
    return lambda w: [file(w) for file in files]


MEASURED = {"measured": of_all_seeds("apml_measure", "metrics.csv.gz")}
ENERGIES = {"energies": of_all_seeds("apml_free_energy", "energies.npz")}


def apml_scale():
    """Never "paper", because its tasks, its embedding model and its judges are not given."""
    lacking = [name for name in APML_SOURCES if name not in APML["sources"]]
    stand_in = "music" if len(lacking) == len(APML_SOURCES) else ""
    size = scale.label(APML["backbone"], {"depth": 24, "width": 1024}, stand_in)
    label = "the paper's size" if size == "paper" else size
    return (
        label
        + ", our own tasks and judges"
        + (f", without {', '.join(lacking)}" if lacking and not stand_in else "")
    )


def apml_seconds(chunks, length=APML["tasks"]["chunk"]):
    size = APML["backbone"]
    parameters = size["depth"] * size["width"] * (4 * size["width"] + 2 * size["feed_forward"])
    return chunks * length * parameters * 6.5e-11


def source_options(w):
    if APML["writing"]["length"] > min(APML["tasks"]["chunk"], APML["pieces"]["least_tokens"]):
        raise EncoreError("apml.writing.length must not exceed tasks.chunk or pieces.least_tokens")
    if APML["backbone"]["width"] % APML["backbone"]["heads"]:
        raise EncoreError("apml.backbone.width must be a multiple of heads")
    return APML["pieces"] | {"name": w.name, "contents": layouts.of_styles(config["data"], w.name)}


def learner_settings(name):
    shared = picked(APML, "core", "strength") if name in apml_names.WITH_A_CORE else {}
    return APML["methods"][name] | shared


def learner_options(w):
    name = w.get("learner", "apml")
    return STAGED | {"method": name, "settings": learner_settings(name), "seed": int(w.seed)}


def phase2(w):
    in_phase3 = w.learner in apml_names.WITH_A_CORE and w.learner != "without_meta_learning"
    return result("apml_train", learner="without_meta_learning")(w) if in_phase3 else []


def learner_weights(w):
    owner = apml_names.WEIGHTS_OF.get(w.learner, w.learner)
    return result("apml_train", learner=owner)(w) if owner in APML["training"] else []


def learner_seconds(w):
    own, chunks = APML["training"][w.learner], (
        25 if w.learner.endswith(("reptile", "order")) else 10
    )
    return apml_seconds(
        own["steps"] * own["batch"] * (1 if w.learner == "without_meta_learning" else chunks)
    )


def scenarios(w):
    found = {apml_names.MAIN: {}}
    if w.learner != "unadapted":
        found[apml_names.OTHER] = {"other_style": True}
        found[apml_names.NONE] = {"adapts": False, "writes": False}
    if w.learner in apml_names.IN_TABLE3:
        found |= {f"{shots}-shot": {"shots": shots} for shots in apml_names.SHOTS}
    if w.learner in apml_names.COMPARED:
        found[apml_names.NOISY] = {"noise": APML["noise"], "writes": False}
    for x in sorted({0, APML["strength"], *APML["strengths"]}) if w.learner == "apml" else []:
        found[apml_names.at_strength(x)] = {"split": "validation", "strength": x}
    return found


def trial_seconds(w):
    chunks = (
        5 * APML["methods"][w.get("learner", "apml")].get("steps", 0) + APML["writing"]["samples"]
    )
    return apml_seconds(6 * chunks * APML["tasks"]["split"]["test"])
