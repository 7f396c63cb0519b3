# The settings and input functions of fewshot.smk.
import json
import re

from replication.learning.headers import read_header

BOARD, GENERATOR, COLLECTION = config["leaderboard"], config["generator"], config["collection"]
BOARD_EPISODE = config["episode"] | {"task": "style" if COLLECTION else "piece"}
OWN_TOKENS = result("encode_collection")
BOARD_TOKENS = OWN_TOKENS if COLLECTION else tokens_of("maestro", BOARD["encoding"])
# Recorded weights compete only on the tokens that they were trained on.
ON_RECORDED_TOKENS = not COLLECTION and BOARD["encoding"] == "muml-maestro"
OFFERED = {
    k: x for k, x in BOARD["methods"].items() if x and (ON_RECORDED_TOKENS or "recorded" not in x)
}
with plain_errors():
    for name, entry in OFFERED.items():
        if (owner := entry.get("weights_of", name)) not in BOARD["methods"] or (
            "weights_of" in entry and "weights_of" in OFFERED.get(owner, {})
        ):
            raise EncoreError(
                f"leaderboard.methods.{name}.weights_of: {owner} is no method with its own weights"
            )
# An entry that uses another's weights is dropped with it.
ENTRIES = {k: {"name": k} for k, x in OFFERED.items() if x.get("weights_of", k) in OFFERED}
RECORDED_ROWS = "tables/recorded/leaderboard"
BUILT_IN = {path.stem: str(path) for path in PACKAGE.glob("leaderboard/methods/[a-z]*.py")}
PACKAGED = os.path.relpath(PACKAGE / "fewshot/generator.safetensors")
START = GENERATOR["fine_tuning"]["start"] or PACKAGED
with plain_errors():
    # Fine-tuning keeps the encoding of the weights that it starts from.
    IN_PARTS = not COLLECTION or read_header(START)["config"].get("encoding") == "parts"
REPERTOIRE = {"lakh": 40, "maestro": 15, "piano": 5, "chorales": 30, "dances": 220, "essen": 150}
if not COLLECTION:
    GENERATOR_TOKENS = result("generator_join")
else:
    GENERATOR_TOKENS = result("encode_collection_in_parts") if IN_PARTS else OWN_TOKENS
QUALITY = "replication.fewshot.quality" if IN_PARTS else "replication.fewshot.triples.quality"
# Each collection's weights have a name of their own, so that another's never replace them.
SLUG = re.sub(r"\W+", "-", os.path.relpath(COLLECTION)).strip("-") if COLLECTION else "published"


@plain_errors()
def own_file(w):
    source = BOARD["methods"][w.name]["source"]
    if source not in BUILT_IN and not source.endswith(".py"):
        known = ", ".join(sorted(BUILT_IN))
        raise EncoreError(f"leaderboard.methods.{w.name}.source: give a .py file or {known}")
    return [] if source in BUILT_IN else source


def built_in_file(w):
    """The command imports this by name, so it is an input for its code to enter the digest."""
    return BUILT_IN.get(BOARD["methods"][w.name]["source"], [])


def entry_method(w):
    entry = BOARD["methods"][w.name]
    settings = OFFERED[entry.get("weights_of", w.name)].get("settings", {})
    return {"source": Path(entry["source"]).name, "settings": settings | entry.get("settings", {})}


def entry_choices(w):
    return BOARD["methods"][w.name].get("choices", {})


def entry_protocol(w):
    return picked(BOARD, "validation_episodes", "test_episodes") | {
        "method": entry_method(w),
        "choices": entry_choices(w),
        "episode": BOARD_EPISODE,
        "seed": config["test_seed"],
        "compute": COMPUTE,
    }


def entry_seconds(w):
    """For testing. An inner step or a forward pass takes about 0.04 s an episode."""
    choices = entry_choices(w)
    steps = choices.get("steps", [0])
    passes = math.prod(map(len, choices.values())) * (1 + sum(steps) / len(steps))
    return 0.04 * passes * BOARD["validation_episodes"] + 0.8 * BOARD["test_episodes"]


def entry_budget(w):
    return picked(BOARD | BOARD["methods"][w.name], "steps", "batch", "descent")


def entry_weights(w):
    owner = OFFERED[w["name"]].get("weights_of", w["name"])
    if recorded := OFFERED[owner].get("recorded"):
        return str(ROOT / f"weights/{recorded}.safetensors")
    return result("leaderboard_train", name=owner)(w)


def entry_digest(name):
    return result.whole_digest(result.path("leaderboard_summary", {"name": name}))


def entry_summary(w):
    """The recorded one, if the same settings and code made it."""
    path = ROOT / f"{RECORDED_ROWS}_provenance.json"
    provenance = json.loads(path.read_bytes()) if path.exists() else {}
    theirs, ours = provenance.get("digests", {}).get(w["name"], ""), entry_digest(w["name"])
    same = theirs == ours or (config["accept_other_code"] and theirs[:8] == ours[:8])
    if same and not config["remeasure"]:
        return str(ROOT / RECORDED_ROWS / f"{w['name']}.npz")
    return result("leaderboard_summary")(w)


def summaries(wildcards):
    return [entry_summary(entry) for entry in ENTRIES.values()]


def repertoire_options(w):
    folder = {"lakh": "lakh_with_drums", "piano": "piano_midi_de"}.get(w.name)
    return {"source": w.name, "contents": layouts.of_styles(config["data"], folder)}


def generator_options():
    options = picked(GENERATOR, "network", "steps", "batch", "notes", "mix", "descent")
    options |= (
        picked(GENERATOR["fine_tuning"], "steps", "descent") | {"mix": {}} if COLLECTION else {}
    )
    return options | {
        "method": "generator",
        "encoding": "parts" if IN_PARTS else "faithful",
        "seed": SEEDS[0],
        "compute": COMPUTE,
    }


def generator_threads(w):
    """Its training and its table have no job beside them. Training can use a core for each row."""
    return GENERATOR["batch"] if config["compute"]["threads"] == "auto" else THREADS


def generator_test_options():
    keys = ("files", "pieces") if IN_PARTS else ("files", "pieces", "notes")
    return {key: GENERATOR[f"test_{key}"] for key in keys}
